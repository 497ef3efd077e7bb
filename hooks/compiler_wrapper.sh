#!/bin/sh
# Stands in front of a compiler during a build, and replaces a request to tune for the build host with the target's.
for argument; do
    shift
    case $argument in
    -march=native | -mcpu=native | -xHost | -xhost) set -- "$@" @TARGET_FLAGS@ ;;
    -mtune=native) ;;
    *) set -- "$@" "$argument" ;;
    esac
done
exec @COMPILER@ "$@"
