-- A site's lmod_config.lua can overrule the variables that init sets. So where there is one, init names this folder in
-- LMOD_CONFIG_DIR. This file runs the site's, and then adds the stack's entries to what that has chosen.
local cosmic = require("Cosmic"):singleton()
local here = debug.getinfo(1, "S").source:match("^@(.*)/")

local sites = os.getenv("__ARCHSTACK_LMOD_CONFIG_DIR") or "/etc/lmod"
-- Lmod looks for lmodrc.lua there too.
cosmic:assign("LMOD_CONFIG_DIR", sites)
if isFile(sites .. "/lmod_config.lua") then
    dofile(sites .. "/lmod_config.lua")
end

local function append(setting, entry)
    local entries = cosmic:value(setting) or ""
    cosmic:assign(setting, entries == "" and entry or entries .. ":" .. entry)
end

append("LMOD_PACKAGE_PATH", here)
for file in (os.getenv("LMOD_RC") or ""):gmatch("[^:]+") do
    if file:match("/%.lmod/lmodrc%.lua$") and not (cosmic:value("LMOD_RC") or ""):find(file, 1, true) then
        append("LMOD_RC", file)
    end
end
