---@meta encoder
-- encoder.c, in the supervisor.
local encoder = {}

--- Strings come out as from sys.printable, and an empty table as a list.
---@param value table
---@param key_order string[]? the keys that go first. With it the text is indented; without, it is one line
---@return string
function encoder.json(value, key_order) end

return encoder
