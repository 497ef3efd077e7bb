#!/bin/sh
# Starts every program of the installation $1, and uses each mode that the manual offers.
set -eux
here=$(dirname "$0")

for program in "$1"/bin/*; do
    # Some know neither option, and say so. A program that cannot start ends with 126 or more.
    "$program" --version >/dev/null 2>&1 </dev/null || [ $? -lt 126 ]
done

for options in '' -fuse-ld=bfd -fuse-ld=lld -flto '-flto=thin -fuse-ld=lld'; do
    # shellcheck disable=SC2086
    clang++ -O1 -fopenmp $options "$here/threads.cpp" -o threads
    ./threads
    readelf -d threads | grep "RPATH.*$1/lib"
done
clang -static "$here/faults.c" -lpthread -o static
./static

# Each sanitizer is only linked here. Whether it can run depends on the kernel's layout of memory.
for sanitizer in address leak thread; do
    clang -fsanitize=$sanitizer "$here/faults.c" -lpthread -o $sanitizer
done
clang -fsanitize=undefined "$here/faults.c" -lpthread -o undefined
./undefined overflow 2>&1 | grep 'signed integer overflow'

x86_64-conda-linux-gnu-gfortran -fopenmp "$here/threads.f90" -o fortran
./fortran
