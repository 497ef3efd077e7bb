# Apollo, and RAJA on it. A GPU target gets the pair for its vendor, beside those for its CPU.
# Build the variants -OpenCV and -JIT by name.
easyconfigs:
  - Apollo-2.0.0-GCC-12.3.0.eb
  - Apollo-2.0.0-gompi-2023a.eb
  - Apollo-2.0.0-GCC-12.3.0-CUDA-12.1.1.eb
  - Apollo-2.0.0-rocm-compilers-19.0.0-ROCm-6.4.1.eb
  - RAJA-0.14.0-GCC-12.3.0-Apollo.eb
  - RAJA-0.14.0-GCC-12.3.0-Apollo-CUDA-12.1.1.eb
  - RAJA-0.14.0-rocm-compilers-19.0.0-ROCm-6.4.1-Apollo.eb
