-- A REPL session: one worker after another, until the input ends.
local Worker = require "supervisor.worker"
local format = require "reports.format"
local loop = require "supervisor.loop"
local prompt = require "supervisor.prompt"
local refusal = require "common.refusal"
local seeds = require "common.seeds"
local stdout = require "common.stdout"

local session = {}

local function start_worker(options, trace, script)
  local worker = Worker.start(options, {
    backend = options.device.backend, ordinal = options.device.ordinal, has_input = true,
    notify = function(event, text) if event == "trace" then trace.trace(text) end end,
  })
  local seed = seeds.of(options, script or { path = "-", source = "" }, seeds.TOP_LEVEL)
  worker:send { job = "repl", transfer_guard = options.transfer_guard, seed = seed }
  return worker
end

-- Makes the final checks, and says whether they passed.
local function close(worker)
  local outcome = prompt.run(worker, { leave = true })
  if worker.exit_reason or outcome.stopped then return false end
  local ending = worker:await(math.huge)
  ending.failures[#ending.failures + 1] = worker:shut_down()
  prompt.show(ending)
  return #outcome.failures + #ending.failures == 0
end

local function greet(options, worker)
  local banner = format.banner(worker.device, options)
  if not prompt.is_interactive then return io.stderr:write(banner, "\n") end
  stdout.line(banner)
  stdout.line "gpu, dev and lu are defined. Tab completes, help(x) explains, Ctrl-D leaves."
end

-- Gives whether all went well, and whether the session is over.
local function use_worker(options, trace, script, is_first)
  local worker <close> = start_worker(options, trace, script)
  if is_first then greet(options, worker) end
  if trace then trace.opened { device = worker.device, options = options } end
  local clean = not script or #prompt.run(worker, { script = script }).failures == 0
  local typed_well, exit = prompt.converse(worker, "> ", function() return worker.exit_reason or worker.lost end)
  -- A slip of the finger is no failure, but a session on a pipe is a test.
  clean = clean and (typed_well or prompt.is_interactive)
  if not exit then
    stdout.line(("%s, so a new worker takes over: all variables are gone"):format(
      worker.lost and "the device is lost" or "the worker has ended"))
    return clean, false
  end
  return not worker.exit_reason and not loop.signals[1] and close(worker) and clean and exit == 0, true
end

---@param options host.options
---@param script host.source? to run first
---@return integer status
function session.run(options, script)
  if options.junit or options.json then refusal.raise "the REPL writes no report" end
  local trace = options.trace and require("reports.trace").new(options.trace)
  local clean, is_over = use_worker(options, trace, script, true)
  while not is_over do
    local went_well
    went_well, is_over = use_worker(options, trace, nil, false)
    clean = clean and went_well
  end
  if trace then trace.finish() end
  return loop.signals[1] and 128 + loop.signals[1] or clean and 0 or 1
end

return session
