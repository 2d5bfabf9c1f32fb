---@meta inspector
-- inspect.c, in the supervisor.
local inspector = {}

---@param path string
---@param output "text"|"json"|"ptx"|"scenario"
---@param options table the values of flags.INSPECT
---@return string? text
---@return string problem
function inspector.inspect(path, output, options) end

return inspector
