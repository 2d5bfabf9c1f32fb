-- Allocation while a long kernel runs on another stream. A wait for the whole device would take as long as that kernel.
local gpu, bench, timeline = require "gpuharness", require "bench", require "timeline"
local dev = gpu.device()

local side, data = dev:stream(), gpu.random("f32", 1 << 16)

local function allocate_and_release()
  for _ = 1, 20 do
    local buffer = dev:alloc("f32", #data)
    side:copy(buffer, data):copy(gpu.array("f32", #data), buffer):free(buffer):sync()
    collectgarbage()
  end
end

local function time_on_the_side()
  local start = side:record()
  allocate_and_release()
  local finish = side:record()
  finish:sync()
  return finish:since(start) / 1e3
end

local churn, turns = timeline.churner "none", timeline.turns_for(1)
allocate_and_release()
local allocating
local kernel = timeline.best(1, function()
  churn(turns, 1) -- one block, so that the fills find room on the device
  allocating = time_on_the_side()
end)
bench.row("20 allocations beside a long kernel / that kernel", allocating, kernel, "<= 0.1")

-- Memory that has been through the pool is guarded like fresh memory.
gpu.expect("oob_write", function() side:poke(dev:alloc("f32", #data), data.bytes, "\0") end)
