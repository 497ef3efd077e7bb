if mode() == "load" then
    for flag in (os.getenv("__ARCHSTACK_CPU_LACKS") or ""):gmatch("%S+") do
        if (" @FLAGS@ "):find(" " .. flag .. " ", 1, true) then
            LmodError(myModuleFullName() .. " uses the instructions " .. flag .. ", which are switched off on this host.\n" ..
                "Use another host, or set ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE to the generic tree and source init again.\n")
        end
    end
end
