-- Report files, which are written whole or not at all.
local paths = require "paths"
local refusal = require "cli.refusal"
local sys = require "sys"

local file = {}

--- Refuses a path that plainly cannot be written, before any test has spent time.
---@param path string
function file.check(path)
  local kind = sys.kind_of(path)
  if kind == "folder" then refusal.raise("cannot write %s: it is a folder", path) end
  local writable, cause = sys.is_writable(kind and path or paths.folder_of(path) .. ".")
  if not writable then refusal.raise("cannot write %s: %s", path, cause) end
end

---@param path string
---@param text string
function file.write(path, text)
  local written, problem = sys.write_file(path, text)
  if not written then refusal.raise("%s", problem) end
end

return file
