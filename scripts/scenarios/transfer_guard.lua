-- The transfer guard finds the copies that nobody asked for, such as reading one element of a buffer.
local gpu = require "gpuharness"
local dev = gpu.device()
local totals = dev:put("f32", { 1, 2, 3 }, "totals")

gpu.transfer_guard("disallow", function()
  assert(totals:get()[1] == 1)
  print(gpu.expect("transfer_disallowed", function() return totals[1] end))
end)
