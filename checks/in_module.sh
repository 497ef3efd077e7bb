#!/usr/bin/env bash
# Usage: in_module.sh MODULE MODULE_FILE INSTALLATION COMMANDS
# Makes sure that the loaded module is the one under test, and runs the commands.
fail() {
    echo "$1" >&2
    exit 1
}

IFS=: read -ra loaded <<<"${_LMFILES_:-}"
found=
for file in "${loaded[@]}"; do
    [[ $file != */"$1".lua ]] || found=$file
    # An alias loads its original, which lies beside it.
    [[ ! ${file%/*} -ef ${2%/*} ]] || found=$2
done
[[ -n $found ]] || fail "$1 does not load"
[[ $found -ef $2 ]] || fail "$1 was loaded from $found, and not from $2"
[[ -d $3 ]] || fail "$1 loads, but its installation $3 is gone"

prefix=$3 share=${0%/*/*} exec bash -e -o pipefail -c "$4" </dev/null
