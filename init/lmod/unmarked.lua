-- Each tree marks its modules as defaults, so that a bare name stays within the stack. A mark would outrank what
-- anyone else has said of a module. This returns a function that lists the names which must therefore go without one.
local hook = require("Hook")

local function text_of(path)
    local file = isFile(path) and io.open(path)
    local text = file and file:read("*a")
    if file then
        file:close()
    end
    return text or ""
end

local function nothing() end

-- Runs a file of rules in Lua only to learn what it hides and chooses. Lmod reports any error in it.
local function read_lua(text, hide, choose)
    local functions = {
        hide_version = hide,
        hide_modulefile = hide,
        hide = function(rule)
            for _, name in ipairs(rule.nameA or (type(rule.name) == "table" and rule.name) or { rule.name }) do
                hide(name)
            end
        end,
        module_version = function(module, ...)
            for _, name in ipairs({ ... }) do
                if name == "default" then
                    choose(module)
                end
            end
        end,
        os = { getenv = os.getenv, time = os.time, date = os.date, execute = nothing },
        isFile = isFile, isDir = isDir, pathJoin = pathJoin,
    }
    setmetatable(functions, { __index = function() return nothing end })
    local rules
    if _VERSION == "Lua 5.1" then
        rules = setfenv(loadstring(text) or function() end, functions)
    else
        rules = load(text, "rules", "t", functions)
    end
    pcall(rules)
end

local function read_tcl(text, hide, choose)
    for command, first, rest in ("\n" .. text):gmatch("\n%s*([%l-]+) +(%S+)([^\n]*)") do
        if command == "hide-version" or command == "hide-modulefile" then
            hide(first)
        elseif command == "module-version" and (rest .. " "):find(" default ", 1, true) then
            choose(first)
        end
    end
end

-- Calls `visit` with the software and the full name of each module of the tree.
local function each_module(tree, visit)
    for name, version in text_of(tree.rules):gmatch('\nadd%("([^"]*)", "([^"]*)"') do
        visit(name, name .. "/" .. version)
    end
end

-- `places` are files of rules, or folders of them.
return function(places, trees)
    local names = {}
    local function hide(name)
        names[#names + 1] = name:match("/modules/all/(.*)%.lua$") or name
    end
    local function choose(module)
        for _, tree in ipairs(trees) do
            if isFile(tree.modules .. "/" .. module .. ".lua") then
                names[#names + 1] = module:match("^[^/]*")
            end
        end
    end
    local function read(file)
        local reader = file:match("%.lua$") and read_lua or read_tcl
        reader(text_of(file), hide, choose)
    end

    for _, place in ipairs(places) do
        if isDir(place) and require("posix").access(place, "rx") then
            for name in require("lfs").dir(place) do
                read(place .. "/" .. name)
            end
        else
            read(place)
        end
    end
    for _, tree in ipairs(trees) do
        -- The rules beside the stack's own module files are among the init files. Those of a site's trees are not.
        if not tree.modules:find("/versions/[^/]+/software/linux/") or tree.modules:find("/host_injections/") then
            read(tree.modules .. "/.modulerc.lua")
            each_module(tree, function(name) read(tree.modules .. "/" .. name .. "/.modulerc.lua") end)
        end
        if hook.exists("isVisibleHook") then
            each_module(tree, function(name, module)
                local asked = { sn = name, fullName = module, fn = tree.modules .. "/" .. module .. ".lua", isVisible = true }
                if pcall(hook.apply, "isVisibleHook", asked) and not asked.isVisible then
                    hide(module)
                end
            end)
        end
    end
    return names
end
