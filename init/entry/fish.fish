# Source this file to use the archstack modules that suit this host.
begin
    if test -r @INIT@/select.sh
        /bin/sh @INIT@/select.sh fish
        or echo false
    else
        echo "archstack: this stack works only at @ROOT@, where it was built to be. Mount or link it there." >&2
        echo false
    end
end | source
