-- The start of every command, and the main module of this folder.
--
-- A command is a module that names the groups of flags that it takes, and has a `run` that gives the exit status.
-- flags.lua parses for all of them. A command that cannot go on raises a refusal, which ends here as exit status 2.
--
-- Invariant: a report file from an earlier run is replaced before anything else can fail, even if the flags are wrong.
local flags = require "commands.flags"
local refusal = require "common.refusal"
local reports = require "reports.choose"
local stdout = require "common.stdout"
local sys = require "sys"

--- What a module of `commands` returns.
---@class host.command
---@field flags table<string, boolean> the groups of flags that it takes
---@field has_script boolean? whether the words after its first operand are a script's own
---@field run fun(options: host.options): integer gives the exit status

local NAMED_COMMANDS = { test = true, devices = true, selftest = true }

local function run(command, options)
  if os.getenv "CTEST_RESOURCE_GROUP_COUNT" then require("commands.ctest").keep_to_allotted_gpus(options) end
  if options.coverage then return require("commands.coverage").around(command.run, options) end
  return command.run(options)
end

local function run_and_report(command, options)
  reports.replace_old(options)
  local problem, status = refusal.catch(run, command, options)
  if problem or status > 128 then reports.explain(options, problem or "interrupted") end
  return problem and refusal.raise("%s", problem) or status
end

local function parse(words, command)
  local problem, options = refusal.catch(flags.parse, words, command)
  if not problem then return options end
  options = flags.salvage(words, command)
  reports.replace_old(options)
  reports.explain(options, problem)
  refusal.raise("%s", problem)
end

-- A Lua script may be named `run`. So may a project's shell script, which is not meant.
local function is_script(path)
  local file <close> = sys.kind_of(path) == "file" and io.open(path, "rb") or nil
  local text = file and sys.decode(path, file:read(1 << 20) or "")
  return text and (#text >= 1 << 20 or load((text:gsub("^#[^\n]*", "")), path, "t") ~= nil)
end

-- The position of the command `run` among the words, if they hold one. Flags may come before it.
local function position_of_run(words)
  local position = flags.first_operand(words)
  return words[position] == "run" and not is_script "run" and position or nil
end

local function dispatch(module, program, words)
  local run_at = module == "commands.script" and position_of_run(words)
  if run_at then
    table.remove(words, run_at)
    module = "commands.run"
  end
  local command = require(module)
  -- It writes no reports, and the word after its --json is a file to read.
  if command.flags.inspect then return command.run(flags.parse(words, command)) end
  local options = parse(words, command)
  options.program = program
  if options.help or options.version then
    stdout.write(options.help and flags.help() or ("gpuharness %s\n"):format(sys.version))
    return 0
  end
  -- Flags may come before a command's name, unless a script has that name.
  local first = command.has_script and options.operands[1]
  if NAMED_COMMANDS[first] and sys.kind_of(first) ~= "file" then
    table.remove(words, #words - #options.operands + 1)
    return dispatch("commands." .. first, program, words)
  end
  return run_and_report(command, options)
end

---@param module string
---@param program string
---@param ... string
---@return integer status
return function(module, program, ...)
  local problem, status = refusal.catch(dispatch, module, program, { ... })
  problem = problem or stdout.problem
  if not problem then return status end
  io.stderr:write("gpuharness: ", sys.printable(problem), "\n")
  return 2
end
