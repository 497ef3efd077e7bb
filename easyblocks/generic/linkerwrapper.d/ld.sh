#!/bin/sh
# Runs the linker, and gives what it links an RPATH with the library folders of the loaded modules and then the
# compiler's own. The program then starts with no module loaded. ARCHSTACK_NO_RPATH=1 leaves the RPATH alone.
linker=@LINKER@ lto_linker=@LTO_LINKER@ sysroot=@SYSROOT@ own_folders=@OWN_FOLDERS@

is_dynamic=false given=: previous=''
for argument; do
    case $argument in
    -shared | -dynamic-linker | @*) is_dynamic=true ;;
    # Clang's -flto asks for this plugin, which is not built. LLD needs none.
    */LLVMgold.so) linker=${lto_linker:-$linker} ;;
    -rpath=*) given=$given${argument#-rpath=}: ;;
    esac
    [ "$previous" != -rpath ] || given=$given$argument:
    previous=$argument
done
if ! $is_dynamic || [ -n "${ARCHSTACK_NO_RPATH:-}" ]; then
    exec "$linker" ${sysroot:+"--sysroot=$sysroot"} "$@"
fi

added='' rest=${LIBRARY_PATH:-}:
while [ -n "$rest" ]; do
    folder=${rest%%:*} rest=${rest#*:}
    case $folder in
    # GCC adds its own folders, by paths with "..". Stubs and a system root are only to link against.
    *..* | */stubs | */stubs/* | */sysroot/* | /lib | /lib/* | /lib64* | /usr/lib*) ;;
    /*) case $given:$own_folders:$added in *":${folder%/}:"*) ;; *) added=$added${folder%/}: ;; esac ;;
    esac
done
added=$added$own_folders

skips_next=false
for argument; do
    shift
    if $skips_next; then
        skips_next=false
        continue
    fi
    case $argument:${1:-} in
    # The compiler's folders also hold its private libraries, so they must come last.
    "-rpath:${own_folders%%:*}")
        skips_next=true
        continue
        ;;
    # CMake ends its part with a colon, and cuts it out when it installs. Unless that part comes last, an empty entry
    # is left, which stands for the working directory.
    -rpath:*:)
        set -- "$@" ${added:+-rpath "$added"}
        added=''
        ;;
    esac
    set -- "$@" "$argument"
done
# With the older tag, the folders also serve the libraries that the program loads.
exec "$linker" ${sysroot:+"--sysroot=$sysroot"} --disable-new-dtags "$@" ${added:+-rpath "$added"}
