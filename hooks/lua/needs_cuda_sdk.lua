
if mode() == "load" and not isDir("@TOOLKIT@/bin") then
    LmodError("NVIDIA's licence lets the stack carry only CUDA's run-time libraries, and this site has not added\n" ..
        "the compiler. An administrator can, with `archstack site install-cuda --accept-eula-for CUDA`.\n" ..
        "Programs that were built with CUDA run without this module.\n")
end
