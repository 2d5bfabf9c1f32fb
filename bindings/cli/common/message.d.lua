---@meta message
-- message.c, which both the supervisor and the worker have.
local message = {}

---@param value table
---@return string
function message.encode(value) end

---@param bytes string
---@return table
function message.decode(bytes) end

return message
