# Source this file to use the archstack modules that suit this host.
if (! -r @INIT@/select.sh) /bin/sh -c 'echo "archstack: this stack works only at @ROOT@, where it was built to be. Mount or link it there." >&2'
eval "`test -r @INIT@/select.sh && /bin/sh @INIT@/select.sh csh || echo false`"
