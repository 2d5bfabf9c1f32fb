-- gpu.breakpoint and gpu.watch, and what becomes of each stop.
--
-- A point's function, or the prompt, runs as a coroutine. One that steps yields, and is resumed at its thread's next
-- stop. While the prompt waits so, the points of other threads that have no function are only counted.

---@type table, gpuharness.native, gpuharness.patterns, gpuharness.pending
local gpu, native, pattern, findings = ...
---@type gpuharness.stops
local stops = select(-1, ...)
local coroutine, debug, error, ipairs, math, pairs, select, setmetatable, table, tonumber, type =
  coroutine, debug, error, ipairs, math, pairs, select, setmetatable, table, tonumber, type

---@class gpuharness.point_state
---@field number integer
---@field label string
---@field where? string
---@field fn? function
---@field optional? boolean
---@field depth integer Of the scope that it ends with.
---@field hits integer
---@field handle table
---@field buffer? gpuharness.buffer Keeps what a watchpoint watches.

--- What the program around the API may set.
---@class gpuharness.debugging
---@field prompt? fun(label: string): fun(stop: table): boolean Its result talks to the user, and says if that has left.
local debugging = {}

---@type gpuharness.point_state[]
local points = {}
---@type table<table, gpuharness.point_state>
local states = setmetatable({}, { __mode = "k" })
local last_number, depth, stops_at_findings = 0, 0, false

--- The coroutines that wait for a step, by thread.
---@type table<string, thread[]>
local waiting = {}
---@type { driver: thread, key: string?, moment: integer? }?
local prompt
---@type integer? The launch in which the user has left the prompt.
local left_launch

---@param point gpuharness.point_state
---@return boolean was_missed
local function remove(point)
  for position, open in ipairs(points) do
    if open == point then
      table.remove(points, position)
      native.set_plan(points, stops_at_findings)
      return point.hits == 0 and not point.optional
    end
  end
  return false
end

---@param point gpuharness.point_state
local function fail_as_missed(point)
  local cause = point.buffer and "" or ": no thread that matches got there, or an optimised build has no code for it"
  local message = ("the %s was never hit%s; `optional = true` allows that"):format(point.label, cause)
  native.keep_not_found(message, point.where)
end

local Point = {}

function Point:close()
  pattern.require(states[self], "argument 1 must be a breakpoint or a watchpoint")
  if remove(states[self]) then fail_as_missed(states[self]) end
end

local METATABLE = {
  __name = "gpuharness.point", __methods = Point, __members = { "close", "hits" },
  __index = function(self, key) return key == "hits" and states[self].hits or Point[key] end,
  __newindex = function() native.raise("invalid_argument", "the fields of a point cannot be set") end,
  -- An error that cut the test short is the reason that it was not hit.
  __close = function(self, raised)
    if remove(states[self]) and raised == nil then fail_as_missed(states[self]) end
  end,
  __tostring = function(self) return ("%s, hit %d times"):format(states[self].label, states[self].hits) end,
}
debug.getregistry()[METATABLE.__name] = METATABLE

