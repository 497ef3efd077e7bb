# The compiler and build tools of EasyBuild's generation 2025b. Written by scripts/lock_base.py.
easyconfigs:
  - GCC-14.3.0.eb
  - GCCcore-14.3.0.eb
  - binutils-2.44-GCCcore-14.3.0.eb
  - Python-3.13.5-GCCcore-14.3.0.eb
  - CMake-3.31.8-GCCcore-14.3.0.eb
  - CMake-4.0.3-GCCcore-14.3.0.eb
  - Ninja-1.13.0-GCCcore-14.3.0.eb
  - make-4.4.1-GCCcore-14.3.0.eb
  - pkgconf-2.4.3-GCCcore-14.3.0.eb
  - M4-1.4.20-GCCcore-14.3.0.eb
  - Autoconf-2.72-GCCcore-14.3.0.eb
  - Automake-1.18-GCCcore-14.3.0.eb
  - libtool-2.5.4-GCCcore-14.3.0.eb
  - Bison-3.8.2-GCCcore-14.3.0.eb
  - flex-2.6.4-GCCcore-14.3.0.eb
  - gperf-3.3-GCCcore-14.3.0.eb
  - NASM-2.16.03-GCCcore-14.3.0.eb
  - Doxygen-1.14.0-GCCcore-14.3.0.eb
