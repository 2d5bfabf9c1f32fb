-- For program_bench.sh: `calls.lua CALL ROUNDS`, as kernels/program.cu.
local gpu = require "gpuharness"
local dev = gpu.device()
local number = dev:load("kernels/program.cu"):kernel "number"
local host, x, shape = gpu.random("f32", 32), dev:alloc("f32", 32), { grid = 1, block = 32 }

local call = ({
  launch = function() dev:launch(number, shape, x) end,
  copy = function()
    dev.default_stream:copy(x, host)
    dev.default_stream:sync()
  end,
  alloc = function() dev:alloc("f32", 32):free() end,
})[arg[1]]
for _ = 1, tonumber(arg[2]) do call() end
