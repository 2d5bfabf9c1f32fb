-- Timing by a stream's events, for the benchmarks that need a GPU.
local gpu = require "gpuharness"
local dev = gpu.device()

local timeline = { stream = dev.default_stream, kernels = dev:load "kernels/timing.cu" }

---The least time, in seconds, from before the first to after the last operation that one call of `work` queues.
---@param rounds integer
---@param work fun()
---@return number
function timeline.best(rounds, work)
  local best = math.huge
  for _ = 1, rounds do
    local start = timeline.stream:record()
    work()
    local finish = timeline.stream:record()
    finish:sync()
    best = math.min(best, finish:since(start) / 1e3)
  end
  return best
end

---A function that queues a kernel of `turns` turns, over buffers with the given guard.
---@param guard string
---@return fun(turns: integer, blocks?: integer)
function timeline.churner(guard)
  local allocator, churn = dev:allocator { guard = guard }, timeline.kernels:kernel "churn"
  local input, output = allocator:put(gpu.random("f32", 256 * 256)), allocator:alloc("f32", 256 * 256)
  return function(turns, blocks)
    timeline.stream:launch(churn, { grid = blocks or 256, block = 256 }, turns, input, output)
  end
end

---How many turns make that kernel take about `seconds`.
---@param seconds number
---@return integer
function timeline.turns_for(seconds)
  local churn, turns = timeline.churner "none", 1
  while true do
    local taken = timeline.best(2, function() churn(turns) end)
    if taken > seconds / 4 or turns >= 1 << 24 then return math.ceil(turns * math.min(seconds / taken, 4)) end
    turns = turns * 2
  end
end

return timeline
