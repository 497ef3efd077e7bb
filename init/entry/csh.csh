# Source this file to use the archstack modules that suit this host.
if (-r @INIT@/select.sh) then
    eval "`/bin/sh @INIT@/select.sh csh || echo false`"
else
    /bin/sh -c 'echo "archstack: this stack works only at @ROOT@, where it was built to be. Mount or link it there." >&2; exit 1'
endif
