-- A worker process, as its supervisor sees it. Every request ends in an outcome, whatever becomes of the process.
local Capture = require "supervisor.capture"
local failures = require "common.failures"
local loop = require "supervisor.loop"
local message = require "message"
local process = require "process"
local refusal = require "common.refusal"
local sys = require "sys"

---@class host.worker_setup
---@field backend string
---@field ordinal integer?
---@field has_input boolean? whether standard input is the worker's
---@field notify fun(event: string, text: string)? is told of each warning, status, trace event,
--- piece of unassembled code and stop of a kernel

---@class host.worker
---@field pid integer
---@field devices host.device[]
---@field device host.device the chosen one
---@field capture host.capture
---@field lost boolean? whether its device is lost
---@field exit_reason string? how the process ended
---@field private setup host.worker_setup
---@field private own_group boolean
---@field private channel integer
---@field private pipe integer?
---@field private unread string
---@field private at integer the next byte of `unread`
---@field private compilations integer
---@field private compiling_since number
---@field private limit number seconds, for the request under way
---@field private deadline number
---@field private last_words string?
---@field private exited_well boolean?
local Worker = {}
Worker.__index = Worker

-- Seconds. A driver can be slow to start and to close, which is no test's fault.
local START_LIMIT, EXIT_LIMIT = 300, 60
local GATHERING = 0.001

-- A worker that must stop is asked to, then told to give up, then killed. Each has some seconds to take effect.
local ESCALATION = { { "stop", 1 }, { "give_up", 0.5 }, { "kill", math.huge } }

function Worker:read_output()
  for _ = 1, 32 do -- enough to empty the pipe; a child that keeps writing cannot hold us
    local bytes = self.pipe and process.read(self.pipe)
    if self.pipe and not bytes then self.pipe = process.close(self.pipe) end
    if not bytes or bytes == "" then return end
    self.capture:feed(bytes)
  end
end

function Worker:reap()
  process.signal(self.pid, "kill")
  self.exit_reason, self.exited_well = process.reap(self.pid)
  self:read_output()
  process.close(self.channel)
  if self.pipe then process.close(self.pipe) end
end

--- Ends the process, and all that it started, at once.
function Worker:kill()
  if self.exit_reason then return end
  if self.own_group then process.signal(-self.pid, "kill") end
  self:reap()
end

Worker.__close = Worker.kill

function Worker:take_note(kind, text)
  if kind == "compiling" then
    if self.compilations == 0 then self.compiling_since = sys.now() end
    self.compilations = self.compilations + 1
  elseif kind == "compiled" then
    self.compilations = self.compilations - 1
    if self.compilations == 0 then self.deadline = self.deadline + sys.now() - self.compiling_since end
  elseif kind == "restart_timeout" then
    self.deadline = sys.now() + self.limit
  elseif kind == "shown_warning" then
    self.capture:add_warning(text)
  elseif kind == "last_words" then
    self.last_words = text
  else
    if kind == "warning" then text = self.capture:add_warning(text) end
    if text and self.setup.notify then self.setup.notify(kind, text) end
  end
end

-- The next reply among the frames that have arrived whole.
function Worker:take_reply()
  while true do
    local whole, kind, payload, after = pcall(string.unpack, "=s1s4", self.unread, self.at)
    if not whole then return nil end
    self.at = after
    if kind == "message" then return message.decode(payload) end
    if kind == "idle" then return { failures = {} } end
    self:take_note(kind, payload)
  end
end

-- Waits for something to happen. False once the worker has closed the channel, which it does only by ending.
function Worker:listen(deadline)
  loop.wait({ self.channel, self.pipe }, deadline)
  local bytes = process.read(self.channel)
  self:read_output()
  if bytes then self.unread, self.at = self.unread:sub(self.at) .. bytes, 1 end
  return bytes ~= nil
end

-- Decides whether the worker must stop, and sends the next signal if it is time. Gives the time to look again.
function Worker:press(stop, on_slow)
  local now, deadline = sys.now(), self.compilations > 0 and math.huge or self.deadline
  stop.kind = stop.kind or loop.signals[1] and "interrupted" or now >= deadline and "timeout"
  if not stop.kind then return deadline end
  local is_patient = on_slow and #loop.signals == 1 and loop.signals[1] == process.SIGINT
  if stop.stage == 1 and is_patient and now >= stop.due then
    on_slow()
    stop.due = math.huge
  elseif now >= stop.due or stop.stage == 1 and on_slow and not is_patient then
    stop.stage = stop.stage + 1
    local signal, grace = table.unpack(ESCALATION[stop.stage])
    process.signal(self.pid, signal)
    stop.due = now + grace
  end
  return stop.due
end

