# shellcheck shell=sh
# Source this file to use the archstack modules that suit this host.
_archstack_code=$(exec /bin/sh @INIT@/select.sh @SHELL@) || _archstack_code='return 1'
eval "unset _archstack_code; $_archstack_code"
