-- gpuharness test PATH...
local paths = require "common.paths"
local refusal = require "common.refusal"
local reports = require "reports.choose"
local run = require "supervisor.run"
local sources = require "supervisor.sources"

---@type host.command
return {
  flags = { run = true, suite = true, report = true, test = true },
  run = function(options)
    if #options.operands == 0 then refusal.raise "test needs a file or a folder, as in `gpuharness test spec`" end
    local files, doubts = sources.find(options.operands)
    if #files == 0 then
      refusal.raise("no test found: no %s below %s", paths.SPEC_NAMES, table.concat(options.operands, ", "))
    end
    local main = options.list and "reports.list" or options.tap and "reports.tap" or "reports.console"
    return run.files(options, files, reports.choose(options, require(main).new(options)), doubts)
  end,
}
