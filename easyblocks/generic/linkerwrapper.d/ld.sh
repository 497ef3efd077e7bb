# shellcheck shell=sh disable=SC2154
# Runs the linker for a compiler of the stack. The script that reads this file has set $linker, $lto_linker, $sysroot
# and $own_folders, which hold the compiler's run-time libraries.
#
# - What it links gets an RPATH with the library folders of the loaded modules and then the compiler's own, and so
#   starts with no module loaded. ARCHSTACK_NO_RPATH=1 leaves the RPATH alone.
# - It finds the libraries that other libraries need. GNU ld looks for their RPATH only inside the system root.
# - It accepts a library that was built for the host, whose glibc is later than that of the system root.
#
# A link may have thousands of arguments, and `set --` copies them all. So a new list is first written down as text that
# refers to the old one by number, such as "${1}" "${3}", and is set once.

# Prints the folders of a search path from which a program may load libraries, each followed by a colon.
loadable() {
    IFS=:
    for folder in $1; do
        case $folder in
        # GCC adds its own folders, by paths with "..". Stubs and a system root are only to link against.
        *..* | */stubs | */stubs/* | */sysroot/* | /lib | /lib/* | /lib64* | /usr/lib*) ;;
        /*) printf '%s:' "${folder%/}" ;;
        esac
    done
}

# Prints the words of the response file @FILE, one to a line. A file that is too long for a command stays as it is.
# shellcheck disable=SC2329
words_in() {
    if [ -n "$(find "${1#@}" -type f -size -1000k 2>/dev/null)" ]; then
        xargs printf '%s\n' <"${1#@}"
    else
        printf '%s\n' "$1"
    fi
}

set -f
IFS='
'
list='' number=0
for word; do
    number=$((number + 1))
    case $word in
    @*) list="$list \$(words_in \"\${$number}\")" ;;
    *) list="$list \"\${$number}\"" ;;
    esac
done
eval "set -- $list"

is_dynamic=false is_static_pie=false names_hosts_libc=false given=: searched='' nearby='' output=a.out previous=''
for word; do
    case $previous in
    -rpath | -L) word=$previous=$word ;;
    -o) output=$word ;;
    esac
    case $word in
    -shared | -dynamic-linker | @*) is_dynamic=true ;;
    --no-dynamic-linker) is_static_pie=true ;;
    # Clang's -flto asks for this plugin, which is not built. LLD needs none.
    */LLVMgold.so) linker=${lto_linker:-$linker} ;;
    -rpath=*) given=$given${word#-rpath=}: ;;
    -L?*)
        folder=${word#-L} folder=${folder#=}
        case $folder in /*) searched=$searched$folder: ;; *) nearby=$nearby$folder: ;; esac
        case $folder in */sysroot/*) ;; *) [ ! -e "$folder/libc.so.6" ] || names_hosts_libc=true ;; esac
        ;;
    esac
    previous=$word
done

IFS=:
added=''
if $is_dynamic && [ -z "${ARCHSTACK_NO_RPATH:-}" ]; then
    for folder in $(loadable "${LIBRARY_PATH:-}"); do
        case $given:$own_folders:$added in *":$folder:"*) ;; *) added=$added$folder: ;; esac
    done
    added=$added$own_folders
fi

# shellcheck disable=SC2016
list='' number=0 previous='' rpath=${added:+' -rpath "$added"'}
for word; do
    number=$((number + 1))
    case $previous:$word in
    -rpath:*)
        # A static program that has an RPATH crashes when it starts. The compiler's own folders must come last.
        if ! $is_static_pie && { [ -z "$added" ] || [ "$word" != "${own_folders%%:*}" ]; }; then
            # CMake ends its part with a colon, and cuts it out when it installs. Unless that part comes last, an empty
            # entry is left, which stands for the working directory.
            case $word in *:) list=$list$rpath rpath='' ;; esac
            list="$list -rpath \"\${$number}\""
        fi
        ;;
    *:-rpath) ;;
    *:-rpath=*) $is_static_pie || list="$list \"\${$number}\"" ;;
    *) list="$list \"\${$number}\"" ;;
    esac
    previous=$word
done
# With the older tag, the folders also serve the libraries that the program loads.
eval "set -- ${added:+--disable-new-dtags} $list$rpath"

if [ -n "$sysroot" ]; then
    # A site keeps libraries such as Slurm's beside the host's glibc, which does not fit the system root's.
    ! $names_hosts_libc || set -- "-L$sysroot/usr/lib64" "-L$sysroot/lib64" "$@"
    set -- "--sysroot=$sysroot" "$@"
fi
if ! $is_dynamic; then
    unset LD_RUN_PATH
    exec "$linker" "$@"
fi
set -- "$@" -rpath-link "$(loadable "$given${LD_LIBRARY_PATH:-}:${LIBRARY_PATH:-}")$own_folders"
{
    complaints=$("$linker" "$@" 2>&1 >&3)
    status=$?
} 3>&1

# The linker cannot see the host's glibc, nor every folder in a library's own RPATH. The host's loader sees both. So
# where a library seems to lack a symbol, the link is made all the same, and stands if the loader finds every symbol.
case $status:$complaints in
0:*) ;;
*.so*"undefined reference"* | *no-allow-shlib-undefined*)
    if "$linker" "$@" --allow-shlib-undefined 2>/dev/null; then
        folders=$nearby$(loadable "$searched")${LD_LIBRARY_PATH:-$own_folders}
        if loaded=$(LC_ALL=C LD_LIBRARY_PATH=$folders ldd -r "$output" 2>&1); then
            case $loaded in *"undefined symbol"* | *"not found"*) ;; *) exit 0 ;; esac
        fi
        [ ! -f "$output" ] || rm -f "$output"
    fi
    ;;
esac
[ -z "$complaints" ] || printf '%s\n' "$complaints" >&2
exit "$status"
