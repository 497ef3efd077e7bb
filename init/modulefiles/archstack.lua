help([[
Puts the archstack modules that suit this host's CPU and GPUs on MODULEPATH. Unloading it takes them off again.
Set ARCHSTACK_MODULE_STICKY=1 before loading it to have it survive `module purge`.
]])
whatis("Description: The archstack modules that suit this host")

family("archstack")
if os.getenv("ARCHSTACK_MODULE_STICKY") then
    add_property("lmod", "sticky")
end

-- A spider cache is shared by hosts of every kind, so it must not record the trees of this one.
-- Lmod also reads this file again whenever another module is loaded, which should not cost a look at the GPUs.
if mode() ~= "load" and mode() ~= "unload" and mode() ~= "show" then
    return
end

-- Unloading must undo what loading did, and a job may be unloading on another kind of host.
local selection = mode() == "unload" and os.getenv("__ARCHSTACK_MODULE_RECORDS")
if selection then
    selection = selection:gsub("|", "\n"):gsub(",", "\t")
else
    selection = subprocess("/bin/sh @INIT@/select.sh report") .. "\n"
end

local applied = {}
for kind, name, value in selection:gmatch("([^\t\n]*)\t([^\t\n]*)\t?([^\n]*)\n") do
    if kind == "error" and mode() ~= "unload" then
        LmodError("archstack: " .. name)
    elseif kind == "notice" and not (os.getenv("ARCHSTACK_SILENT") or os.getenv("__ARCHSTACK_PROBED_GPUS")) then
        LmodMessage("archstack: " .. name)
    elseif kind == "variable" and value ~= "" then
        setenv(name, value)
        applied[#applied + 1] = "variable," .. name .. ",set|"
    elseif kind == "path" and value ~= "" then
        prepend_path(name, value)
        applied[#applied + 1] = "path," .. name .. "," .. value .. "|"
    end
end
setenv("__ARCHSTACK_MODULE_RECORDS", table.concat(applied))
