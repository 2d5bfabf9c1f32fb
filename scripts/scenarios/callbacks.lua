-- A host callback runs in stream order. If it fails, the work behind it is cancelled.
local gpu = require "gpuharness"
local dev = gpu.device()
local stream, loss, on_host = dev:stream("training"), dev:alloc("f32", 1), gpu.array("f32", 1)

local steps = 0
for _, value in ipairs { 0.9, 0.5, math.huge, 0.1 } do
  stream:fill(loss, value):copy(on_host, loss):callback(function()
    if on_host[1] == math.huge then return nil, "the loss diverged" end
    steps = steps + 1
  end)
end
print(gpu.expect("callback_failed", function() stream:sync() end))
assert(steps == 2)
