-- While @NAME@ is unset, it stands for a default, which the first entry would replace. The first module adds that
-- default and the last one takes it away, since Lmod 8.6 does not count how many have added an empty entry.
do
    local keepers = os.getenv("__ARCHSTACK_KEEPS_@NAME@")
    local is_first = not keepers and (os.getenv("@NAME@") or "") == ""
    if is_first or (mode() == "unload" and keepers == myModuleFullName()) then
        append_path("@NAME@", @DEFAULT@, "@SEPARATOR@")
    end
    if is_first or keepers then
        append_path("__ARCHSTACK_KEEPS_@NAME@", myModuleFullName())
    end
end
