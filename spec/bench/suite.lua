-- For gpu_suite_bench.sh: a whole test, from its first allocation to the final check.
local gpu = require "gpuharness"
local dev = gpu.device()

local allocator, churn = dev:allocator { guard = os.getenv "GUARD" }, dev:load("kernels/timing.cu"):kernel "churn"
local data, turns = gpu.random("f32", 256 * 256), tonumber(os.getenv "TURNS" or "")

function test_churn()
  local input <close> = allocator:put(data)
  local output <close> = allocator:alloc("f32", #data)
  dev:launch(churn, { grid = 256, block = 256 }, turns, input, output)
  assert(#output:get() == #data)
end
