#!/bin/sh
# Stands in front of a compiler during a build, and replaces a request to tune for the build host with the target's.
compiler=@COMPILER@
for argument; do
    shift
    case $argument in
    -march=native | -mcpu=native | -xHost | -xhost) set -- "$@" @TARGET_FLAGS@ ;;
    -mtune=native) ;;
    -c | -E | --version | -dumpversion | -dumpfullversion | -dumpmachine)
        # Nothing is linked, so EasyBuild's wrapper would start Python and ten other programs to add no RPATH.
        compiler=@UNWRAPPED@
        set -- "$@" "$argument"
        ;;
    *) set -- "$@" "$argument" ;;
    esac
done
# ccache looks for the compiler on PATH, and would start this script again without end.
PATH=:$PATH:
while [ "${PATH#*:"${0%/*}":}" != "$PATH" ]; do
    PATH=${PATH%%:"${0%/*}":*}:${PATH#*:"${0%/*}":}
done
PATH=${PATH#:}
PATH=${PATH%:}
exec "$compiler" "$@"
