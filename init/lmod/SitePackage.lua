-- Lmod runs this file at the start of every command, because init puts its folder on LMOD_PACKAGE_PATH. It runs the
-- site's own SitePackage.lua first, and then adds the stack's defaults, hidden modules and notices.
local posix = require("posix")
local cosmic = require("Cosmic"):singleton()
local hook = require("Hook")

-- The module `archstack` runs this file too, in the command that loads it, and gives the trees that it is about to add.
local coming_trees = type(...) == "table" and (...).coming

local own_file = debug.getinfo(1, "S").source:sub(2)
local here = own_file:match("^(.*)/")

-- Returns whether the folder is one of ours, of this stack or of another that the shell has used.
local function is_archstacks(folder)
    return isFile(folder .. "/lazy_trees.lua")
end

for template in (coming_trees and "" or package.path):gmatch("[^;]+") do
    local file = template:gsub("%?", "SitePackage")
    if isFile(file) and not is_archstacks(file:match("^(.*)/") or ".") then
        dofile(file)
        break
    end
end

local function rules_of_tree(folder)
    local tree = folder:match("^(.*)/modules/all$")
    return tree and isFile(tree .. "/.lmod/modulerc.lua") and tree .. "/.lmod/modulerc.lua"
end

local trees, rule_files = {}, {}
for folder in (coming_trees or os.getenv("MODULEPATH") or ""):gmatch("[^:]+") do
    local file = rules_of_tree(folder)
    if file then
        trees[#trees + 1], rule_files[#rule_files + 1] = { modules = folder, rules = file }, file
    end
end

-- What archstack.toml says. A build uses a copy of this folder that has no such file.
local rules = { deprecated = {} }
if isFile(here .. "/rules.lua") then
    rules = dofile(here .. "/rules.lua")
    table.insert(rule_files, 1, here .. "/modulerc.lua")
end

local home = os.getenv("HOME") or "/nonexistent"
local others_rules = { here .. "/modulerc.lua", home .. "/.modulerc.lua", home .. "/.modulerc" }
-- The setting has had two names.
for _, setting in ipairs({ "LMOD_MODULERCFILE", "LMOD_MODULERC" }) do
    local is_known, sites = pcall(cosmic.value, cosmic, setting)
    if is_known and #rule_files > 0 then
        cosmic:assign(setting, table.concat(rule_files, ":") .. ":" .. (sites or ""))
        for place in (sites or ""):gmatch("[^:]+") do
            others_rules[#others_rules + 1] = place
        end
    end
end

local unmarked = dofile(here .. "/unmarked.lua")(others_rules, trees)
for module in pairs(rules.deprecated) do
    unmarked[#unmarked + 1] = module
end
-- Files of rules can read nothing of this one but the process's environment. The user's shell does not get it.
posix.setenv("__ARCHSTACK_UNMARKED", " " .. table.concat(unmarked, " ") .. " ")
posix.setenv("__ARCHSTACK_LISTS_NOTHING", nil)

local function is_of_stack(file)
    return file:find("/software/linux/.*/modules/all/") ~= nil
end

local function warn_if_deprecated(module)
    local notice = rules.deprecated[module.modFullName] or rules.deprecated[module.modFullName:match("^[^/]*")]
    if notice and not os.getenv("LMOD_QUIET") then
        io.stderr:write("archstack: ", module.modFullName, " is deprecated. ", notice, "\n")
    end
end

local check_dependencies

-- `publish` keeps a published stack whole, so there only what archstack-extend has built on top is looked at.
local function warn_if_dependency_changed(module)
    local root = module.fn:match("^(.*)/versions/[^/]+/software/linux/")
    local is_published = root and isDir(root .. "/.archstack")
    if isFile(here .. "/rules.lua") and not (is_published or os.getenv("LMOD_QUIET")) then
        check_dependencies = check_dependencies or dofile(here .. "/dependencies.lua")
        check_dependencies(module)
    end
end

local function log_if_asked(module)
    if rules.log_switch and isFile(rules.log_switch) then
        local asked_for = require("FrameStk"):singleton():atTop() and "yes" or "no"
        local message = ("user=%s module=%s asked_for=%s path=%s"):format(
            os.getenv("USER") or os.getenv("LOGNAME") or "unknown", module.modFullName, asked_for, module.fn)
        posix.openlog("archstack")
        posix.syslog(6, message)
        posix.closelog()
    end
end

-- Returns the software, if that is an alias of a module of the stack that is loaded.
local function loaded_by_alias(loaded, wanted)
    local name, version = wanted:match("^([^/]+)/([^/]+)$")
    local folder = name and (loaded:fn(name) or ""):match("^(.*)/[^/]+/[^/]+$")
    local file = folder and rules_of_tree(folder) and io.open(rules_of_tree(folder))
    if file then
        local text = file:read("*a")
        file:close()
        return text:find(("alias(%q, %q, %q)"):format(name, version, loaded:version(name)), 1, true) and name
    end
end

-- Lmod loads a module by an alias, but would not know it by that name again, to unload it. This reaches into Lmod,
-- so whatever goes wrong here leaves Lmod's own answer.
local function know_loaded_modules_by_alias()
    local MT = require("MT")
    local look_up = assert(MT.lookup_w_userName)
    function MT.lookup_w_userName(loaded, wanted, ...)
        local found = look_up(loaded, wanted, ...)
        if found then
            return found
        end
        local has_worked, name = pcall(loaded_by_alias, loaded, wanted)
        return has_worked and name or found
    end
end

local function number_of(version)
    local major, minor, patch = version:match("^(%d+)%.(%d+)%.?(%d*)")
    return major and 1e6 * major + 1e3 * minor + (tonumber(patch) or 0) or 0
end

local version = number_of(os.getenv("LMOD_VERSION") or "")

-- Adds a hook after the site's own. Earlier versions keep one function for each hook, and offer no way to get at it.
local function add_hook(name, ours)
    if version >= number_of("8.7.60") then
        hook.register(name, ours, "append")
        return
    end
    local apply = hook.apply
    function hook.apply(applied, ...)
        if applied == name then
            ours(...)
        end
        return apply(applied, ...)
    end
end

add_hook("startup", function(command)
    pcall(know_loaded_modules_by_alias)
    -- It changes Lmod's inner workings, so it is only for the versions that it was tested with and those between them.
    if number_of("8.6.19") <= version and version <= number_of("8.7.60") then
        dofile(here .. "/lazy_trees.lua")(command, rules_of_tree)
    end
end)

add_hook("load", function(module)
    if mode() == "load" and is_of_stack(module.fn) then
        warn_if_deprecated(module)
        warn_if_dependency_changed(module)
        log_if_asked(module)
    end
end)

if coming_trees then
    require("MRC"):singleton():update()
end
