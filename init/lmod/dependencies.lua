-- Returns a function that tells the user if a module was built on another build of a dependency than the present one.
local records = {}

local function record_of(module_file)
    local tree, module = module_file:match("^(.*)/modules/all/(.*)%.lua$")
    if tree and not records[module_file] then
        local file = io.open(tree .. "/software/" .. module:gsub("/%.", "/") .. "/easybuild/archstack.json")
        records[module_file] = file and file:read("*a")
        if file then
            file:close()
        end
    end
    return records[module_file] or ""
end

-- Returns the keys of the dependency's build in the module's tree, or in one that it sees: its own, and those that it
-- stands in for.
local function present_keys(module_file, dependency)
    local own = module_file:match("/software/linux/(.*)/modules/all/")
    for folder in (os.getenv("MODULEPATH") or ""):gmatch("[^:]+") do
        local tree, file = folder:match("/software/linux/(.*)/modules/all$"), folder .. "/" .. dependency .. ".lua"
        if tree and (own:sub(1, #tree) == tree or tree:match("/common$")) and isFile(file) then
            local key = record_of(file):match('"key": "(%x+)"')
            return key and key .. (record_of(file):match('"stands_in_for": (%b[])') or "")
        end
    end
end

return function(module)
    local record = record_of(module.fn)
    local build_only = record:match('"build_only": (%b[])') or ""
    for dependency, key in record:gmatch('"dependency ([^"]+)": "(%x+)"') do
        local present = not build_only:find('"' .. dependency .. '"', 1, true) and present_keys(module.fn, dependency)
        if present and not present:find(key, 1, true) then
            io.stderr:write("archstack: ", module.modFullName, " was built on another build of ", dependency,
                " than the present one, and may not work until it is rebuilt.\n")
            return
        end
    end
end
