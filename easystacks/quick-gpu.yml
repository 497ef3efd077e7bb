# Enzyme on GPUs with the quick toolchain. NVIDIA targets need --accept-eula-for CUDA.
easyconfigs:
  - PairEnergy-1.0-clompi-15.0.7-CUDA-12.9.86.eb
  - PairEnergy-1.0-clompi-15.0.7-HIP.eb
