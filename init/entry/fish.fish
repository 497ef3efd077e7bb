# Source this file to use the archstack modules that suit this host.
begin
    /bin/sh @INIT@/select.sh fish
    or echo false
end | source
