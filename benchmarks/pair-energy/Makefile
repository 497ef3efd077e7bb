# Builds pair-energy for one GPU: `make SM=80` for NVIDIA, which needs ptxas, or `make GFX=gfx90a` for AMD.
# It takes the make variables of the LULESH port, and needs no GPU and no vendor's headers.

CLANG_PATH ?= $(patsubst %/,%,$(dir $(shell command -v clang++)))
ENZYME_PATH ?= $(CLANG_PATH)/../lib/ClangEnzyme-15.so
ENZYME_FLAGS ?= -Xclang -no-opaque-pointers -fpass-plugin=$(ENZYME_PATH) -Xclang -load -Xclang $(ENZYME_PATH)

CXX = $(CLANG_PATH)/clang++
CXXFLAGS = -std=c++17 -O3 -fno-exceptions -Wall -Wextra -Wno-unused-command-line-argument
# Not CXX: that carries the flags of the CPU target.
DEVICE_CXX = $(CLANG_PATH)/clang++ $(CXXFLAGS) $(ENZYME_FLAGS) --cuda-device-only

ifneq ($(words $(SM) $(GFX)),1)
$(error Name one GPU, as in SM=80 or GFX=gfx90a)
endif
VENDOR = $(if $(SM),cuda,hip)

pair-energy: main.o host.o $(VENDOR).o image.o
	$(CXX) $^ -ldl -o $@

host.o: CXXFLAGS += $(ENZYME_FLAGS)
%.o: %.cpp $(wildcard *.h)
	$(CXX) $(CXXFLAGS) -DGPU_NAME='"$(if $(SM),sm_$(SM),$(GFX))"' -c $< -o $@

image.o: image.S kernels.$(VENDOR).bin
	$(CXX) -DIMAGE='"kernels.$(VENDOR).bin"' -c $< -o $@

# LLVM 15 knows no GPU after sm_86. PTX for sm_70 has all that these kernels use, and ptxas takes it to any later one.
kernels.ptx: kernels.cu pair.h
	$(DEVICE_CXX) -x cuda -nocudainc -nocudalib --cuda-path=/nonexistent --cuda-gpu-arch=sm_70 -S $< -o $@

kernels.cuda.bin: kernels.ptx
	ptxas -arch=sm_$(SM) $< -o $@

kernels.hip.bin: kernels.cu pair.h
	$(DEVICE_CXX) -x hip -nogpuinc -nogpulib --offload-arch=$(GFX) --no-gpu-bundle-output -c $< -o $@

.DELETE_ON_ERROR:
