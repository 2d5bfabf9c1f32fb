-- The scenario that first_run_bench.sh times: one right kernel, and one overrun.
local gpu = require "gpuharness"
local dev = gpu.device()
local module = dev:load "kernels/first_run.cu"

local n, shape = 1000, { grid = 4, block = 256 }
local x, y = gpu.random("f32", n), gpu.random("f32", n)
local result = dev:put(y)
dev:launch(module:kernel "saxpy", shape, n, 2, dev:put(x), result)
gpu.assert_close(result, gpu.array("f32", n, function(i) return 2 * x[i] + y[i] end))

gpu.expect("oob_write", function() dev:launch(module:kernel "count_too_far", shape, n, dev:alloc("i32", n)) end)
