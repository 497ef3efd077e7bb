
-- Read again, in place of what stands above under the same names: @NAMES@
do
    local function merge(whole, part, depth)
        for key, value in pairs(part or {}) do
            if depth > 0 and type(value) == "table" and type(whole[key]) == "table" then
                merge(whole[key], value, depth - 1)
            else
                whole[key] = value
            end
        end
    end
    local function addition()
        local timestampFn, mrcT, mrcMpathT, spiderT, mpathMapT, providedByT
@CACHE@
        return mrcT, mrcMpathT, spiderT, mpathMapT
    end
    local rules, rules_by_path, software, paths = addition()
    for _, name in ipairs({ @NAMES@ }) do
        (spiderT[@TREE@] or {})[name] = nil
    end
    merge(mrcT, rules, 9)
    merge(mrcMpathT, rules_by_path, 9)
    merge(spiderT, software, 1)
    merge(mpathMapT, paths, 9)
end