-- Puts the reason for stopping in front of the worker's own account of where it was.
local function explain_stop(outcome, kind, limit, where)
  local headline = kind == "timeout" and ("still running after %g s"):format(limit) or "stopped by a signal"
  for _, failure in ipairs(outcome.failures) do
    if failure.kind == "interrupted" then
      failure.kind, failure.message = kind, headline .. "\n" .. failure.message
      failure.text = ("%s: %s\n  %s"):format(kind, headline, failure.text:gsub("^interrupted: ", ""))
      return
    end
  end
  table.insert(outcome.failures, failures.new(kind, headline, where))
end

--- Lets a worker that is running a batch get ahead. Waking the supervisor takes longer than a small test does.
function Worker:let_replies_gather()
  if self.at > #self.unread then loop.wait({}, sys.now() + GATHERING) end
end

-- Nil if the worker has ended instead.
function Worker:next_reply(limit, stop, on_slow)
  self.limit, self.deadline = limit, sys.now() + limit
  local reply = self:take_reply()
  while not reply and self:listen(self:press(stop, on_slow)) do reply = self:take_reply() end
  if not reply then self:kill() end
  self.capture:pass_boundary()
  return reply
end

--- Waits for the worker's next reply, after the prompt at any stop of a kernel on the way.
--- If the worker had to be stopped, the outcome has `stopped` and says why.
---@param limit number seconds, compiling not counted
---@param on_slow fun()? if given, a first Ctrl-C only asks the worker to stop, and this is called if it does not
---@return table outcome
function Worker:await(limit, on_slow)
  local stop = { stage = 0, due = 0 }
  local reply = self:next_reply(limit, stop, on_slow)
  while reply and reply.at_stop do
    if self.setup.notify then self.setup.notify("stopped", reply.at_stop.is_finding and "finding" or "point") end
    require("supervisor.prompt").at_stop(self, reply.at_stop.text, stop.kind)
    if self.exit_reason then return { failures = { failures.new("interrupted", "the worker ended at a stop") } } end
    reply = self:next_reply(limit, stop, on_slow)
  end
  local outcome = reply or { failures = {} }
  self.lost = self.lost or outcome.lost
  if stop.kind then
    outcome.stopped = true
    if not (reply and on_slow) then explain_stop(outcome, stop.kind, limit, self.last_words) end
  elseif not reply then
    outcome.failures[1] = failures.new("crash", "the worker " .. self.exit_reason, self.last_words)
  end
  return outcome
end

---@param command table
function Worker:send(command)
  process.send(self.channel, message.encode(command))
end

--- Lets an idle worker close the device and exit.
---@return host.failure? failure if it did not exit well
function Worker:shut_down()
  if self.exit_reason then return nil end
  process.hang_up(self.channel)
  local deadline = sys.now() + EXIT_LIMIT
  while sys.now() < deadline and not loop.signals[1] and self:listen(deadline) do self:take_reply() end
  self:reap()
  self.capture:pass_boundary()
  if self.exited_well or loop.signals[1] then return nil end
  return failures.new("crash", ("the worker %s while closing the device"):format(self.exit_reason))
end

function Worker:open_device(options)
  local ordinal = self.setup.ordinal or 0
  self:send {
    job = "open", backend = self.setup.backend, ordinal = ordinal, has_input = self.setup.has_input,
    checks = options.checks, arch = options.arch, traced = options.trace ~= nil, boundary = self.capture.boundary,
    rewrites_bounds = options.given["--checks"] ~= nil and options.checks.bounds, jitter = options.jitter,
    strict = options.strict, arch_suffix = options.arch_suffix,
    capture = options.capture, capture_kernel = options.capture_kernel, counts = options.counts,
    threads = options.threads or options.jobs > 1 and math.max(1, sys.cores() // options.jobs) or 0,
  }
  local opened = self:await(START_LIMIT)
  if opened.devices and not opened.stopped then failures.merge(opened, self:await(START_LIMIT)) end
  local problem = opened.problem or opened.failures[1] and "cannot open the device: " .. opened.failures[1].message
  if problem then
    self:kill()
    refusal.raise("%s", problem)
  end
  self.devices, self.device = opened.devices, opened.devices[ordinal + 1]
end

--- Starts a worker and opens its device, or raises a refusal.
---@param options host.options
---@param setup host.worker_setup
---@return host.worker
function Worker.start(options, setup)
  -- A process group lets us end a script's children with it, but only our own group may read the terminal.
  local own_group = not (setup.has_input and sys.is_terminal(io.stdin))
  local pid, channel, pipe = process.spawn(own_group)
  if not pid then refusal.raise("cannot start a worker: %s", channel) end
  local self = setmetatable({
    pid = pid, channel = channel, pipe = pipe, own_group = own_group, setup = setup,
    unread = "", at = 1, compilations = 0, capture = Capture.new(),
  }, Worker)
  self:open_device(options)
  return self
end

return Worker
