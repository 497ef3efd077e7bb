
-- QUDA keeps what it has tuned in QUDA_RESOURCE_PATH. That holds for one build on one model of GPU.
local function gpu_model()
    for _, driver in ipairs({ "/sys/bus/pci/drivers/nvidia", "/sys/bus/pci/drivers/amdgpu" }) do
        if isDir(driver) then
            for address in lfs.dir(driver) do
                local file = address:find(":") and io.open(pathJoin(driver, address, "device"))
                if file then
                    local model = (file:read("*l") or ""):match("^0x(%x+)$")
                    file:close()
                    if model then return "-" .. model end
                end
            end
        end
    end
    return ""
end

local given, cache = os.getenv("QUDA_RESOURCE_PATH"), os.getenv("XDG_CACHE_HOME") or ""
if cache:sub(1, 1) ~= "/" then cache = (os.getenv("HOME") or "") .. "/.cache" end
if not given or given == os.getenv("__ARCHSTACK_QUDA_RESOURCE_PATH") then
    local folder = cache .. "/archstack/" .. myModuleFullName() .. "/@ARCHITECTURE@" .. gpu_model()
    if mode() == "load" then
        for length in (folder .. "/"):gmatch("()/") do lfs.mkdir(folder:sub(1, length)) end
    end
    setenv("QUDA_RESOURCE_PATH", folder)
    setenv("__ARCHSTACK_QUDA_RESOURCE_PATH", folder)
end
