
add_property("arch", "gpu")
if mode() == "load" and not os.getenv("ARCHSTACK_OVERRIDE_GPU_CHECK") then
    local folders = "@DRIVERS@:/usr/lib64:/usr/lib/@FAMILY@-linux-gnu:/usr/lib:/usr/lib/wsl/lib"
    local has_driver = false
    for folder in (folders .. ":" .. (os.getenv("LD_LIBRARY_PATH") or "")):gmatch("[^:]+") do
        -- Opened, not looked up: on a node without the driver, the site's link to it dangles.
        local library = io.open(pathJoin(folder, "libcuda.so.1"))
        if library then
            library:close()
            has_driver = true
        end
    end
    if not has_driver then
        LmodError(myModuleFullName() .. " needs NVIDIA's driver, and this host has no libcuda.so.1.\n" ..
            "Use a GPU node. If this is one, have an administrator run `archstack site link-drivers` on it.\n" ..
            "To load the module anyway, set ARCHSTACK_OVERRIDE_GPU_CHECK=1.\n")
    end
end
