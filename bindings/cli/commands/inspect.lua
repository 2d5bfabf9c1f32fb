-- gpuharness inspect FILE
local flags = require "commands.flags"
local inspector = require "inspector"
local refusal = require "common.refusal"
local stdout = require "common.stdout"

local USAGE = [[
Usage: gpuharness inspect [flags] FILE

FILE is a Triton call, an HLO or StableHLO dump, a folder or .json of Triton's cache, a .cu or .ptx file, or
a fatbin, object, archive, shared library or program that holds PTX.

]]

---@param options table
---@return string
local function output_of(options)
  local chosen
  for _, output in ipairs { "json", "ptx", "scenario" } do
    if options[output] and chosen then refusal.raise "choose one of --json, --ptx and --scenario" end
    chosen = options[output] and output or chosen
  end
  return chosen or "text"
end

---@type host.command
return {
  flags = { inspect = true },
  ---@param options table
  run = function(options)
    if options.help then
      stdout.write(USAGE, flags.describe(flags.INSPECT, 16))
      return 0
    end
    local output = output_of(options)
    if #options.operands ~= 1 then refusal.raise "inspect takes one file; see inspect --help" end
    if options.config and output ~= "ptx" then refusal.raise "--config goes only with --ptx" end
    local text, problem = inspector.inspect(options.operands[1], output, options)
    stdout.write(text or refusal.raise("%s", problem))
    return 0
  end,
}
