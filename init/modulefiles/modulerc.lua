-- This tree's rules, which the stack's SitePackage.lua gives to Lmod. archstack writes them from the module files.
local tree, twin_trees = @TREE@, { @TWINS@ }
-- The software that has a chosen default, and the modules that are hidden or deprecated.
local unmarked = os.getenv("__ARCHSTACK_UNMARKED") or ""
-- Twins matter only to commands that list modules.
local twin_count = os.getenv("__ARCHSTACK_LISTS_NOTHING") and 0 or #twin_trees

-- Without a mark, a bare name would take a higher version from any other folder on MODULEPATH.
local function add(name, version, may_be_default)
    local module = name .. "/" .. version
    if may_be_default and not (unmarked:find(" " .. name .. " ", 1, true) or unmarked:find(" " .. module .. " ", 1, true)) then
        module_version(module, "default")
    end
    for number = 1, twin_count do
        hide_modulefile(twin_trees[number] .. "/" .. module .. ".lua")
    end
end

local function alias(name, version, original)
    module_version(name .. "/" .. original, version)
    hide_modulefile(tree .. "/" .. name .. "/" .. version .. ".lua")
end

