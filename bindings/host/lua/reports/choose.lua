-- The reporters that the flags and the environment ask for.
local file = require "reports.file"
local refusal = require "cli.refusal"

local reports = {}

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

--- A run that could not start must not leave an earlier run's green report for CI to publish.
---@param options host.options
---@param problem string
function reports.replace_old(options, problem)
  local run = {
    options = options, problem = problem, results = {}, seconds = 0,
    counts = { passed = 0, failed = 0, skipped = 0, allowed = 0 },
  }
  for _, kind in ipairs { "junit", "json" } do
    local path = options[kind]
    if path and not file.was_tried[path] then
      refusal.catch(function() require("reports." .. kind).new(path).finish(run) end)
    end
  end
end

return reports
