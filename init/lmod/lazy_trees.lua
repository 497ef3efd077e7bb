-- To load one module, Lmod reads every folder on MODULEPATH. This makes it read, in the stack's trees, only the folders
-- of the software that it is asked for. ARCHSTACK_PLAIN_LMOD=1 switches it off.
local LISTS_NOTHING = {
    help = true, isLoaded = true, list = true, load = true, purge = true, refresh = true, show = true, swap = true,
    ["try-add"] = true, unload = true, unuse = true, update = true, use = true, whatis = true,
}

local function is_suitable(command)
    local cosmic = require("Cosmic"):singleton()
    -- Later versions put the name of a function before that of the command.
    return LISTS_NOTHING[(command or ""):match("%S*$")]
        and cosmic:value("LMOD_CACHED_LOADS") == "no"
        and (os.getenv("ARCHSTACK_PLAIN_LMOD") or "") == ""
end

return function(command, is_tree)
    if not is_suitable(command) then
        return
    end
    require("posix").setenv("__ARCHSTACK_LISTS_NOTHING", "1")
    local lfs, ModuleA = require("lfs"), require("ModuleA")

    -- A tree seems to hold nothing, or only the software that is wanted just now.
    local list_folder, wanted = lfs.dir, nil
    function lfs.dir(folder)
        if not is_tree(folder) then
            return list_folder(folder)
        end
        local names = { ".modulerc.lua", ".modulerc", wanted, wanted and wanted .. ".lua" }
        return function()
            return table.remove(names, 1)
        end
    end

    local apply_weights = ModuleA.applyWeights
    function ModuleA.applyWeights(self, weights)
        local relevant = wanted and {} or weights
        for module, weight in pairs(wanted and weights or {}) do
            relevant[module] = module:sub(1, #wanted) == wanted and weight or nil
        end
        return apply_weights(self, relevant)
    end

    local read = {}
    local function contents(self, folder, software)
        local key = folder .. "/" .. software
        if not read[key] and (isDir(key) or isFile(key) or isFile(key .. ".lua")) then
            wanted = software
            local depths = require("FrameStk"):singleton():mt():maxDepthT()
            read[key] = self:__new({ folder }, depths, getModuleRCT(), false):moduleA()[1].T
            wanted = nil
        end
        return read[key] or {}
    end

    -- Has the method look at a table of only that software. Lmod then also copies nothing else.
    local function narrow(method)
        local original = ModuleA[method]
        ModuleA[method] = function(self, name, ...)
            local software, folders = name:match("^[^/]*"), {}
            for number, folder in ipairs(self:moduleA()) do
                local all, some = is_tree(folder.mpath) and contents(self, folder.mpath, software) or folder.T, {}
                for length in (name .. "/"):gmatch("()/") do
                    some[name:sub(1, length - 1)] = all[name:sub(1, length - 1)]
                end
                folders[number] = { mpath = folder.mpath, T = some }
            end
            return original(setmetatable({ __moduleA = folders, __locationT = false }, { __index = self }), name, ...)
        end
    end
    narrow("search")
    narrow("inherited_search")
end
