
if mode() == "load" then
    -- A global, so that the modules of one command ask only once.
    archstack_host_glibc = archstack_host_glibc or subprocess("getconf GNU_LIBC_VERSION 2>/dev/null")
    local minor = archstack_host_glibc:match("^glibc 2%.(%d+)")
    if minor and tonumber(minor) < @MINOR@ then
        LmodError(myModuleFullName() .. " needs glibc 2.@MINOR@ or later, and this host has 2." .. minor .. ".\n" ..
            "Use a host, or a container, with a newer Linux.\n")
    end
end
