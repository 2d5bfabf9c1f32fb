-- A step is a top level, a fixture, a test or a line of the REPL. It calls the script's code and gathers every way in
-- which that went wrong.
local failures = require "common.failures"
local frames = require "worker.frames"
local harness = require "harness"
local luaunit = require "worker.luaunit"

---@class host.step: host.outcome
---@field on_failure fun(variables: host.variables)? is called once, where the first error is raised
---@field private was_stopped boolean?
local Step = {}
Step.__index = Step

--- The one whose code is running. A callback or a finalizer can run outside any.
---@type host.step?
Step.current = nil

---@class host.exit
---@field status integer
---@field where string?

local CALLERS_SHOWN, MESSAGE_LIMIT = 10, 64 << 10

---@type host.exit?
local pending_exit

--- The script's os.exit. It ends the script's code, past any pcall, and leaves the verdict to whoever called that.
---@param code boolean|integer|nil
function Step.exit(code)
  local status = code == false and 1 or (code == nil or code == true) and 0 or math.tointeger(code)
  if not status then error("bad argument #1 to 'exit' (integer or boolean expected)", 2) end
  pending_exit = pending_exit or { status = status, where = frames.places()[1] }
  harness.set_unwinding(true)
  error("os.exit was called", 0)
end

local function take_exit()
  local exit = pending_exit
  pending_exit = nil
  harness.set_unwinding(false)
  return exit
end

local function text_of(value)
  local text = type(value) == "string" and value or require("worker.display").show(value)
  if #text <= MESSAGE_LIMIT then return text end
  return text:sub(1, MESSAGE_LIMIT) .. ("\n[%d bytes left out]"):format(#text - MESSAGE_LIMIT)
end

local function add_callers(failure, places)
  failure.where = failure.where or places[1]
  for depth = places[1] == failure.where and 2 or 1, math.min(#places, CALLERS_SHOWN) do
    failure.text = failure.text .. "\n  called from " .. places[depth]
  end
end

-- The failures that an error value stands for: none for a skip, and several for gpu.check.
function Step:interpret(value, places)
  local reports = harness.to_failures(value)
  if reports then return reports end
  if harness.is_stopped() then
    return { failures.new("interrupted", "in Lua code" .. (places[1] and " at " .. places[1] or ""), places[1]) }
  end
  local meaning, message = luaunit.interpret(value)
  if meaning == "skip" or harness.to_skip(value) then
    self.skip = self.skip or harness.to_skip(value) or message
    return {}
  end
  return meaning == "success" and {} or { failures.new(meaning or "lua_error", text_of(message or value), places[1]) }
end

-- Runs where the error was raised, and again for each error of a closing method on the way out.
function Step:note_error(value)
  if pending_exit or self.was_stopped then return end
  self.was_stopped = harness.is_stopped()
  local scene = frames.scene_of(value, self.on_failure ~= nil)
  local places = scene.places
  local list = self:interpret(value, places)
  if list[1] then add_callers(list[1], places) end
  failures.merge(self, { failures = list })
  local on_failure = list[1] and self.on_failure
  if on_failure then
    self.on_failure = nil
    on_failure(scene.variables)
  end
end

--- Calls the script's code, and leaves an os.exit for the caller to judge.
---@param fn function
---@return table? results packed, if it returned
---@return host.exit? exit
function Step:try(fn, ...)
  local noted, outer = {}, Step.current
  Step.current = self
  local results = table.pack(xpcall(fn, function(value)
    self:note_error(value)
    return noted
  end, ...))
  Step.current = outer
  local exit = take_exit()
  if results[1] then return table.pack(table.unpack(results, 2, results.n)), exit end
  -- Lua does not call the handler when memory runs out, and the handler itself can run out of stack.
  if results[2] ~= noted and not exit then self:fail("lua_error", text_of(results[2])) end
  return nil, exit
end

---@param kind string
---@param message string
---@param where string?
function Step:fail(kind, message, where)
  table.insert(self.failures, failures.new(kind, message, where))
end

---@param problem any from `load`
function Step:fail_to_compile(problem)
  self:fail("lua_error", problem, problem:match "^(.-:%d+):")
end

---@param exit host.exit?
function Step:refuse_exit(exit)
  if exit then self:fail("exit", ("os.exit(%d) was called before the end"):format(exit.status), exit.where) end
end

--- Calls the script's code, which may not exit.
---@param fn function
---@return boolean clean whether the step has neither failed nor skipped so far
function Step:call(fn, ...)
  self:refuse_exit(select(2, self:try(fn, ...)))
  return not self.failures[1] and not self.skip
end

-- Whether a failure of the final checks only repeats what has already stopped the script.
function Step:is_echo(failure)
  local last = self.failures[#self.failures]
  if failure.kind == "deadlock" then return last and last.message == failure.message end
  return failure.kind == "interrupted" and self.was_stopped
end

-- Wrong values are often the symptom of a finding, which then says more.
local function may_explain(failure, earlier)
  local kind = earlier and earlier.kind
  return kind == "program_failed" or kind == "mismatch" and (failure.kernel or failure.buffer)
end

---@param list host.failure[]
---@param allowed integer
function Step:add_verdict(list, allowed)
  for _, failure in ipairs(list) do
    local position = #self.failures + (may_explain(failure, self.failures[#self.failures]) and 0 or 1)
    if not self:is_echo(failure) then table.insert(self.failures, position, failure) end
  end
  if allowed > 0 then self.allowed = (self.allowed or 0) + allowed end
  self:refuse_exit(take_exit()) -- from a host callback
end

--- Ends a class's or a file's scope. Its rules must have fired, unless nothing ran that could fire them.
---@param was_used boolean
function Step:close_scope(was_used)
  local list, allowed = harness.close_scope()
  for position = #list, 1, -1 do
    if not was_used and list[position].kind == "not_found" then table.remove(list, position) end
  end
  self:add_verdict(list, allowed)
end

--- What to tell the supervisor.
---@return table
function Step:outcome()
  return {
    failures = self.failures[1] and require("worker.repeats").merge(self.failures) or {}, skip = self.skip,
    allowed = self.allowed, skipped_cases = self.skipped_cases, lost = harness.is_lost() or nil,
  }
end

---@return host.step
function Step.new()
  return setmetatable({ failures = {} }, Step)
end

--- A step that the runtime knows of; `finish` ends it.
---@param seed integer
---@param is_top_level boolean
---@return host.step
function Step.begin(seed, is_top_level)
  math.randomseed(seed)
  harness.begin_test(seed, is_top_level)
  return Step.new()
end

--- Makes the final checks.
function Step:finish()
  self:add_verdict(harness.end_test())
end

return Step
