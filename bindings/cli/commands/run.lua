-- gpuharness run PROGRAM [args]
local refusal = require "common.refusal"
local sources = require "supervisor.sources"

---@type host.command
return {
  flags = { run = true, report = true, program = true },
  has_script = true,
  run = function(options)
    local program = options.operands[1]
    if not program then refusal.raise "run needs a program or a .cu file, as in `gpuharness run ./my_tests`" end
    if not options.given["--timeout"] then options.timeout = math.huge end
    local file = {
      path = program, source = "", is_alone = true,
      arguments = table.move(options.operands, 2, #options.operands, 1, {}),
      steering = { script = options.with and sources.read(options.with), leaks = options.leaks, sweep = options.sweep },
    }
    local reporters = require("reports.choose").choose(options, require("reports.script").new(options))
    return require("supervisor.run").files(options, { file }, reporters)
  end,
}
