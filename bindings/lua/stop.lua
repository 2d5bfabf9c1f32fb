-- A stop: one thread of a kernel that stands still, seen from one of its calls.

---@type table, gpuharness.native, gpuharness.patterns
local _, native, pattern = ...
local coroutine, debug, ipairs, math, pairs, setmetatable, table, type =
  coroutine, debug, ipairs, math, pairs, setmetatable, table, type

--- What the runtime says as it stops.
---@class gpuharness.stop_event
---@field reason "breakpoint"|"watchpoint"|"step"|"finding"|"exit"
---@field launch integer
---@field moment integer
---@field point integer
---@field kernel string
---@field where? string
---@field block integer[]
---@field thread integer[]
---@field finding? gpuharness.report
---@field old? number
---@field new? number

---@class gpuharness.stops
---@field event? gpuharness.stop_event The one in hand.
---@field driver? thread The coroutine that has it, and may yield to step.
local stops = {}

local Stop = {}

--- What each stop stands for. Its own fields are the script's to change.
---@type table<table, { event: gpuharness.stop_event, block: integer[], thread: integer[], level: integer }>
local views = setmetatable({}, { __mode = "k" })

--- A number stands for x, and missing axes are 0.
---@param value any
---@param what string
---@return integer[]?
function stops.coordinates(value, what)
  if value == nil then return nil end
  local given, triple = type(value) == "table" and value or { value }, { 0, 0, 0 }
  local is_valid = given[1] ~= nil
  for axis, number in pairs(given) do
    local whole = type(number) == "number" and math.tointeger(number) or -1
    is_valid = is_valid and triple[axis] ~= nil and whole >= 0 and whole < 1 << 32
    if is_valid then triple[axis] = whole end
  end
  pattern.require(is_valid, "%s must be a coordinate from 0, or up to three as in { 5, 0, 0 }, but is %s", what,
    pattern.show(value))
  return triple
end

---@param triple integer[]
---@return string
function stops.show_coordinates(triple) return "(" .. table.concat(triple, ",") .. ")" end

---@param given table
---@param keys string[]
function stops.check_keys(given, keys)
  local is_known = {}
  for _, key in ipairs(keys) do is_known[key] = true end
  for key in pairs(given) do
    pattern.require(is_known[key], "an option must be one of %s, but is %s", table.concat(keys, ", "),
      pattern.show(key))
  end
end

local function view_of(stop)
  local view = views[stop]
  pattern.require(view, "argument 1 must be a stop; call its methods with a colon")
  pattern.require(view.event == stops.event and view.event.reason ~= "exit", "the kernel has moved on from this stop")
  return view
end

local function aim(stop, event, block, thread, level)
  local view = { event = event, block = block, thread = thread, level = level }
  local call = native.ask("backtrace", view)[level + 1]
  views[stop] = view
  stop.reason, stop.kernel, stop.where, stop.finding = event.reason, event.kernel, event.where, event.finding
  stop.old, stop.new = event.old, event.new
  stop.block, stop.thread = { table.unpack(block) }, { table.unpack(thread) }
  stop.file, stop.line, stop.name, stop.instruction = call.file, call.line, call.name, call.instruction
  return stop
end

---@param stop table
---@return string
local function describe_place(stop)
  return ("%s:%d%s"):format(native.path_for_display(stop.file), stop.line, stop.name and " in " .. stop.name or "")
end

local METATABLE = {
  __name = "gpuharness.stop", __index = Stop, __methods = Stop,
  __tostring = function(stop)
    local view = views[stop]
    local is_current = view.event == stops.event and view.event.reason ~= "exit"
    local source = is_current and stop:source()
    return ("%s, block %s, thread %s%s"):format(describe_place(stop), stops.show_coordinates(view.block),
      stops.show_coordinates(view.thread), source and ("\n%5d | %s"):format(stop.line, source) or "")
  end,
}
debug.getregistry()[METATABLE.__name] = METATABLE

---@return table stop For the event in hand.
function stops.new()
  local event = stops.event --[[@as gpuharness.stop_event]]
  return aim(setmetatable({}, METATABLE), event, event.block, event.thread, 0)
end

function Stop:get(name, as) return native.ask("value", view_of(self), name, as) end

function Stop:set(name, value, as)
  if type(value) == "boolean" then value = value and 1 or 0 end
  native.ask("assign", view_of(self), name, as, value)
end

function Stop:locals() return native.ask("locals", view_of(self)) end

function Stop:registers() return native.ask("registers", view_of(self)) end

function Stop:arguments() return native.ask("arguments", view_of(self)) end

function Stop:read(address, as, count) return native.ask("memory", view_of(self), count or 1, as, address) end

function Stop:shared(name, as) return native.ask("shared", view_of(self), name, as) end

function Stop:source(line) return native.ask("source", view_of(self), self.file, nil, line or self.line) end

local BACKTRACE = {
  __tostring = function(calls)
    local lines = {}
    for level, call in ipairs(calls) do lines[level] = ("%d  %s"):format(level, describe_place(call)) end
    return table.concat(lines, "\n")
  end,
}

function Stop:backtrace()
  local calls = native.ask("backtrace", view_of(self))
  for _, call in ipairs(calls) do call.instruction = nil end
  return setmetatable(calls, BACKTRACE)
end

function Stop:focus(wanted)
  local view = view_of(self)
  pattern.require(type(wanted) == "table", "focus needs a table, as in focus { thread = 5 }")
  stops.check_keys(wanted, { "block", "thread", "call" })
  local block, thread = stops.coordinates(wanted.block, "block"), stops.coordinates(wanted.thread, "thread")
  local call = wanted.call or 1
  pattern.require(math.type(call) == "integer" and call >= 1 and call < 1 << 31,
    "call must be a position in the backtrace, from 1, but is %s", pattern.show(call))
  return aim(setmetatable({}, METATABLE), view.event, block or view.block, thread or view.thread, call - 1)
end

-- The kernel can go on only once the call that stopped it has returned, so the script's function waits as a coroutine.
for _, kind in ipairs { "step", "next_line", "finish" } do
  Stop[kind] = function(self)
    local view = view_of(self)
    pattern.require(coroutine.running() == stops.driver and coroutine.isyieldable(),
      "%s must be called by the function of the stop itself, and not from a coroutine or a sort", kind)
    native.ask(kind, view)
    coroutine.yield(view)
    local event = stops.event --[[@as gpuharness.stop_event]]
    return event.reason ~= "exit" and aim(self, event, event.block, event.thread, 0) or nil
  end
end

return stops
