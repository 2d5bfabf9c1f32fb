-- Try the sizes at which kernels usually go wrong, and learn the first that does.
local gpu = require "gpuharness"
local dev = gpu.device()
local clear = dev:load("kernels.cu"):kernel("clear_in_fours")

local function try(case) dev:launch(clear, { grid = 1, block = 64 }, case.n, dev:alloc("f32", case.n, "out")) end

gpu.sweep({ n = gpu.edge_sizes(256, { multiple = 4 }) }, try)
print(gpu.expect("oob_write", function() gpu.sweep({ n = gpu.edge_sizes(256, { multiple = 6 }) }, try) end))
