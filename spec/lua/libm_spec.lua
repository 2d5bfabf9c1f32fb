-- The device's maths library against the host's. One wrong rounding or carry in its sequences spoils the result.
local gpu = require "gpuharness"
local dev = gpu.device()
local module = dev:load "kernels/libm.cu"

local COUNT = 256

-- In the kernel's order, each with the largest power of two to try. Large angles take the long argument reduction.
local functions = {
  { math.exp, 6 },
  { math.log, 100 },
  { math.sin, 100 },
  { math.tan, 100 },
  { math.atan, 30 },
  {
    function(x)
      return x ^ 2.5
    end,
    40,
  },
  {
    function(x)
      return math.fmod(x, 0.375)
    end,
    60,
  },
  {
    function(x)
      return 1 / math.sqrt(x)
    end,
    100,
  },
}

-- NVIDIA's programming guide allows these functions at most 4 units in the last place.
local function check(type, epsilon)
  for which, entry in ipairs(functions) do
    local reference, reach = entry[1], entry[2]
    local inputs = gpu.array(type, COUNT, function(i)
      return 2 ^ (reach * (2 * i / COUNT - 1))
    end)
    local expected = gpu.array(type, COUNT, function(i)
      return reference(inputs[i])
    end)
    local values <close> = dev:put(inputs)
    dev:launch(module:kernel("evaluate_" .. type), { grid = 1, block = COUNT }, values, which)
    gpu.assert_close(values, expected, { rtol = 4 * epsilon, atol = 0 })
  end
end

TestLibm = {}

function TestLibm.testF32()
  check("f32", 2 ^ -23)
end

function TestLibm.testF64()
  check("f64", 2 ^ -52)
end
