-- The job of `gpuharness run`: one program, as a test of its own, under whatever the --with script leaves open.
local Step = require "worker.step"
local environment = require "worker.environment"
local harness = require "harness"
local link = require "worker.link"

local program = {}

local FAILED, CANNOT_RUN = 1, 2
local STOPS_THE_RUN = { unsupported = true, compile_error = true, bad_format = true }
-- Those that ask for a check, and that a program is unlikely to have itself.
local OWN_FLAGS = { ["--leaks"] = true, ["--sweep"] = true, ["--strict"] = true, ["--transfer-guard"] = true }

---@class host.program_run
---@field has_started boolean?
---@field status integer? the program's own, if nothing else is wrong with its last run

---@param job host.file_job
---@param run host.program_run
local function start(job, run)
  local gpu, steering = _G.require "gpuharness", job.steering or {}
  local command = { job.path, table.unpack(job.arguments) }
  local function once()
    run.has_started, run.status = true, nil
    harness.restart_timeout()
    harness.run_program(command, true, function(status) run.status = status end)
  end
  local checked = steering.leaks and function() gpu.no_leaks(once) end or once
  if steering.sweep then gpu.sweep_faults(steering.sweep, checked) else checked() end
end

-- What the script holds with <close> must last for the program.
local function start_after(script, step, start_program)
  local has_started = false
  local function start_once()
    if has_started then return end
    has_started = true
    start_program()
  end
  environment.define_usual_names(_G)
  -- On a stack of its own, so that no line of the script is taken for the place of the program's failure.
  local chunk, problem = environment.load(script, coroutine.wrap(function() step:call(start_once) end))
  if not chunk then return step:fail_to_compile(problem) end
  if step:call(chunk) then step:call(start_once) end
end

-- A finding outranks what could not be checked, unless that may be its cause.
local function is_certain_bug(failure)
  local is_finding = failure.count and not STOPS_THE_RUN[failure.kind] and failure.kind ~= "not_found"
  return is_finding and not failure.message:find "may only follow"
end

---@param failures host.failure[]
---@param run host.program_run
---@return integer
local function exit_status(failures, run)
  if not failures[1] then return 0 end
  local only_own = #failures == 1 and failures[1].kind == "program_failed"
  if only_own and run.status then return run.status end
  for _, failure in ipairs(failures) do
    if is_certain_bug(failure) then return FAILED end
  end
  for _, failure in ipairs(failures) do
    local is_missing = failure.kind == "not_found" and failure.message:find "^cannot run "
    if is_missing or STOPS_THE_RUN[failure.kind] then return CANNOT_RUN end
  end
  return run.has_started and FAILED or CANNOT_RUN
end

---@param job host.file_job
local function warn_of_misplaced_flags(job)
  for _, word in ipairs(job.arguments) do
    if OWN_FLAGS[word:match "^[^=]*"] then
      harness.warn(("warning: %s went to the program; flags for gpuharness go before the program's name"):format(word))
    end
  end
end

---@param job host.file_job
function program.run(job)
  environment.prepare(job)
  warn_of_misplaced_flags(job)
  harness.open_scope()
  local step, run = Step.begin(job.seed, true), {}
  if job.debug then harness.debugging().stop_at_findings(true) end
  local script = job.steering and job.steering.script
  if script then start_after(script, step, function() start(job, run) end) else step:call(start, job, run) end
  step:finish()
  step:close_scope(run.status ~= nil)
  local outcome = step:outcome()
  outcome.role, outcome.exit_status = "script", exit_status(outcome.failures, run)
  link.send(outcome)
end

return program
