-- Finding and reading the files to run. Each is read once, so that every worker runs the same text.
local paths = require "paths"
local refusal = require "cli.refusal"
local sys = require "sys"

local sources = {}

---@class host.source
---@field path string for reports
---@field source string
---@field chunk_name string? for code that has no file
---@field arguments string[]?
---@field has_usual_names boolean? whether gpu, dev and lu are defined for it
---@field is_alone boolean? run without `test`: if it is a plain script, the standard streams are its own

local LIMIT = 256 << 20

local function read_all(file, path)
  local blocks = {}
  repeat
    local block, problem = file:read(1 << 16)
    if problem then refusal.raise("cannot read %s: %s", path, problem) end
    blocks[#blocks + 1] = block
    if #blocks > LIMIT >> 16 then refusal.raise("%s is longer than the limit of %d MiB", path, LIMIT >> 20) end
  until not block
  return table.concat(blocks)
end

---@param path string - is standard input
---@return host.source
function sources.read(path)
  if path == "-" then return { path = "-", chunk_name = "=stdin", source = read_all(io.stdin, "standard input") } end
  if sys.kind_of(path) == "folder" then refusal.raise("%s is a folder; `gpuharness test` runs its suites", path) end
  local file <close>, problem = io.open(path, "rb")
  if not file then refusal.raise("cannot read %s", problem) end
  return { path = path, source = read_all(file, path) }
end

-- Links can lead to one place by two ways, or in a circle.
local function is_first_visit(seen, path)
  local place = sys.real_path(path) or path
  local first = not seen[place]
  seen[place] = true
  return first
end

local function add_path(found, seen, path)
  if not is_first_visit(seen, path) then return end
  if sys.kind_of(path) ~= "folder" then return table.insert(found, sources.read(path)) end
  local names, problem = sys.list_folder(path)
  if not names then return refusal.raise("cannot read %s", problem) end
  table.sort(names)
  for _, name in ipairs(names) do
    local below = path == "." and name or path:gsub("/+$", "") .. "/" .. name
    if not name:find "^%." and (paths.is_named_like_a_spec(name) or sys.kind_of(below) == "folder") then
      add_path(found, seen, below)
    end
  end
end

--- The named files, and the specs below the named folders, each once. Hidden files and folders are passed over.
---@param operands string[]
---@return host.source[]
function sources.find(operands)
  local found, seen = {}, {}
  for _, path in ipairs(operands) do add_path(found, seen, path) end
  return found
end

return sources
