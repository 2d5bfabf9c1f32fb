-- Bulk copies and reductions of contiguous bytes.
local gpu = require "gpuharness"
local copies = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "copies.lua")
local dev = gpu.device()
local ramp, launch, await, dump = copies.ramp, copies.launch, copies.await, copies.dump

local LOAD = "cp.async.bulk.shared::cluster.global." .. copies.COMPLETES
local STORE = "cp.async.bulk.global.shared::cta.bulk_group"
local PEER = "xor.b32 v, b, 1; mapa.shared::cluster.u32 i, s, v; "
  .. "{ .reg .b32 r; mov.u32 r, bar; mapa.shared::cluster.u32 v, r, v; }"

TestCopies = {}

function TestCopies.setUp() gpu.requires { arch = "sm_90a" } end

function TestCopies.test_in_and_out()
  local y = launch({ "cp.async.bulk.prefetch.L2.global [x], 32;", LOAD .. " [tile + 16], [x + 16], 32, [bar];",
    await(32),
    STORE .. " [y], [tile + 16], 32;", copies.FINISH }, { x = ramp("i64", 6), y = dev:alloc("i64", 4) })
  gpu.assert_equal(y, { 3, 4, 5, 6 })
end

function TestCopies.test_each_lane_makes_its_own()
  local y = launch({ "mad.lo.u32 s, t, 16, s; sub.u32 v, 2, t; mad.wide.u32 g, v, 16, y;", STORE .. " [g], [s], 16;",
    copies.FINISH },
    { x = ramp("i64", 6), preloaded = 48, y = dev:alloc("i64", 6), threads = 3 })
  gpu.assert_equal(y, { 5, 6, 3, 4, 1, 2 })
end

function TestCopies.test_to_a_peer()
  local y = launch({ "st.shared.u32 [tile], b; fence.proxy.async;", PEER,
    "cp.async.bulk.shared::cluster.shared::cta." .. copies.COMPLETES .. " [i + 16], [tile], 16, [v];",
    await(16), dump(16, 16), copies.SYNC_CLUSTER },
      { x = ramp("i32", 4), preloaded = 16, y = dev:alloc("i32", 8), cluster = 2 })
  gpu.assert_equal(y, { 1, 2, 3, 4, 0, 2, 3, 4 })
end

function TestCopies.test_a_reduction_into_a_peer()
  local y = launch({ PEER, "cp.reduce.async.bulk.shared::cluster.shared::cta." .. copies.COMPLETES
    .. ".add.u32 [i + 16], [tile], 16, [v];",
    await(16), dump(16, 16), copies.SYNC_CLUSTER },
      { x = ramp("i32", 8), preloaded = 32, y = dev:alloc("i32", 8), cluster = 2 })
  gpu.assert_equal(y, { 6, 8, 10, 12, 6, 8, 10, 12 })
end

