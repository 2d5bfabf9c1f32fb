-- gpuharness FILE, gpuharness -e CODE, and the REPL.
local refusal = require "common.refusal"
local sources = require "supervisor.sources"

---@return host.source?
local function script_of(options)
  local path = options.operands[1]
  if options.execute then
    if path then refusal.raise("-e runs one chunk, and does not go with the file %s", path) end
    local source = table.concat(options.execute, "\n")
    return { path = "-e", chunk_name = "=(command line)", source = source, has_usual_names = true }
  end
  local script = path and sources.read(path)
  if script then script.arguments = table.move(options.operands, 2, #options.operands, 1, {}) end
  return script
end

---@type host.command
return {
  flags = { run = true, script = true, suite = true, report = true },
  has_script = true,
  run = function(options)
    local script = script_of(options)
    if options.interactive or not script then return require("supervisor.session").run(options, script) end
    script.is_alone = true
    local reporters = require("reports.choose").choose(options, require("reports.script").new(options))
    return require("supervisor.run").files(options, { script }, reporters)
  end,
}
