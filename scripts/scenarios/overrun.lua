local gpu = require "gpuharness"
local dev = gpu.device()
local saxpy = dev:load("saxpy.cu"):kernel("saxpy")
local x = dev:put(gpu.random("f32", 1000), "x")
local y = dev:put(gpu.random("f32", 1000), "y")

print(gpu.expect("oob_write", function()
  dev:launch(saxpy, { grid = 4, block = 256 }, 1000, 2.0, x, y)
end))