for form, case in pairs {
  ["add.noftz.f16"] = { "f16", { 0.5, 0, 0, 0, 0, 0, 0, 2048 }, { 2.5, 4, 6, 8, 10, 12, 14, 2064 } },
  ["max.bf16"] = { "bf16", { 0, 9, 0, 9, 0, 9, 0, 9 }, { 1, 9, 3, 9, 5, 9, 7, 9 } },
  ["add.f64"] = { "f64", { 0.25, -4 }, { 2.25, 0 } },
  ["min.s64"] = { "i64", { -5, 5 }, { -5, 2 } },
  ["dec.u32"] = { "u32", { 0, 2, 9, 1 }, { 0, 0, 2, 4 } },
  ["or.b64"] = { "i64", { 1 << 40, 1 }, { (1 << 40) + 1, 3 } },
} do
  TestCopies["test_two_blocks_reduce_by_" .. form:gsub("%.", "_")] = function()
    local line = "cp.reduce.async.bulk.global.shared::cta.bulk_group." .. form .. " [y], [tile], 16;"
    local with = { x = ramp(case[1], #case[2]), preloaded = 16, y = dev:put(case[1], case[2]), cluster = 2 }
    gpu.assert_equal(launch({ line, copies.FINISH }, with), case[3])
  end
end

function TestCopies.test_memcpy_async()
  local kernel = dev:compile([[#include <cuda/barrier>
    __global__ void reverse(const int *x, int *y) {
      __shared__ alignas(16) int tile[64];
      #pragma nv_diag_suppress static_var_with_dynamic_init
      __shared__ cuda::barrier<cuda::thread_scope_block> full;
      if (threadIdx.x == 0) init(&full, blockDim.x);
      __syncthreads();
      if (threadIdx.x == 0) cuda::memcpy_async(tile, x, cuda::aligned_size_t<16>(sizeof tile), full);
      full.arrive_and_wait();
      y[threadIdx.x] = tile[63 - threadIdx.x];
    }]]):kernel "reverse"
  local y = dev:alloc("i32", 64)
  dev:launch(kernel, { grid = 1, block = 64 }, ramp("i32", 64), y)
  gpu.assert_equal(y, gpu.array("i32", 64, function(i) return 65 - i end))
end

TestRules = {}

function TestRules.setUp() gpu.requires({ arch = "sm_90a" }, "invalid_operation", "data_race", "oob_read") end

local function run(lines, cluster)
  return launch(lines, { x = ramp("i32", 8, "x"), preloaded = 32, y = dev:alloc("i32", 8, "y"), cluster = cluster })
end

for name, case in pairs {
  a_size_of_24 = { { "add.u32 v, t, 24; " .. STORE .. " [y], [tile], v;" }, kind = "invalid_operation",
    message = "multiple of 16" },
  a_misaligned_source = { { LOAD .. " [tile], [x + 8], 16, [bar];" }, kind = "misaligned", message = "source" },
  a_misaligned_destination = { { STORE .. " [y + 4], [tile], 16;" }, kind = "misaligned", message = "destination" },
  a_source_past_the_end = { { LOAD .. " [tile], [x + 16], 32, [bar];", await(32) }, kind = "oob_read",
    message = "a bulk copy reaches" },
  a_destination_past_the_end = { { STORE .. " [y + 16], [tile], 32;", copies.FINISH }, kind = "oob_write" },
  an_mbarrier_in_another_block = { { PEER .. LOAD .. " [i], [x], 16, [bar];" }, cluster = 2, kind = "invalid_operation",
    message = "its mbarrier is in block" },
} do
  TestRules["test_" .. name] = function()
    gpu.expect({ kind = case.kind, line = 20, message = case.message }, function() run(case[1], case.cluster) end)
  end
end

function TestRules.test_lanes_may_repeat_a_store_but_not_overlap_with_another()
  local function run_warp(line)
    return launch({ line, copies.FINISH },
      { x = ramp("i32", 8), preloaded = 32, y = dev:put(gpu.array("i32", 4)), threads = 2 })
  end
  gpu.assert_equal(run_warp(STORE .. " [y], [s], 16;"), { 1, 2, 3, 4 })
  gpu.assert_equal(run_warp "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [y], [s], 16;", { 2, 4, 6, 8 })
  gpu.expect({ kind = "data_race", line = 20 },
    function() run_warp("mad.lo.u32 s, t, 16, s; " .. STORE .. " [y], [s], 16;") end)
end

local COMMITTED = STORE .. " [y], [tile], 16; cp.async.bulk.commit_group;"

-- The middle line is the wait, which is first left out or too weak.
for name, case in pairs {
  a_source_is_overwritten = { COMMITTED, "cp.async.bulk.wait_group.read 0;", "st.shared.u32 [tile], 0;",
    weak = "cp.async.bulk.wait_group.read 1;" },
  a_destination_is_read = { COMMITTED, "cp.async.bulk.wait_group 0;",
    "ld.global.u32 v, [y]; st.global.u32 [y + 16], v;",
    weak = "cp.async.bulk.wait_group.read 0;" },
  a_load_is_read = { LOAD .. " [tile], [x], 16, [bar];", await(16), dump(16), weak = "" },
} do
  TestRules["test_" .. name .. "_too_early"] = function()
    run { case[1], case[2], case[3], copies.FINISH }
    gpu.check()
    local race = gpu.expect("data_race",
      function() run { case[1], case.weak, case[3], case.weak == "" and case[2] or copies.FINISH } end)
    gpu.assert_equal(gpu.array("i32", { math.min(race.line, race.other.line), math.max(race.line, race.other.line) }),
      { 20, 22 })
  end
end

local REQUEST = "@p mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16; @p " .. LOAD .. " [tile], [x], 16, [bar];"

for _, name in ipairs { "test_wait", "try_wait" } do
  local once = "mbarrier." .. name .. ".parity.shared.b64 q, [bar], 0;"
  local loop = "{ W: " .. once .. " @!q bra W; }"

  TestRules["test_a_" .. name .. "_is_repeated_until_it_succeeds"] = function()
    run { REQUEST, once, "@q bra DONE;" .. loop, "DONE: " .. dump(16) }
    gpu.check()
    for _, ignored in ipairs { once, once .. once } do
      gpu.expect({ kind = "data_race", line = 22, other = { line = 20 } },
        function() run { REQUEST, ignored, dump(16), loop } end)
    end
  end

  TestRules["test_a_" .. name .. "_succeeds_once_the_completion_is_known"] = function()
    local y = launch({ REQUEST, "@!p bra MEET;" .. loop, "MEET: bar.sync 0;", once,
      "selp.u32 v, 1, 0, q; red.global.add.u32 [y], v;" },
      { x = ramp("i32", 4), y = dev:put("u32", { 0 }), threads = 64 })
    gpu.assert_equal(y, { 64 })
  end
end

function TestRules.test_bytes_that_nothing_expects_have_both_lines()
  local copy = LOAD .. " [tile], [x], 16, [bar];"
  local zero, plain = "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 0;", "mbarrier.arrive.shared.b64 _, [bar];"
  for _, case in ipairs { { zero, copy, 20, 21 }, { copy, zero, 21, 20 }, { plain, copy, 21, 20 },
    { copy, plain, 20, 21 } } do
    gpu.expect({ kind = "invalid_operation", message = "expects 0 bytes", line = case[3], other = { line = case[4] } },
      function() run { case[1], case[2] } end)
  end
end
