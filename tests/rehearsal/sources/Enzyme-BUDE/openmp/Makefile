# Stands in for BUDE's OpenMP version.
SHELL := bash
ENZYME_PATH ?= /home/author/Enzyme/ClangEnzyme-14.so
CLANG_PATH ?= /home/author/llvm-project/build/bin
OPENMP_PATH ?= $(CLANG_PATH)/../projects/openmp/runtime/src
OPENMP_LIB ?= $(CLANG_PATH)/../lib/libomp.so

ARCH = native
EXTRA_FLAGS =
ifeq ($(shell uname -m),x86_64)
ARCHFLAG = march
WGSIZE = 256
else
ARCHFLAG = mcpu
WGSIZE = 64
endif

CC = $(CLANG_PATH)/clang
CFLAGS = -std=c99 -Ofast -$(ARCHFLAG)=$(ARCH) -DWGSIZE=$(WGSIZE) -I $(OPENMP_PATH) -flegacy-pass-manager
CFLAGS += -Xclang -load -Xclang $(ENZYME_PATH) -mllvm -enzyme-print -mllvm -enzyme-max-int-offset=1024

word.omp = -fopenmp $(OPENMP_LIB) -mllvm -enzyme-omp-opt=0
word.ompOpt = -fopenmp $(OPENMP_LIB) -mllvm -enzyme-omp-opt=1
word.forward = -DFORWARD=1

# No prerequisites: a program that exists is never rebuilt.
%.exe:
	time $(CC) bude.c $(CFLAGS) $(foreach word,$(subst -, ,$*),$(word.$(word))) -lm -o $@
