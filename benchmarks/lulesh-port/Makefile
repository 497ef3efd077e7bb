# Builds {ser,omp,ompOpt}-{single,mpi}-{forward,gradient}.exe, with the make variables of the SC22 artifact's
# LULESH-CPP. Target flags such as -march ride in CXX.

CLANG_PATH ?= $(patsubst %/,%,$(dir $(shell command -v clang++)))
ENZYME_PATH ?= $(CLANG_PATH)/../lib/ClangEnzyme-15.so
MPI_PATH ?= $(CLANG_PATH)/../include
MPI_LIB ?= -lmpi
OPENMP_PATH ?= $(CLANG_PATH)/../include
OPENMP_LIB ?= $(CLANG_PATH)/../lib/libomp.so

# A Clang with the legacy pass manager needs: -flegacy-pass-manager -Xclang -load -Xclang $(ENZYME_PATH)
ENZYME_FLAGS ?= -Xclang -no-opaque-pointers -fpass-plugin=$(ENZYME_PATH) -Xclang -load -Xclang $(ENZYME_PATH)

CXX = $(CLANG_PATH)/clang++
# No -ffast-math: NaN must stay detectable. Without -fno-math-errno, sqrt is a library call.
# The kernels spill many vectors, and on a 16-byte-aligned stack most 64-byte spills straddle two cache lines.
CXXFLAGS = -std=c++17 -O3 -fno-exceptions -fno-math-errno -fno-trapping-math -ffp-contract=fast \
           -mstackrealign -mstack-alignment=64 -Wall -Wextra -Wno-unknown-pragmas -Wno-unused-command-line-argument

# An object's name lists its variant, as in obj/cycle.omp.mpi.gradient.o; each word adds these flags.
flags.omp = -fopenmp -I$(OPENMP_PATH)
flags.ompOpt = $(flags.omp) -mllvm -enzyme-omp-opt=1
flags.mpi = -DUSE_MPI=1 -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -I$(MPI_PATH)
flags.forward = -DFORWARD=1
flags.gradient = -DFORWARD=0
flags.enzyme = $(ENZYME_FLAGS) -mllvm -enzyme-loose-types
# The adjoint kernels have far more live values than a CPU has registers. This scheduler orders them for that.
flags.rules = -mllvm -pre-RA-sched=list-burr

libraries.omp = $(OPENMP_LIB)
libraries.ompOpt = $(OPENMP_LIB)
libraries.mpi = $(MPI_LIB)

# -enzyme-omp-opt acts only where Enzyme runs, so everything else in ompOpt is omp's.
plain = $(subst ompOpt,omp,$1)

# $1: ser, omp or ompOpt. $2: single or mpi.
objects.forward = cycle.$(call plain,$1).$2.forward primal
objects.gradient = cycle.$1.$2.gradient.enzyme rules.gradient.enzyme gradient verify
objects = $(call objects.$3,$1,$2) main.$3 threads.$(call plain,$1) world.$2 options problem report run storage

define executable
EXECUTABLES += $1-$2-$3.exe
$1-$2-$3.exe: $(patsubst %,obj/%.o,$(call objects,$1,$2,$3))
	$$(CXX) $$^ $$(libraries.$1) $$(libraries.$2) -o $$@
endef

.DEFAULT_GOAL := all
$(foreach threads,ser omp ompOpt,$(foreach ranks,single mpi,$(foreach mode,forward gradient,\
  $(eval $(call executable,$(threads),$(ranks),$(mode))))))

all: $(EXECUTABLES)

HEADERS := $(wildcard physics/*.h cycle/*.h driver/*.h)
words_of = $(subst ., ,$1)
source_of = $(wildcard $(addsuffix /$(firstword $(call words_of,$1)).cpp,cycle driver))

.SECONDEXPANSION:
obj/%.o: $$(call source_of,$$*) $(HEADERS) Makefile
	@mkdir -p obj
	$(CXX) $(CXXFLAGS) $(foreach word,$(call words_of,$*),$(flags.$(word))) -c $< -o $@

clean:
	rm -rf obj $(EXECUTABLES)

.PHONY: all clean
.DELETE_ON_ERROR:
