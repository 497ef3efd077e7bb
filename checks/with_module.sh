#!/usr/bin/env bash
# Usage: with_module.sh INIT MODULE MODULE_FILE INSTALLATION COMMANDS
# Loads a module as a user would, makes sure that it is the one under test, and runs the commands.
exec </dev/null
# Lmod, Julia and QUDA keep caches in the home folder.
export HOME=$PWD XDG_CACHE_HOME=$PWD/.cache XDG_CONFIG_HOME=$PWD/.config

fail() {
    echo "$1" >&2
    exit 1
}

# shellcheck source=/dev/null
source "$1" || fail "$1 failed"
module load "$2" || fail "$2 does not load"

IFS=: read -ra loaded <<<"${_LMFILES_:-}"
found=
for file in "${loaded[@]}"; do
    [[ $file != */"$2".lua ]] || found=$file
    # An alias loads its original, which lies beside it.
    [[ ! ${file%/*} -ef ${3%/*} ]] || found=$3
done
[[ $found -ef $3 ]] || fail "$2 was loaded from ${found:-nowhere}, and not from $3"
[[ -d $4 ]] || fail "$2 loads, but its installation $4 is gone"

prefix=$4 share=${0%/*/*} exec bash -e -o pipefail -c "$5"
