# The compiler and build tools of EasyBuild's generation 2025a. Written by scripts/lock_base.py.
easyconfigs:
  - GCC-14.2.0.eb
  - GCCcore-14.2.0.eb
  - binutils-2.42-GCCcore-14.2.0.eb
  - Python-3.13.1-GCCcore-14.2.0.eb
  - CMake-3.31.3-GCCcore-14.2.0.eb
  - Ninja-1.12.1-GCCcore-14.2.0.eb
  - make-4.4.1-GCCcore-14.2.0.eb
  - pkgconf-2.3.0-GCCcore-14.2.0.eb
  - M4-1.4.19-GCCcore-14.2.0.eb
  - Autoconf-2.72-GCCcore-14.2.0.eb
  - Automake-1.17-GCCcore-14.2.0.eb
  - libtool-2.5.4-GCCcore-14.2.0.eb
  - Bison-3.8.2-GCCcore-14.2.0.eb
  - flex-2.6.4-GCCcore-14.2.0.eb
  - gperf-3.3-GCCcore-14.2.0.eb
  - NASM-2.16.03-GCCcore-14.2.0.eb
  - Doxygen-1.14.0-GCCcore-14.2.0.eb
