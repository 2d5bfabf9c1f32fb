---@meta editor
-- editor.c, in the supervisor.
local editor = {}

--- Does nothing if it is open.
---@param history_path string?
function editor.open(history_path) end

function editor.close() end

--- Reads a line from the terminal.
---@param prompt string
---@param complete fun(typed: string): string?, string? gives text to insert, and choices to show
---@return string? line
---@return integer? signal
function editor.edit(prompt, complete) end

--- Reads a line from standard input, and not a byte more.
---@return string? line
---@return integer? signal
function editor.read() end

return editor
