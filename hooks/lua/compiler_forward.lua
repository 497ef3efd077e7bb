-- This module is for compiling, so a compiler that came only with an application now goes before the host's.
if mode() == "load" and not archstack_for_application then
    for folder in (os.getenv("__ARCHSTACK_COMPILERS_BEHIND") or ""):gmatch("[^:]+") do
        remove_path("__ARCHSTACK_COMPILERS_BEHIND", folder)
        remove_path("PATH", folder)
        prepend_path("PATH", folder)
    end
end
