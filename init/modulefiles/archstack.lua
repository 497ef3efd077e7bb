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

if mode() == "load" and not isFile("@INIT@/select.sh") then
    LmodError("archstack: this stack works only at @ROOT@, where it was built to be. Mount or link it there.")
end

-- Unloading must undo what loading did, and a job may be unloading on another kind of host.
local selection = os.getenv("__ARCHSTACK_MODULE_RECORDS")
if mode() == "unload" then
    selection = (selection or ""):gsub("|", "\n"):gsub(",", "\t")
else
    -- An entry point that set the variables itself also has to be the one to change them.
    local inherited = mode() == "load" and not selection and os.getenv("__ARCHSTACK_SELECTION")
    selection = subprocess("/bin/sh @INIT@/select.sh report") .. "\n"
    if inherited then
        if inherited ~= selection:match("__ARCHSTACK_SELECTION\t([^\n]*)") then
            LmodError("archstack: this shell has the trees of another host or stack. Source a file in @INIT@ instead.")
        end
        return
    end
end

-- The command may go on to load software, and Lmod has started without the stack's rules.
if mode() == "load" and not os.getenv("__ARCHSTACK_UNMARKED") then
    pcall(loadfile("@INIT@/lmod/SitePackage.lua"), { coming = selection:match("path\tMODULEPATH\t([^\n]*)") })
end

local applied = {}
for kind, name, value in selection:gmatch("([^\t\n]*)\t([^\t\n]*)\t?([^\n]*)\n") do
    if kind == "error" then
        LmodError("archstack: " .. name)
    elseif kind == "notice" and not (os.getenv("ARCHSTACK_SILENT") or os.getenv("__ARCHSTACK_PROBED_GPUS")) then
        LmodMessage("archstack: " .. name)
    elseif kind == "variable" and value ~= "" then
        -- A site may have set this one, and gets its value back.
        local set = name == "LMOD_CONFIG_DIR" and pushenv or setenv
        set(name, value)
        applied[#applied + 1] = "variable," .. name .. ",set|"
    elseif kind == "path" and value ~= "" then
        -- In LMOD_PACKAGE_PATH, the last entry counts most.
        local add = name == "LMOD_PACKAGE_PATH" and append_path or prepend_path
        add(name, value)
        applied[#applied + 1] = "path," .. name .. "," .. value .. "|"
    end
end
setenv("__ARCHSTACK_MODULE_RECORDS", table.concat(applied))
