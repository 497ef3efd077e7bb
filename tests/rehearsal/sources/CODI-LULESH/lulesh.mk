# Stands in for both Makefiles of CODI-LULESH, which make files of the same name.
CLANG_PATH = /home/author/llvm-project/build/bin
OPENMP_PATH ?= $(CLANG_PATH)/../projects/openmp/runtime/src
MPI_PATH ?= /home/author/mpi/include
CODIPACK_DIR = ../codi

CXX = $(CLANG_PATH)/clang++ -DUSE_MPI=1
CXXFLAGS = -g -DADJOINT_MODE=$(MODE) -I$(CODIPACK_DIR)/include -I $(OPENMP_PATH) -I $(MPI_PATH)
LDFLAGS = -g -O3

lulesh2.0: lulesh.o
	$(CXX) $^ $(LDFLAGS) -o $@ -lmpi

lulesh.o: ../lulesh.cc
	$(CXX) $(CXXFLAGS) -O3 -c -o $@ $<
