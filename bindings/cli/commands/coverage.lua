-- --coverage: gives a command a folder to count in, and makes the report once the command has ended.
local counts = require "counts"
local file = require "reports.file"
local refusal = require "common.refusal"
local sys = require "sys"

local coverage = {}

local function check(options)
  if options.device.backend ~= "emu" then refusal.raise "--coverage needs the emulator, and --device names a GPU" end
  for _, other in ipairs { "junit", "json", "trace" } do
    if options[other] == options.coverage and not options.coverage:find "^/dev/" then
      refusal.raise("--%s and --coverage both name %s", other, options.coverage)
    end
  end
  file.check(options.coverage)
end

local function report(options)
  local lcov, summary = counts.report(options.counts)
  if not lcov then return refusal.raise("%s", summary) end
  file.write(options.coverage, lcov)
  io.stdout:flush()
  io.stderr:write(sys.printable(summary))
end

--- Runs a command with coverage. The report is written whatever the tests' verdict.
---@param run fun(options: host.options): integer
---@param options host.options
---@return integer status
function coverage.around(run, options)
  if options.list then return run(options) end
  check(options)
  -- If this run is killed, an earlier one's report must not pass for it.
  if sys.kind_of(options.coverage) and sys.is_replaceable(options.coverage) then file.write(options.coverage, "") end
  local folder, problem = counts.create()
  if not folder then refusal.raise("%s", problem) end ---@cast folder string
  local _ <close> = setmetatable({}, { __close = function() counts.remove(folder) end })
  options.counts = folder
  local status = run(options)
  report(options)
  return status
end

return coverage
