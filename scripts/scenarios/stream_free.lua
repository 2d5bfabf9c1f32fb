-- A pool frees in stream order, so it must wait for every other stream that uses the buffer.
local gpu = require "gpuharness"
local dev = gpu.device()
local worker, owner = dev:stream("worker"), dev:stream("owner")

print(gpu.expect("use_after_free", function()
  local scratch = dev:alloc("f32", 32, "scratch")
  worker:fill(scratch, 0)
  owner:free(scratch)
end))
