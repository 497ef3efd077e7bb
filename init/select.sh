#!/bin/sh
# The selector: the one program that decides which trees a host gets.
#
#   select.sh report [PREFIX TABLE]        the decision as tab-separated records, for Python and the Lua module
#   select.sh sh|bash|zsh|ksh|csh|fish     code that applies it to that shell
#   select.sh SHELL resume ROUTE MODULE... the same, as the second half of moving loaded modules to other trees
#   select.sh SHELL adopt MODULE...        the same, as the second half of taking over from Tcl Environment Modules
#   select.sh dropped MODULE...            name those of the modules that are not loaded
#   select.sh is-active                    succeed if a selection has been applied
#
# It runs at every login, so it starts no other program than uname, getconf, and nvidia-smi where there is one.
set +e -fu
IFS=' '
mode=${1:-report}
[ $# -eq 0 ] || shift

here=${0%/*}
prefix=${here%/init}
table=$here/targets.sh
checks_every_tree=false
if [ "$mode" = report ] && [ $# -eq 2 ]; then
    prefix=$1 table=$2 checks_every_tree=true
fi
version=${prefix##*/}
root=${prefix%/versions/*}
linux=$prefix/software/linux
site_linux=$root/host_injections/$version/software/linux

# shellcheck source=init/lib/output.sh
. "$here/lib/output.sh"
# shellcheck source=init/lib/cpu.sh
. "$here/lib/cpu.sh"
# shellcheck source=init/lib/glibc.sh
. "$here/lib/glibc.sh"
# shellcheck source=init/lib/gpu_probe.sh
. "$here/lib/gpu_probe.sh"
# shellcheck source=init/lib/accelerator.sh
. "$here/lib/accelerator.sh"
# shellcheck source=init/lib/environment.sh
. "$here/lib/environment.sh"
# shellcheck source=init/lib/activate.sh
. "$here/lib/activate.sh"

select_trees() {
    read_host
    check_glibc
    find_lmod
    select_cpu
    select_accelerator
    collect_trees
}

case $mode in
report)
    select_trees
    each_variable report_variable
    each_path_list report_path_list
    ;;
sh | bash | zsh | ksh | csh | fish)
    select_trees
    activate "$@"
    printf '%s' "$statements"
    ;;
is-active) [ -n "${__ARCHSTACK_SELECTION:-}" ] ;;
dropped) name_dropped_modules "$@" ;;
*) fail "unknown mode '$mode'; see the head of $0" ;;
esac
