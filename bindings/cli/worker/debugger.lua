-- --debug: pauses a step at its first failure, in a REPL that sees the failing frames' variables. A kernel's
-- finding or fault comes earlier than that, and stops it at the instruction (stops.lua).
local frames = require "worker.frames"
local harness = require "harness"
local link = require "worker.link"
local repl = require "worker.repl"
local stops = require "worker.stops"

---@class host.debugger
---@field step host.step
---@field name string?
---@field variables host.variables those that the watched function had as it returned
---@field has_paused boolean?
local Debugger = {}
Debugger.__index = Debugger

function Debugger:pause(variables)
  local debugging = harness.debugging()
  debugging.stop_at_findings(false)
  if self.has_paused then return end
  local was_stopped = harness.is_stopped()
  self.has_paused = true
  debug.sethook()
  self.step:add_verdict(harness.collect_findings()) -- or the REPL's first line would be charged with them
  local paused = self.step:outcome()
  paused.debug = { name = self.name, variables = variables.names }
  link.send(paused)
  debugging.set_post_mortem(true)
  repl.serve(variables.values)
  debugging.set_post_mortem(false)
  harness.set_stopped(was_stopped)
end

--- Findings fail a test after it has returned, so its variables are kept until then.
---@param fn function
---@return table closable
function Debugger:watch(fn)
  return frames.watch_return(fn, function(variables) self.variables = variables end)
end

--- Pauses if the step's final checks gave its first failure.
---@param seed integer
function Debugger:finish(seed)
  harness.debugging().stop_at_findings(false)
  if self.has_paused or not self.step.failures[1] then return end
  harness.begin_test(seed, false)
  self:pause(self.variables)
  harness.end_test()
end

---@param step host.step
---@param name string?
---@return host.debugger
function Debugger.attach(step, name)
  local self = setmetatable({ step = step, name = name, variables = { names = {}, values = {} } }, Debugger)
  step.on_failure = function(variables) self:pause(variables) end
  stops.on_finding = function(has_left) self.has_paused = self.has_paused or has_left end
  harness.debugging().stop_at_findings(true)
  return self
end

return Debugger
