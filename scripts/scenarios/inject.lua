-- Would the test notice a corrupted copy? Flip a bit and see.
local gpu = require "gpuharness"
local dev = gpu.device()
local weights = gpu.random("f32", 16)

local _ <close> = gpu.inject { op = "copy", name = "^weights$", effect = "flip", byte_offset = 23, bit = 7 }
print(gpu.expect({ kind = "mismatch", element = 5 }, function()
  gpu.assert_equal(dev:put(weights, "weights"), weights)
end))
