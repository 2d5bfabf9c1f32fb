-- The supervisor's event loop. Each task is a coroutine that waits for descriptors, a deadline or a signal.
local process = require "process"
local sys = require "sys"

local loop = {}

--- The signals that ask the program to stop, oldest first. Only the REPL takes them back.
---@type integer[]
loop.signals = {}

assert(process.catch_signals())

local function poll(descriptors, deadline)
  local ready, signal = process.poll(descriptors, deadline - sys.now())
  loop.signals[#loop.signals + 1] = signal
  return ready, signal
end

--- Returns when a descriptor can be read, the deadline has passed or a signal has come. Other tasks run meanwhile,
--- unless the caller cannot yield.
---@param descriptors integer[]
---@param deadline number
function loop.wait(descriptors, deadline)
  if coroutine.isyieldable() then coroutine.yield(descriptors, deadline) else poll(descriptors, deadline) end
end

--- Returns when another task has done something.
function loop.wait_for_others()
  coroutine.yield()
end

local function resume(task)
  local ok, descriptors, deadline = coroutine.resume(task.thread)
  if not ok then error(debug.traceback(task.thread, tostring(descriptors)), 0) end
  task.descriptors, task.deadline = descriptors, deadline
end

local function is_due(task, ready, now)
  for _, descriptor in ipairs(task.descriptors) do
    if ready[descriptor] then return true end
  end
  return now >= task.deadline
end

local function resume_the_due(tasks)
  local descriptors, deadline, is_awaited = {}, math.huge, false
  for _, task in ipairs(tasks) do
    if task.descriptors then
      table.move(task.descriptors, 1, #task.descriptors, #descriptors + 1, descriptors)
      deadline, is_awaited = math.min(deadline, task.deadline), true
    end
  end
  if not is_awaited then return end
  local ready, signal = poll(descriptors, deadline)
  local now = sys.now()
  for _, task in ipairs(tasks) do
    if task.descriptors and (signal or is_due(task, ready, now)) then resume(task) end
  end
end

--- Runs `count` tasks until all have returned. Each is given its number.
---@param count integer
---@param body fun(number: integer)
function loop.run(count, body)
  local tasks = {}
  for number = 1, count do tasks[number] = { thread = coroutine.create(function() body(number) end) } end
  repeat
    resume_the_due(tasks)
    local living = 0
    for _, task in ipairs(tasks) do
      if not task.descriptors and coroutine.status(task.thread) ~= "dead" then resume(task) end
      if coroutine.status(task.thread) ~= "dead" then living = living + 1 end
    end
  until living == 0
end

return loop
