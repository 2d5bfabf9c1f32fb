-- The worker's half of the REPL: runs the chunks that the supervisor has read.
local Step = require "worker.step"
local display = require "worker.display"
local environment = require "worker.environment"
local frames = require "worker.frames"
local harness = require "harness"
local link = require "worker.link"

local repl = {}

-- Each chunk is a scope of its own, so a leading `local`, as pasted from a script, would be forgotten at once.
local function without_local(code)
  local rest = code:match "^%s*local%s+(.*)"
  if not rest or rest:find "^function%s" then return rest or code end
  local names, values = rest:match "^([%w_%s,<>]+)=(.*)"
  return names and names:gsub("<%s*%l+%s*>", "") .. "=" .. values or code
end

local function ends_too_soon(problem)
  return problem and problem:find "<eof>$"
end

-- Tries the code as an expression first. Blank lines in front give messages the session's line numbers.
local function compile(command, scope)
  local margin = ("\n"):rep(command.line - 1)
  local chunk, problem = load(margin .. "return " .. command.code, "=stdin", "t", scope)
  if chunk then return chunk end
  local is_open_expression = ends_too_soon(problem)
  chunk, problem = load(margin .. without_local(command.code), "=stdin", "t", scope)
  return chunk, problem, not chunk and (is_open_expression or ends_too_soon(problem)) and not command.is_last
end

local function print_values(results, wants_rows)
  local texts = {}
  for position = 1, results.n do texts[position] = display.show(results[position], wants_rows) end
  if texts[1] then io.stdout:write(table.concat(texts, "\t"), "\n") end
end

-- Nothing stops a GPU's kernel. Once the user has given up waiting for one, lines do not wait until it has ended.
local is_device_behind = false

local function collect_findings(step)
  local was_behind = is_device_behind
  if was_behind then harness.set_stopped(true) end
  local found, allowed = harness.collect_findings()
  is_device_behind = false
  for position = #found, 1, -1 do
    if found[position].kind == "interrupted" and harness.devices()[1].backend == "cuda" then
      is_device_behind = true
      if was_behind then table.remove(found, position) end
    end
  end
  if was_behind and is_device_behind then harness.warn "the device is still busy, so findings may come later" end
  step:add_verdict(found, allowed)
end

local function conclude(step, exit, is_at_stop)
  if not is_at_stop then collect_findings(step) end
  local outcome = step:outcome()
  outcome.exit = exit and exit.status
  return outcome
end

local function evaluate(command, scope, is_at_stop)
  local step, chunk, problem, is_incomplete = Step.new(), compile(command, scope)
  if is_incomplete then return { failures = {}, is_incomplete = true } end
  if not chunk then step:fail_to_compile(problem) end
  local results, exit = step:try(chunk or function() end)
  if results then step:call(print_values, results, command.is_interactive or is_at_stop) end
  return conclude(step, exit, is_at_stop)
end

-- Runs the script of -i, and keeps its top level's locals for the prompt.
local function run_script(script, scope)
  local function keep(variables)
    for name, value in pairs(variables.values) do rawset(scope, name, value) end
  end
  local step, chunk, problem = Step.new(), environment.load(script)
  if not chunk then
    step:fail_to_compile(problem)
    return conclude(step)
  end
  step.on_failure = keep
  local _ <close> = frames.watch_return(chunk, keep)
  local _, exit = step:try(chunk, table.unpack(script.arguments or {}))
  if exit and exit.status ~= 0 then step:refuse_exit(exit) end
  return conclude(step)
end

--- Carries out one of the supervisor's commands.
---@param command table
---@param scope table
---@param is_at_stop boolean? whether a kernel is stopped, so that the device cannot be waited for
---@return table reply
function repl.answer(command, scope, is_at_stop)
  if command.complete then
    return { failures = {}, names = require("worker.completion").names(command.complete, scope) }
  end
  return command.script and run_script(command.script, scope) or evaluate(command, scope, is_at_stop)
end

--- Serves the supervisor until it says to leave.
---@param variables table? what to see in front of the globals
function repl.serve(variables)
  local scope = variables and setmetatable(variables, { __index = _G }) or _G
  environment.define_usual_names(scope)
  while true do
    local command = link.receive()
    if command.leave then return end
    link.send(repl.answer(command, scope))
  end
end

--- The job: a session is one test.
---@param job table
function repl.run(job)
  io.stdin:setvbuf "no" -- the supervisor reads the same input
  environment.prepare(job)
  local step = Step.begin(job.seed, false)
  repl.serve()
  step:finish()
  link.send(step:outcome())
end

return repl
