-- The reporters that the flags and the environment ask for.
local reports = {}

---@param options host.options
---@param main host.reporter the one that has the terminal
---@return host.reporter[]
function reports.choose(options, main)
  local reporters = { main }
  for _, kind in ipairs { "junit", "json", "trace" } do
    if options[kind] then table.insert(reporters, require("reports." .. kind).new(options[kind])) end
  end
  if os.getenv "GITHUB_ACTIONS" == "true" then table.insert(reporters, require("reports.github").new(options)) end
  return reporters
end

return reports
