# shellcheck shell=sh
# Source this file to use the archstack modules that suit this host.
if [ ! -r @INIT@/select.sh ]; then
    echo "archstack: this stack works only at @ROOT@, where it was built to be. Mount or link it there." >&2
    return 1
fi
_archstack_code=$(exec /bin/sh @INIT@/select.sh @SHELL@) || _archstack_code='return 1'
eval "unset _archstack_code; $_archstack_code"
