# tmLQCD. A GPU target also gets QUDA, and a tmLQCD that offloads to it.
easyconfigs:
  - LIME-1.3.2-GCCcore-12.3.0-pic.eb
  - lemon-0.99-gompi-2023a.eb
  - QUDA-1.1.0.4597-gompi-2023a-CUDA-12.1.1.eb
  - QUDA-1.1.0.4597-rompi-2025a.eb
  - tmLQCD-6.1.0-gompi-2023a.eb
  - tmLQCD-6.1.0-gompi-2023a-QUDA-CUDA-12.1.1.eb
  - tmLQCD-6.1.0-rompi-2025a-QUDA.eb
