-- The reporters that the flags and the environment ask for. This is the main module of the folder.
--
-- A reporter is a table of optional functions (host.reporter), which the supervisor calls as the run goes. It only
-- presents results: none changes a verdict.
--
-- Invariants:
-- - A report file is whole or absent, and one for a run that did not finish never looks like a pass.
-- - A user's text stays text: it is made printable, and escaped for the format.
local file = require "reports.file"
local refusal = require "common.refusal"
local sys = require "sys"

local reports = {}

-- The flags that name a file for the verdict. Each has a module here.
local VERDICTS = { "junit", "json" }

---@param options host.options
---@param main host.reporter the one that has the terminal
---@return host.reporter[]
function reports.choose(options, main)
  local reporters, kind_at = { main }, {}
  for _, kind in ipairs { "junit", "json", "trace" } do
    local path = options[kind]
    if path then
      if kind_at[path] and not path:find "^/dev/" then
        refusal.raise("--%s and --%s both name %s", kind_at[path], kind, path)
      end
      kind_at[path] = kind
      table.insert(reporters, require("reports." .. kind).new(path))
    end
  end
  if os.getenv "GITHUB_ACTIONS" == "true" then table.insert(reporters, require("reports.github").new(options)) end
  return reporters
end

-- Gives the reason if it cannot.
local function write_empty(kind, options, problem)
  local run = {
    options = options, problem = problem, results = {}, warnings = {}, unassembled = {}, seconds = 0,
    counts = { passed = 0, failed = 0, skipped = 0, allowed = 0, skipped_cases = 0 },
  }
  return refusal.catch(function() require("reports." .. kind).new(options[kind]).finish(run) end)
end

--- Puts a failing report in the place of each earlier one, so that CI cannot publish that if this run is killed.
--- A pipe or a descriptor holds no earlier report, and must get only one.
---@param options host.options
function reports.replace_old(options)
  for _, kind in ipairs(VERDICTS) do
    local path = options[kind]
    if path and sys.is_replaceable(path) then
      local has_no_room = write_empty(kind, options, "the run did not finish")
      if has_no_room then os.remove(sys.real_path(path) or path) end
      file.was_tried[path] = nil
    end
  end
end

--- Writes the verdicts of a run that ended before it could.
---@param options host.options
---@param problem string
function reports.explain(options, problem)
  for _, kind in ipairs(VERDICTS) do
    if options[kind] and not file.was_tried[options[kind]] then write_empty(kind, options, problem) end
  end
  -- An earlier run's trace would pass for this one's.
  local trace = options.trace
  local is_stale = trace and not file.was_tried[trace] and sys.kind_of(trace) and sys.is_replaceable(trace)
  if is_stale then write_empty("trace", options, problem) end
end

return reports
