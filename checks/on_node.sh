#!/usr/bin/env bash
# Usage: on_node.sh PREFIX TREE MODULE COMMANDS alone|against-generic [NEEDED_PATH REASON]...
# The job of one ReFrame test, after the module has been loaded. Without a TREE, it takes the first of the stack's that
# this node gets and that has the module. It leaves .archstack-skipped, with a reason, or on success .archstack-done.
set -e
prefix=$1 tree=$2 module=$3 commands=$4 kind=$5
shift 5
linux=$prefix/software/linux

skip() {
    echo "$1" >.archstack-skipped
    exit 0
}

if [[ ${ARCHSTACK_PREFIX:-} != "$prefix" ]]; then
    echo "$prefix/init/bash failed" >&2
    exit 1
fi
IFS=: read -ra folders <<<"$MODULEPATH"
for folder in "${folders[@]}"; do
    if [[ -z $tree && $folder == "$linux"/*/modules/all && -f $folder/$module.lua ]]; then
        tree=${folder#"$linux"/} tree=${tree%/modules/all}
    fi
done
[[ -n $tree ]] || skip "none of the trees that $HOSTNAME gets has $module"

installation=software/${module/\/.//}
while [[ $# -gt 0 ]]; do
    [[ $1 == /* ]] && needed=$1 || needed=$linux/$tree/$installation/$1
    compgen -G "$needed" >/dev/null || skip "$2"
    shift 2
done

# Sets $arguments to those that name the module in a tree.
in_tree() { arguments=("$module" "$linux/$1/modules/all/$module.lua" "$linux/$1/$installation" "$commands"); }

in_tree "$tree"
if [[ $kind == alone ]]; then
    bash "${0%/*}/in_module.sh" "${arguments[@]}"
else
    generic=${tree%%/*}/generic
    [[ $tree != "$generic" ]] || skip "$HOSTNAME gets it from $generic itself"
    [[ -f $linux/$generic/modules/all/$module.lua ]] || skip "it is not installed in $generic"
    bash "${0%/*}/in_module.sh" "${arguments[@]}" >tuned.out
    in_tree "$generic"
    export ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE=$generic ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE=none
    bash "${0%/*}/with_module.sh" "$prefix/init/bash" "${arguments[@]}" >generic.out
fi
: >.archstack-done
