# The compiler and build tools of EasyBuild's generation 2023a. Written by scripts/lock_base.py.
easyconfigs:
  - GCC-12.3.0.eb
  - GCCcore-12.3.0.eb
  - binutils-2.40-GCCcore-12.3.0.eb
  - Python-3.11.3-GCCcore-12.3.0.eb
  - CMake-3.26.3-GCCcore-12.3.0.eb
  - CMake-3.31.8-GCCcore-12.3.0.eb
  - Ninja-1.11.1-GCCcore-12.3.0.eb
  - make-4.4.1-GCCcore-12.3.0.eb
  - pkgconf-1.9.5-GCCcore-12.3.0.eb
  - M4-1.4.19-GCCcore-12.3.0.eb
  - Autoconf-2.71-GCCcore-12.3.0.eb
  - Automake-1.16.5-GCCcore-12.3.0.eb
  - libtool-2.4.7-GCCcore-12.3.0.eb
  - Bison-3.8.2-GCCcore-12.3.0.eb
  - flex-2.6.4-GCCcore-12.3.0.eb
  - gperf-3.1-GCCcore-12.3.0.eb
  - NASM-2.16.01-GCCcore-12.3.0.eb
  - Doxygen-1.9.7-GCCcore-12.3.0.eb