---@param point table
---@param options table
---@param fn any
---@return table handle
local function add(point, options, fn)
  pattern.require(fn == nil or type(fn) == "function", "what is to run at a stop must be a function, but is %s",
    pattern.show(fn))
  pattern.require(options.optional == nil or type(options.optional) == "boolean", "optional must be true or false")
  point.kernel = native.kernel_name(options.kernel) or options.kernel
  pattern.require(point.kernel == nil or type(point.kernel) == "string" and point.kernel:find "^[^\0]+$",
    "kernel must be a kernel or its name, but is %s", pattern.show(point.kernel))
  if point.kernel then point.label = ("%s in %s"):format(point.label, point.kernel) end
  for _, key in ipairs { "block", "thread" } do
    point[key] = stops.coordinates(options[key], key)
    if point[key] then point.label = ("%s, %s %s"):format(point.label, key, stops.show_coordinates(point[key])) end
  end
  if not native.can_debug() then native.skip "only the emulator can stop a kernel" end
  last_number = last_number + 1
  point.number, point.fn, point.optional, point.depth, point.hits = last_number, fn, options.optional, depth, 0
  point.where, point.handle = native.script_line(), setmetatable({}, METATABLE)
  states[point.handle], points[#points + 1] = point, point
  native.set_plan(points, stops_at_findings)
  return point.handle
end

function gpu.breakpoint(place, fn, ...)
  pattern.require(select("#", ...) == 0, "breakpoint takes a place and a function")
  local file, line = (type(place) == "string" and place or ""):match "^(.+):(%d+)$"
  place = file and { file = file, line = tonumber(line) } or place
  pattern.require(type(place) == "table", 'breakpoint needs a place, such as { line = 12 } or "scan.cu:12"')
  stops.check_keys(place, { "file", "line", "kernel", "block", "thread", "optional" })
  file, line = place.file, type(place.line) == "number" and math.tointeger(place.line) or place.line
  pattern.require(line ~= nil or place.kernel ~= nil, "a breakpoint needs a line, or a kernel to stop at the start of")
  pattern.require(line == nil or math.type(line) == "integer" and line >= 1 and line < 1 << 31,
    "line must be a whole number from 1, but is %s", pattern.show(line))
  pattern.require(file == nil or type(file) == "string" and file:find "^[^\0]+$",
    "file must be a file's name, but is %s", pattern.show(file))
  local label = not line and "breakpoint" or ("breakpoint at %s%d"):format(file and file .. ":" or "line ", line)
  return add({ file = file, line = line, label = label }, place, fn)
end

function gpu.watch(buffer, offset, fn, options)
  local address = native.element_address(buffer, offset)
  pattern.require(options == nil or type(options) == "table", "the options of watch must be a table")
  stops.check_keys(options or {}, { "kernel", "block", "thread", "optional" })
  local label = ('watchpoint on element %d of "%s"'):format(offset, buffer.name)
  return add({ address = address, type = buffer.type, buffer = buffer, label = label }, options or {}, fn)
end

function native.open_points() depth = depth + 1 end

function native.close_points()
  for _, point in ipairs { table.unpack(points) } do
    local was_missed = point.depth >= depth and remove(point)
    -- Such a watchpoint asserts nothing. It asks who stores there, and that nobody does is an answer.
    if was_missed and point.buffer and not point.fn then
      native.warn(("the %s was never hit"):format(point.label))
    elseif was_missed then
      fail_as_missed(point)
    end
  end
  depth = depth - 1
end

local function key_of(place) return table.concat(place.block, ",") .. "/" .. table.concat(place.thread, ",") end

-- Runs the coroutine until it steps or ends.
local function drive(driver, ...)
  stops.driver = driver
  local went_well, result = coroutine.resume(driver, ...)
  stops.driver = nil
  local is_prompt, has_ended = prompt and prompt.driver == driver, coroutine.status(driver) == "dead"
  local is_step = not has_ended and type(result) == "table" and result.event == stops.event
  if is_prompt and is_step then
    prompt = { driver = driver, key = key_of(result), moment = stops.event.moment }
  elseif is_step then
    waiting[key_of(result)] = waiting[key_of(result)] or {}
    table.insert(waiting[key_of(result)], driver)
  else
    coroutine.close(driver)
    if is_prompt then prompt, left_launch = nil, result and stops.event.launch or nil end
    if not went_well then error(result, 0) end
    if not has_ended then error("the function of a stop may not yield", 0) end
  end
end

---@param event gpuharness.stop_event
---@param label string
local function show_user(event, label)
  if prompt then
    local is_news = prompt.key == key_of(event) and prompt.moment ~= event.moment
    if not is_news and event.reason ~= "finding" then return end
    -- This stop takes the place of the one that it was stepping to.
    if prompt.key == key_of(event) and not waiting[prompt.key] then native.ask("continue", event) end
    return drive(prompt.driver)
  end
  if left_launch == event.launch and event.reason ~= "finding" then return end
  if not debugging.prompt then error("there is no prompt here, so a stop needs a function", 0) end
  prompt = { driver = coroutine.create(debugging.prompt(label)) }
  drive(prompt.driver, stops.new())
end

---@param event gpuharness.stop_event
local function dispatch(event)
  if event.reason == "finding" then
    if stops_at_findings and not findings.is_foreseen(event.finding) then show_user(event, "finding") end
  elseif event.reason == "step" or event.reason == "exit" then
    local key = key_of(event)
    local drivers, is_awaited = waiting[key] or {}, prompt and prompt.key == key
    waiting[key] = nil
    for _, driver in ipairs(drivers) do drive(driver) end
    if prompt and is_awaited then drive(prompt.driver) end
  else
    for _, point in pairs(points) do
      if point.number == event.point then
        point.hits = point.hits + 1
        if point.fn then return drive(coroutine.create(point.fn), stops.new()) end
        return show_user(event, point.label)
      end
    end
  end
end

local ENDS_EVENT = setmetatable({}, { __close = function() stops.event = nil end })

---@param event gpuharness.stop_event
function native.on_stop(event)
  local _ <close> = ENDS_EVENT
  stops.event = event
  dispatch(event)
end

--- Whether a launch stops at a finding or a fault that the script neither allows nor expects. A GPU cannot.
---@param on boolean
function debugging.stop_at_findings(on)
  if not native.can_debug() then return end
  stops_at_findings = on
  native.set_plan(points, on)
end

debugging.set_post_mortem = native.set_post_mortem

function native.debugging() return debugging end
