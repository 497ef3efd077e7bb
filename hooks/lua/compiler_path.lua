-- For an application, these programs go behind the host's. Any other module that needs them brings them forward.
if archstack_for_application or mode() == "unload" then
    append_path("PATH", pathJoin(root, "bin"))
    append_path("__ARCHSTACK_COMPILERS_BEHIND", pathJoin(root, "bin"))
else
    prepend_path("PATH", pathJoin(root, "bin"))
end
