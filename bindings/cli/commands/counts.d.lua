---@meta counts
-- counts.c: the folder in which workers and programs count coverage.
local counts = {}

---@return string? folder
---@return string? problem
function counts.create() end

---@param folder string
function counts.remove(folder) end

---@param folder string
---@return string? lcov
---@return string summary or the problem
function counts.report(folder) end

return counts
