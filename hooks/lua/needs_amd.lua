
add_property("arch", "gpu")
if mode() == "load" and not os.getenv("ARCHSTACK_OVERRIDE_GPU_CHECK") then
    if not isDir(os.getenv("ARCHSTACK_KFD_TOPOLOGY") or "/sys/class/kfd/kfd/topology") then
        LmodError(myModuleFullName() .. " needs AMD's amdgpu driver, which this host has not loaded.\n" ..
            "Use a GPU node. If this is one, have an administrator load the driver.\n" ..
            "To load the module anyway, set ARCHSTACK_OVERRIDE_GPU_CHECK=1.\n")
    end
end
