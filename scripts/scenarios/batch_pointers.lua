-- A kernel that takes an array of pointers is guarded like any other: here the batch has one row too many.
local gpu = require "gpuharness"
local dev = gpu.device()
local scale_rows = dev:load("kernels.cu"):kernel("scale_rows")
local stream, matrix = dev.default_stream, dev:put(gpu.random("f32", 3 * 32), "matrix")

print(gpu.expect({ kind = "oob_write", buffer = "matrix", element = 96 }, function()
  local rows = stream:batch_pointers(matrix, 32 * 4, 4)
  stream:launch(scale_rows, { grid = 4, block = 32 }, rows, 0.5)
end))
