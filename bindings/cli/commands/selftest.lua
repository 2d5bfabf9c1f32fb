-- gpuharness selftest
local refusal = require "common.refusal"
local report = require "commands.selftest.report"
local reports = require "reports.choose"
local run = require "supervisor.run"
local sys = require "sys"

---@type host.command
return {
  flags = { run = true },
  run = function(options)
    if options.operands[1] then refusal.raise("selftest takes no operand, but was given %s", options.operands[1]) end
    local suite = {
      path = "selftest_spec.lua",
      chunk_name = "=selftest_spec.lua",
      source = sys.embedded "commands.selftest.suite",
      arguments = { sys.embedded "commands.selftest.defects", sys.embedded "selftest.ptx" },
    }
    local reporter = report.new(options)
    local status = run.files(options, { suite }, reports.choose(options, reporter))
    return status == 0 and not reporter.passed and 1 or status
  end,
}
