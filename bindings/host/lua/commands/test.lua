-- gpuharness test PATH...
local refusal = require "cli.refusal"
local reports = require "reports.choose"
local run = require "supervisor.run"
local sources = require "supervisor.sources"

---@type host.command
return {
  flags = { run = true, suite = true, test = true },
  run = function(options)
    if #options.operands == 0 then refusal.raise "test needs a file or a folder, as in `gpuharness test spec`" end
    local files = sources.find(options.operands)
    if #files == 0 then
      refusal.raise("no test found: no *_spec.lua, *_test.lua or test_*.lua below %s",
        table.concat(options.operands, ", "))
    end
    local main = options.list and "reports.list" or options.tap and "reports.tap" or "reports.console"
    return run.files(options, files, reports.choose(options, require(main).new(options)))
  end,
}
