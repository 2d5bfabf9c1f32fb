-- Fail each allocation in turn. This code leaks, but only when its second allocation fails.
local gpu = require "gpuharness"
local dev = gpu.device()

local function use_cache()
  local keys = dev:alloc("f16", 1024, "keys")
  local values = dev:alloc("f16", 1024, "values")
  values:free()
  keys:free()
end

gpu.no_leaks(use_cache)
print(gpu.expect("leak", function() gpu.sweep_faults("alloc", use_cache) end))
