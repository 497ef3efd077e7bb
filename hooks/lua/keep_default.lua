-- While @NAME@ is unset, it stands for a default, which the first entry would replace.
if (os.getenv("@NAME@") or "") == "" or os.getenv("__ARCHSTACK_KEEPS_@NAME@") then
    append_path("@NAME@", @DEFAULT@, "@SEPARATOR@")
    append_path("__ARCHSTACK_KEEPS_@NAME@", myModuleFullName())
end
