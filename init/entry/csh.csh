# Source this file to use the archstack modules that suit this host.
eval "`/bin/sh @INIT@/select.sh csh || echo false`"
