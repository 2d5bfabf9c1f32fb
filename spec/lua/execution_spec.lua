-- Divergence, collectives, calls and synchronisation give the right values and no finding, optimised or not.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local FIBONACCI = { [0] = 0, 1, 1, 2, 3, 5, 8, 13, 21 }

local function flag(condition) return condition and 1 or 0 end

-- What thread `t` of two blocks of 64 writes.
local ANSWERS = {
  shuffles_from_two_lines = function(t) return t % 2 == 0 and t + 1 or 1 - t end,
  shuffles_in_segments = function(t)
    return (t % 8 >= 3 and t - 3 or t) + 100 * (t % 16 < 14 and t + 2 or t) + 10000 * (t - t % 4 + 1)
  end,
  votes = function(t)
    return 4 + 10 * flag(t < 16) + 100 * flag(t // 16 == 1) + 1000 * (t % 32 < 30 and 5 or 2) - 10000 * (t - t % 16)
  end,
  barrier_reductions = function(t) return 16 + (t < 64 and 100 or 1000) end,
  recursion = function(t) return FIBONACCI[t % 9] end,
  structs_by_value = function(t) return (t % 5 == 4 and t or 10 * (t % 5 + 1)) - 2 end,
  function_pointers = function(t) return 6 + (t % 2 == 0 and 2 * t or -t) end,
  generic_pointers = function(t) return t + ({ [0] = 4000, 1000, 2000 })[t % 3] end,
  ticket_without_second_fence = function() return 3 end,
  guess_then_swap = function(t) return t < 2 and 126 + t or 0 end,
  blocks_in_reverse = function(t) return t + (t < 64 and 127 or 0) end,
  copies_through_mbarrier = function(t) return (63 - t) % 8 == 0 and 0 or (63 - t) % 4 + 1 end,
  atomics = function(t) return ({ [0] = -127, -1, 8, 2, 31, 128, 0, 64, 0x42800000 })[t] or 0 end,
  bit_fields = function(t) return flag(t % 32 == 2) end,
  waits_for_the_clock = function() return 1 end,
  switches = function(t) return 5 + t % 3 end,
  reconverges = function() return 32 end,
}

local function check(name, options)
  lu.skipIf(name == "reconverges" and dev.backend ~= "emu", "a GPU need not reconverge")
  local out = dev:put(gpu.array("i32", 128))
  dev:launch(dev:load("kernels/checks/idioms.cu", { options = options }):kernel(name), { grid = 2, block = 64 }, out)
  gpu.assert_equal(out, gpu.array("i32", 128, function(i) return ANSWERS[name](i - 1) end))
end

TestOptimised, TestDebug = {}, {}
for name in pairs(ANSWERS) do
  TestOptimised["test_" .. name] = function() check(name, {}) end
  TestDebug["test_" .. name] = function() check(name, { "-G" }) end
end

TestGrid = {}

local GROUPS = [[
  #include <cooperative_groups.h>
  __global__ void rotate(int *data) {
    auto grid = cooperative_groups::this_grid();
    for (int turn = 0; turn < 3; turn++) {
      int next = data[(grid.thread_rank() + 1) % grid.size()];
      grid.sync();
      data[grid.thread_rank()] = next;
      grid.sync();
    }
  }
  __global__ void hand_round(int *data) {
    auto tile = cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());
    int first = tile.shfl(data[threadIdx.x], 0);
    tile.sync();
    data[threadIdx.x ^ 63] = first;
  }]]

function TestGrid.testATileOfSeveralWarps()
  local data = dev:put(gpu.array("i32", 128, function(i) return i end))
  dev:launch(dev:compile(GROUPS):kernel "hand_round", { grid = 1, block = 128 }, data)
  gpu.assert_equal(data, gpu.array("i32", 128, function(i) return i <= 64 and 1 or 65 end))
end

function TestGrid.testACooperativeLaunchSynchronisesItsGrid()
  local rotate = dev:compile(GROUPS):kernel "rotate"
  local data = dev:put(gpu.array("i32", 800, function(i) return i - 1 end))
  dev:launch(rotate, { grid = 20, block = 40, cooperative = true }, data)
  gpu.assert_equal(data, gpu.array("i32", 800, function(i) return (i + 2) % 800 end))
  gpu.expect("invalid_launch", function()
    dev:launch(rotate, { grid = 1 << 20, block = 40, cooperative = true }, data)
  end)
end

function TestGrid.testAnUnsupportedKernelLeavesItsModuleUsable()
  lu.skipIf(dev.backend ~= "emu", "a GPU runs both")
  local module = dev:compile [[
    __global__ void sample(size_t t, int *out) { asm("txq.num_samples.b32 %0, [%1];" : "=r"(*out) : "l"(t)); }
    __global__ void one(int *out) { *out = 1; }]]
  local out, shape = dev:alloc("i32", 1), { grid = 1, block = 1 }
  local refusal = gpu.expect("unsupported", function() dev:launch(module:kernel "sample", shape, 0, out) end)
  lu.assertStrContains(refusal.message, "txq")
  lu.assertEquals(refusal.line, 1)
  dev:launch(module:kernel "one", shape, out)
  gpu.assert_equal(out, { 1 })
end

-- Element `i` of the output, from 0.
local HANDWRITTEN = {
  calls = function(i) return i < 32 and (i - 16) + (i < 16 and 0 or 1000) or 0 end,
  tangle = function(i) return i < 32 and 101 * i + 100 + flag(i < 10) or 0 end,
  matrices = function(i)
    if i >= 32 then return i < 64 and 2 * i | (2 * i + 1) << 16 or 0 end
    local first = i % 4 * 16 + i // 4
    return first | (first + 8) << 16
  end,
  collectives = function(i) return i < 32 and 0 or ({ [0] = 2, -256, 0, (1 << i // 4) - 1 })[i % 4] end,
  wide_atomics = function(i)
    return ({ [0] = 0x42000000, 0x42800000, 0x50005400, 5 << 16, 0, 0x40200000, -2, -1 })[i] or 0
  end,
  transactions = function(i) return i < 32 and 5 or 0 end,
  part_copied = function(i)
    local bytes = math.max(i // 4 % 16 - i % 4 * 4, 0)
    return bytes >= 4 and -1 or (1 << 8 * bytes) - 1
  end,
}

TestHandwritten = {}
for name, answer in pairs(HANDWRITTEN) do
  TestHandwritten["test_" .. name] = function()
    lu.skipIf(dev.backend ~= "emu" and dev.capability < 90, "the PTX is for sm_90")
    local out = dev:put(gpu.array("i32", 128))
    dev:launch(dev:load("kernels/checks/handwritten.ptx"):kernel(name), { grid = 1, block = 32 }, out)
    gpu.assert_equal(out, gpu.array("i32", 128, function(i) return answer(i - 1) end))
  end
end
