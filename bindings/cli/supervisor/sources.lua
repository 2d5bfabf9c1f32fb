-- Finding and reading the files to run. Each is read once, so that every worker runs the same text.
local outline = require "common.outline"
local paths = require "common.paths"
local refusal = require "common.refusal"
local sys = require "sys"

local sources = {}

---@class host.source
---@field path string for reports
---@field source string
---@field chunk_name string? for code that has no file
---@field arguments string[]?
---@field has_usual_names boolean? whether gpu, dev and lu are defined for it
---@field steering { script: host.source?, leaks: boolean?, sweep: string? }? of `run`, where `path` is the program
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

local function add_path(search, path)
  if not is_first_visit(search.seen, path) then return end
  if sys.kind_of(path) ~= "folder" then return table.insert(search.found, sources.read(path)) end
  local names, problem = sys.list_folder(path)
  if not names then return refusal.raise("cannot read %s", problem) end
  table.sort(names)
  for _, name in ipairs(names) do
    local below = path == "." and name or path:gsub("/+$", "") .. "/" .. name
    local is_hidden, lower = name:find "^%.", name:lower()
    if not is_hidden and (paths.is_named_like_a_spec(name) or sys.kind_of(below) == "folder") then
      add_path(search, below)
    elseif not is_hidden and lower:find "%.lua$" and (lower:find "test" or lower:find "spec") then
      table.insert(search.near_misses, below)
    end
  end
end

-- Whether a file that is not named as a spec, such as saxpy_tests.lua, has tests that nothing runs or mentions.
local function is_lost_suite(path, found)
  local stem = paths.base_name(path):sub(1, -#".lua" - 1)
  for _, spec in ipairs(found) do
    if spec.source:find(stem, 1, true) then return false end
  end
  if sys.kind_of(path) ~= "file" then return false end
  local _, file = refusal.catch(sources.read, path)
  return file and outline.of(sys.decode(path, file.source) or ""):first_unused_test() ~= nil
end

local function holds_any(folder, found)
  local start = (sys.real_path(folder) or folder):gsub("/$", "") .. "/"
  for _, spec in ipairs(found) do
    if (sys.real_path(spec.path) or ""):sub(1, #start) == start then return true end
  end
  return false
end

--- The named files, and the specs below the named folders, each once. Hidden files and folders are passed over.
---@param operands string[]
---@return host.source[]
---@return string[] doubts about what was passed over
function sources.find(operands)
  local search, doubts = { found = {}, seen = {}, near_misses = {} }, {}
  for _, path in ipairs(operands) do
    local known = #search.found
    add_path(search, path)
    if #search.found == known and sys.kind_of(path) == "folder" and not holds_any(path, search.found) then
      table.insert(doubts, ("there is no %s below %s"):format(paths.SPEC_NAMES, path))
    end
  end
  for _, path in ipairs(search.near_misses) do
    if is_first_visit(search.seen, path) and is_lost_suite(path, search.found) then
      table.insert(doubts, ("the tests of %s never run: a spec is named %s"):format(path, paths.SPEC_NAMES))
    end
  end
  return search.found, doubts
end

return sources
