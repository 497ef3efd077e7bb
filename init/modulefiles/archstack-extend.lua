help([[
Configures EasyBuild 5 so that `eb --robot` installs on top of the stack, tuned for this host, without writing to it.

Set one of these before loading the module:
  ARCHSTACK_USER_INSTALL=DIR     for you alone; the default is ~/.local/share/archstack-extend
  ARCHSTACK_PROJECT_INSTALL=DIR  for the group that owns DIR; with both set, both are visible and the user's is written
  ARCHSTACK_SITE_INSTALL=1       into host_injections, which every user of the stack sees
ARCHSTACK_ACCELERATOR_INSTALL=accel/nvidia/cc80 names the GPU target, if not the one that this host was given.
]])
whatis("Description: Install your own software on top of archstack with EasyBuild")

if mode() ~= "load" and mode() ~= "unload" and mode() ~= "show" then
    return
end

local root, version, share = "@ROOT@", "@VERSION@", "@INIT@/easybuild"

local function setting(name)
    local value = os.getenv("ARCHSTACK_" .. name)
    return value ~= "" and value or nil
end

local function refuse(message)
    if mode() == "load" then
        LmodError("archstack-extend: " .. message)
    end
end

local function checked(name, folder)
    if folder:match("^/[%w_./+@-]*$") == nil then
        refuse("ARCHSTACK_" .. name .. "=" .. folder .. " must be an absolute path of letters, digits and _./+@-")
    end
    return (folder:gsub("(.)/+$", "%1"))
end

local cpu = setting("SOFTWARE_SUBDIR")
if not cpu then
    refuse("the stack is not active. Source one of the files in @INIT@ first.")
    cpu = ""
end
local accelerator = setting("ACCELERATOR_INSTALL") or setting("ACCELERATOR_TARGET")
local target = accelerator and pathJoin(cpu, accelerator) or cpu

-- The last of the prefixes is the one that is written.
local prefixes, work, permissions = {}, nil, {}
local user, project = setting("USER_INSTALL"), setting("PROJECT_INSTALL")
if setting("SITE_INSTALL") then
    if user or project then
        refuse("ARCHSTACK_SITE_INSTALL excludes ARCHSTACK_USER_INSTALL and ARCHSTACK_PROJECT_INSTALL. Unset one.")
    end
    prefixes[1], work = pathJoin(root, "host_injections", version), pathJoin(root, "host_injections", ".work")
    permissions = { UMASK = "022" }
else
    if project then
        project = checked("PROJECT_INSTALL", project)
        if not isDir(project) then
            refuse("ARCHSTACK_PROJECT_INSTALL=" .. project .. " does not exist. Create it, owned by your group.")
        end
        prefixes[1], work = pathJoin(project, "versions", version), pathJoin(project, ".work")
        permissions = { UMASK = "002", SET_GID_BIT = "1", GROUP_WRITABLE_INSTALLDIR = "1" }
    end
    if user or not project then
        user = checked("USER_INSTALL", user or pathJoin(os.getenv("HOME") or "", ".local/share/archstack-extend"))
        prefixes[#prefixes + 1], work = pathJoin(user, "versions", version), pathJoin(user, ".work")
        -- For root, Lmod lists only the modules that everyone can read.
        permissions = { UMASK = subprocess("id -u"):match("^0%s*$") and "022" or "077" }
    end
end

-- What was built on a lesser node runs here too. The trees that will be written count before they exist.
local folders = {}
for index = #prefixes, 1, -1 do
    local function add(tree, is_written)
        local folder = pathJoin(prefixes[index], "software/linux", tree, "modules/all")
        if (is_written or isDir(folder)) and not folders[folder] then
            folders[#folders + 1], folders[folder] = folder, true
        end
    end
    for tree in (cpu .. " " .. (os.getenv("__ARCHSTACK_USABLE_CPUS") or "")):gmatch("%S+") do
        if accelerator then
            add(pathJoin(tree, accelerator), tree == cpu)
        end
        add(tree, tree == cpu)
    end
    add(pathJoin(cpu:match("^[^/]*"), "common"), true)
end

-- Unloading takes off what loading put on, whatever the variables above say by then.
local module_path = mode() == "unload" and os.getenv("__ARCHSTACK_EXTEND_PATH") or table.concat(folders, ":")
prepend_path("MODULEPATH", module_path)
setenv("__ARCHSTACK_EXTEND_PATH", module_path)

local places = { share = share, root = root, work = work, prefix = prefixes[#prefixes], target = target }
places.family = cpu:match("^[^/]*")

-- A user's own hooks run beside the stack's, and their own recipes are looked for before EasyBuild's.
local is_configured = setting("INSTALL_PREFIX")
local users_hooks = not is_configured and os.getenv("EASYBUILD_HOOKS") or ""
local users_recipes = (not is_configured and os.getenv("EASYBUILD_ROBOT_PATHS") or ""):gsub("^:+", ""):gsub(":+$", "")
pushenv("ARCHSTACK_INSTALL_USERS_HOOKS", users_hooks ~= "" and users_hooks)
pushenv("ARCHSTACK_INSTALL_USERS_RECIPES", users_recipes ~= "" and users_recipes)

local settings = io.open(pathJoin(share, "settings.tsv"))
for name, value, owner in settings:read("*a"):gmatch("([^\t\n]+)\t([^\t\n]+)\t([^\n]+)\n") do
    if name == "EASYBUILD_ROBOT_PATHS" and users_recipes ~= "" then
        value = value .. users_recipes .. ":"
    elseif name == "ARCHSTACK_INSTALL_EXTERNAL_MODULES" then
        append_path("MODULEPATH", value)
    end
    pushenv(name, owner == "user" and os.getenv(name) or (value:gsub("{(%l+)}", places)))
end
settings:close()
for _, name in ipairs({ "UMASK", "SET_GID_BIT", "GROUP_WRITABLE_INSTALLDIR" }) do
    pushenv("EASYBUILD_" .. name, permissions[name] or false)
end
