-- A missing wait between streams fails every time, whichever side happens to run first.
local gpu = require "gpuharness"
local dev = gpu.device()
local twice = dev:load("kernels.cu"):kernel("twice")
local upload, compute = dev:stream("upload"), dev:stream("compute")
local data, out = dev:put(gpu.array("f32", 32), "data"), dev:alloc("f32", 32, "out")

local function pipeline(with_wait)
  local uploaded = upload:copy(data, gpu.random("f32", 32)):record()
  if with_wait then compute:wait(uploaded) end
  compute:launch(twice, { grid = 1, block = 32 }, 32, data, out):sync()
end

pipeline(true)
print(gpu.expect("stream_race", function() pipeline(false) end))
