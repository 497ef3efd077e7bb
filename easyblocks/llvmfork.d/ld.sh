#!/bin/sh
# GNU ld ignores LD_RUN_PATH once it is given an -rpath, as it is by `clang -fopenmp`. The program would then start on
# the host's libstdc++, and not on the one that it was linked with.
for argument; do
    case $argument in -static | -r) exec ld "$@" ;; esac
done
exec ld "$@" ${LD_RUN_PATH:+-rpath "$LD_RUN_PATH"}
