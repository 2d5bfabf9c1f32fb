-- Report files, which are written whole or not at all.
local refusal = require "common.refusal"
local sys = require "sys"

---@class host.report_files
---@field was_tried table<string, boolean> by path
local file = { was_tried = {} }

--- Refuses a path that plainly cannot be written, before any test has spent time.
---@param path string
function file.check(path)
  local writable, problem = sys.is_writable(path)
  if not writable then refusal.raise("%s", problem) end
end

---@param path string
---@param text string
function file.write(path, text)
  file.was_tried[path] = true
  local written, problem = sys.write_file(path, text)
  if not written then refusal.raise("%s", problem) end
end

return file
