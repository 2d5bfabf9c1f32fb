-- A redzone cannot see a read. Unmapped memory right behind the buffer can, on a GPU too.
local gpu = require "gpuharness"
local dev = gpu.device()
local twice = dev:load("kernels.cu"):kernel("twice")

local input = dev:allocator { guard = "pages" }:put(gpu.random("f32", 64), "input")
print(gpu.expect("illegal_address", function()
  dev:launch(twice, { grid = 1, block = 128 }, 65, input, dev:alloc("f32", 65))
end))
