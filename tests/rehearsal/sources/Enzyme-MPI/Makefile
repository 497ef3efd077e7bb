# Stands in for LULESH-CPP, with the traps of all its known versions.
ENZYME_PATH ?= /home/author/Enzyme/ClangEnzyme-14.so
CLANG_PATH ?= /home/author/llvm-project/build/bin
OPENMP_PATH ?= $(CLANG_PATH)/../projects/openmp/runtime/src
MPI_PATH ?= /home/author/mpi/include
OPENMP_LIB ?= $(CLANG_PATH)/../lib/libomp.so
SHELL = /bin/sh

CXX = $(CLANG_PATH)/clang++
CXXFLAGS = -O3 -I $(OPENMP_PATH) -I $(MPI_PATH) -fno-exceptions -flegacy-pass-manager -Xclang -load -Xclang $(ENZYME_PATH)
CXXFLAGS += -mllvm -enzyme-loose-types -mllvm -debug-only=openmp-opt -mllvm -enzyme-print -mllvm -enzyme-print-perf=0
CXXFLAGS += -mllvm -openmp-opt-print-module -lmpi # -enzyme-print

word.omp = -fopenmp $(OPENMP_LIB) -DOMP_MERGE=0 -mllvm -enzyme-omp-opt=0
word.ompM = -fopenmp $(OPENMP_LIB) -DOMP_MERGE=1 -mllvm -enzyme-omp-opt=0
word.ompOpt = -fopenmp $(OPENMP_LIB) -DOMP_MERGE=1 -mllvm -enzyme-omp-opt=1
word.mpi = -DUSE_MPI=1
word.forward = -DFORWARD=1

all: ser-single-gradient.exe

%.exe: lulesh.cc
	time $(CXX) $< $(CXXFLAGS) $(foreach word,$(subst -, ,$*),$(word.$(word))) -o $@
