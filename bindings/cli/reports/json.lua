-- The JSON report. docs/cli.md describes it; VERSION changes only if a field goes or changes its meaning.
local encoder = require "encoder"
local file = require "reports.file"
local format = require "reports.format"
local sys = require "sys"

local json = {}

local VERSION = 1

local KEY_ORDER = {}
for key in ([[version program id backend ordinal kind message file name arch line repetition status reason device checks
  seed strict transfer_guard seconds passed failed skipped skipped_cases allowed unassembled not_run error tests files
  failures where buffer byte_offset element space kernel quote callers block thread count occurrences stream config
  fixture other writer origin unexplained text output warnings command]]):gmatch "%S+" do
  table.insert(KEY_ORDER, key)
end

local function rounded(seconds)
  return math.floor(seconds * 1e6) / 1e6
end

local function test_of(result)
  return {
    file = result.file, name = result.name, line = result.line, repetition = result.repetition or 1,
    status = result.status, reason = result.reason, device = result.device, seconds = rounded(result.seconds),
    allowed = result.allowed, failures = result.failures, output = result.output, warnings = result.warnings,
    skipped_cases = result.skipped_cases, command = result.command,
  }
end

local function document(run)
  local device, counts, tests = run.device, run.counts, {}
  local tests_left, files_left = 0, 0
  if run.plan then tests_left, files_left = run.plan:left_over() end
  for position, result in ipairs(run.results) do tests[position] = test_of(result) end
  return {
    version = VERSION, program = "gpuharness " .. sys.version,
    device = device and {
      id = format.device_id(device), backend = device.backend, ordinal = device.ordinal, name = device.name,
      arch = "sm_" .. device.arch,
    },
    checks = device and device.checks, seed = run.options.seed, strict = run.options.strict == true,
    transfer_guard = run.options.transfer_guard or "allow",
    seconds = rounded(run.seconds), passed = counts.passed, failed = counts.failed, skipped = counts.skipped,
    allowed = counts.allowed, not_run = { tests = tests_left, files = files_left }, error = run.problem, tests = tests,
    skipped_cases = counts.skipped_cases, warnings = run.warnings, unassembled = run.unassembled,
  }
end

---@param path string
---@return host.reporter
function json.new(path)
  file.check(path)
  return {
    finish = function(run)
      file.write(path, encoder.json(document(run), KEY_ORDER) .. "\n")
    end,
  }
end

return json
