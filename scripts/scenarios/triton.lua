-- JAX runs only the fastest candidate of an autotuned Triton call. A replay runs them all, and names the bad one.
local gpu = require "gpuharness"
local dev = gpu.device()

local call = gpu.triton.read("tuned.bin")[1]
for _, candidate in ipairs(call.configs) do print(candidate) end

local x, y = dev:put(gpu.random("f32", 300), "x"), dev:put(gpu.random("f32", 300), "y")
local finding = gpu.expect("oob_write", function()
  dev.default_stream:replay(call, x, y, dev:alloc("f32", 300, "out"))
end)
print(finding)
assert(finding.config == "one too many")
