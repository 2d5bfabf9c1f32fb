-- Batched work on two streams, under a transfer guard, with each allocation failing in turn. Try it with --trace.
local gpu = require "gpuharness"
local dev = gpu.device()
local scale_rows = dev:load("kernels.cu"):kernel("scale_rows")
local ROWS, WIDTH = 4, 32
local input = gpu.random("f32", ROWS * WIDTH)
local expected = gpu.array("f32", #input, function(i) return 3 * input[i] end)

local function pipeline()
  local transfer <close> = dev:stream("transfer")
  local compute <close> = dev:stream("compute")
  local matrix <close> = dev:alloc("f32", #input, "matrix")
  local uploaded = transfer:copy(matrix, input):record()
  local rows <close> = compute:batch_pointers(matrix, WIDTH * 4, ROWS)
  compute:wait(uploaded):launch(scale_rows, { grid = ROWS, block = WIDTH }, rows, 3)

  local result = gpu.array("f32", #input)
  transfer:wait(compute):copy(result, matrix):callback(function() gpu.assert_close(result, expected) end):sync()
end

local points = gpu.transfer_guard("disallow", function() return gpu.sweep_faults("alloc", pipeline) end)
print(("%d fault points, and none leaks"):format(points))
