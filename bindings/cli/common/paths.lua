-- File names.
local paths = {}

paths.SPEC_NAMES = "*_spec.lua, *_test.lua or test_*.lua"

---@param path string
---@return string
function paths.base_name(path)
  return path:match "[^/]*$"
end

--- The folder with its final slash; empty for a bare name.
---@param path string
---@return string
function paths.folder_of(path)
  return path:match "^.*/" or ""
end

---@param path string
---@return boolean
function paths.is_named_like_a_spec(path)
  local name = paths.base_name(path):lower()
  return (name:find "_spec%.lua$" or name:find "_test%.lua$" or name:find "^test_.*%.lua$") ~= nil
end

return paths
