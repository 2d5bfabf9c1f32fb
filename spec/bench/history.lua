-- Passing tests for history_bench.sh. arg[1] names one, and arg[2] is "on" or "off". Prints the peak memory in KiB.
local gpu = require "gpuharness"
local dev = gpu.device()
if arg[2] == "off" then gpu.history(0) end

local module = dev:compile [[
__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}]]
local saxpy = module:kernel "saxpy"

-- Uploads, overwrites in place, compares and frees.
local function check(n, launches)
  local x <close> = dev:put(gpu.array("f32", n, 1))
  local y <close> = dev:put(gpu.array("f32", n, 2))
  for _ = 1, launches do dev:launch(saxpy, { grid = (n + 255) // 256, block = 256 }, n, 1, x, y) end
  gpu.assert_equal(y, gpu.array("f32", n, 2 + launches))
end

local tests = {
  large = function() check(8 << 20, 1) end,
  chain = function() check(1 << 18, 60) end,
  small = function()
    for _ = 1, 1000 do check(4096, 2) end
  end,
  tiny = function() check(32, 20000) end,
}
tests[arg[1]]()

local status <close> = assert(io.open "/proc/self/status")
print(status:read("a"):match "VmHWM:%s*(%d+)")
