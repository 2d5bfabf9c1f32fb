-- Passing tests for history_bench.sh; arg[1] names one. With "on" or "off" it runs once, and prints the peak memory in
-- KiB. With a number it runs that many pairs, and prints the CPU seconds of the median one, with a history and without.
local gpu = require "gpuharness"
local dev = gpu.device()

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

local function time(has_history)
  gpu.history(not has_history and 0 or nil)
  collectgarbage()
  local start = os.clock()
  tests[arg[1]]()
  return os.clock() - start
end

local function peak_memory(has_history)
  time(has_history)
  local status <close> = assert(io.open "/proc/self/status")
  return status:read("a"):match "VmHWM:%s*(%d+)"
end

-- The two of a pair are neighbours in time, so that a busy machine slows both. They take turns at going first.
local function median_pair(rounds)
  local timed = {}
  for round = 1, rounds do
    local is_on = round % 2 == 0
    timed[round] = { [is_on] = time(is_on) }
    timed[round][not is_on] = time(not is_on)
  end
  table.sort(timed, function(a, b) return a[true] / a[false] < b[true] / b[false] end)
  local median = timed[(rounds + 1) // 2]
  return ("%f %f"):format(median[true], median[false])
end

local rounds = math.tointeger(arg[2])
print(rounds and median_pair(rounds) or peak_memory(arg[2] == "on"))
