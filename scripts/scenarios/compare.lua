-- The usual job: run a kernel and compare its output with a reference. Any finding would fail the script.
local gpu = require "gpuharness"
local dev = gpu.device()
local twice = dev:load("kernels.cu"):kernel("twice")

local input, out = gpu.random("f32", 1000), dev:alloc("f32", 1000, "out")
dev:launch(twice, { grid = 4, block = 256 }, 1000, dev:put(input), out)
gpu.assert_close(out, gpu.array("f32", 1000, function(i) return 2 * input[i] end))
print(out)
