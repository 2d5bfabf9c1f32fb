-- The PTX manual's rules for mbarriers, the cluster's barrier, cp.async and the alignment of shared arrays.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

-- `body` starts at line 10. Thread 0 has initialised `bar` for `count` arrivals, and `p` holds in that thread alone.
local function launch(count, threads, body)
  local kernel = dev:compile(([[
.version 8.6
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out) {
  .shared .align 8 .b64 bar; .shared .align 16 .u32 parcel[4]; .reg .b64 o, state; .reg .b32 t, v; .reg .pred p, q;
  ld.param.u64 o, [out]; mov.u32 t, %%tid.x; setp.eq.u32 p, t, 0;
  @p mbarrier.init.shared.b64 [bar], %d;
  bar.sync 0;

%s
}]]):format(count, body)):kernel "k"
  local out = dev:put(gpu.array("u32", 4))
  dev:launch(kernel, { grid = 1, block = threads }, out)
  return out
end

local ARRIVE = "mbarrier.arrive.shared.b64 _, [bar];\n"

TestRules = {}

function TestRules.setUp() gpu.requires("invalid_operation", "data_race") end

for name, case in pairs {
  a_count_of_0 = { 0, "", line = 7, message = "count must be from 1" },
  use_after_inval = { 1, "mbarrier.inval.shared.b64 [bar];\n" .. ARRIVE, line = 11, other = { line = 10 } },
  a_wait_after_inval = { 1, "mbarrier.inval.shared.b64 [bar];\nmbarrier.test_wait.parity.shared.b64 q, [bar], 0;",
    line = 11 },
  a_word_that_is_no_mbarrier = { 1, "st.shared.u64 [parcel], 0;\nmbarrier.arrive.shared.b64 _, [parcel];", line = 11,
    message = "before mbarrier.init" },
  no_complete_that_completes = { 2, "mbarrier.arrive.noComplete.shared.b64 state, [bar], 2;", line = 10 },
  a_phase_that_nobody_saw = { 1, ARRIVE .. ARRIVE, line = 11, other = { line = 10 } },
  more_arrivals_than_the_count = { 2, "mbarrier.arrive.shared.b64 _, [bar], 3;", line = 10, message = "count of 3" },
  too_many_bytes = { 1, "mbarrier.expect_tx.shared.b64 [bar], 1048575;\nmbarrier.expect_tx.shared.b64 [bar], 1;",
    line = 11 },
  a_source_above_the_size = { 1, "add.u32 v, t, 5; cp.async.ca.shared.global [parcel], [o], 4, v;", line = 10 },
  two_cluster_arrivals = { 1, "@!p bra W; barrier.cluster.arrive;\nbarrier.cluster.arrive; W: barrier.cluster.wait;",
    line = 11, threads = 2 },
} do
  TestRules["test_" .. name] = function()
    gpu.expect({ kind = "invalid_operation", line = case.line, message = case.message, other = case.other },
      function() launch(case[1], case.threads or 1, case[2]) end)
  end
end

function TestRules.testPhasesThatAreWaitedForAndABarrierThatIsUsedAgain()
  launch(1, 1, ARRIVE .. "mbarrier.test_wait.parity.shared.b64 q, [bar], 0;\n" .. ARRIVE ..
    "mbarrier.inval.shared.b64 [bar]; mbarrier.init.shared.b64 [bar], 1; membar.proxy.alias;\n" .. ARRIVE)
  lu.assertEquals(gpu.take_findings(), {})
end

local function hand_over(before, arrive, wait, after)
  return launch(1, 64, ([[
    @!p bra READ;
    st.shared.u32 [parcel], 7; %s mbarrier.arrive%s.shared.b64 _, [bar]; ret;
    READ: setp.ne.u32 p, t, 32; @p ret;
    WAIT: mbarrier.try_wait.parity%s.shared.b64 q, [bar], 0; @!q bra WAIT;
    %s ld.shared.u32 v, [parcel]; st.global.u32 [o], v;]]):format(before, arrive, wait, after))
end

function TestRules.testRelaxedOperationsOrderOnlyWithFences()
  local RELAXED, FENCE = ".relaxed.cta", "fence.acq_rel.cta;"
  gpu.assert_equal(hand_over("", "", "", ""), { 7, 0, 0, 0 })
  gpu.assert_equal(hand_over(FENCE, RELAXED, RELAXED, FENCE), { 7, 0, 0, 0 })
  gpu.check()
  gpu.expect("data_race", function() hand_over("", RELAXED, "", FENCE) end)
  gpu.expect("data_race", function() hand_over(FENCE, "", RELAXED, "") end)
end

function TestRules.testTheBarrierOfAClusterOfOneBlock()
  local function run(modifier)
    return launch(1, 96, ([[
      @p st.shared.u32 [parcel], 7; setp.ge.u32 q, t, 80; @q ret;
      barrier.cluster.arrive%s; barrier.cluster.wait;
      setp.eq.u32 q, t, 70; @q ld.shared.u32 v, [parcel]; @q st.global.u32 [o], v;]]):format(modifier))
  end
  gpu.assert_equal(run "", { 7, 0, 0, 0 })
  gpu.check()
  gpu.expect("data_race", function() run ".relaxed" end)
end

TestAlignment = {}

-- ptxas packs the arrays in order, so `b` starts at byte 4 * `length`.
local function store_vectors(length, attribute, pointer)
  local out = dev:alloc("f32", 1)
  dev:launch(dev:compile(([[__global__ void k(float *o, int i) {
    __shared__ float a[%d]; __shared__ %s float b[40];
    float4 *at = (float4 *)(%s);
    a[i] = 1; at[i] = make_float4(1, 2, 3, 4); __syncthreads();
    *o = a[threadIdx.x] + ((float *)at)[threadIdx.x + 3]; }]]):format(length, attribute, pointer)):kernel "k",
    { grid = 1, block = 1 }, out, 0)
  return out
end

function TestAlignment.testAnArrayThatHappensToBeAligned() gpu.assert_equal(store_vectors(32, "", "b"), { 5 }) end

function TestAlignment.testADeclaredAlignment() gpu.assert_equal(store_vectors(33, "__align__(16)", "b"), { 5 }) end

function TestAlignment.testAPointerThatTheKernelAligns()
  gpu.assert_equal(store_vectors(33, "", "((size_t)b + 15) & ~15ull"), { 5 })
end

function TestAlignment.testAnAlignmentThatWasNeverDeclared()
  local found = gpu.expect("misaligned", function() store_vectors(33, "", "b") end)
  if dev.backend == "emu" then lu.assertStrContains(found.message, "declares only 4") end
end

TestSpareThreads = {}

-- Both warps load the same elements, and those with `p` store a mix of the two.
local function rotate(storing, also)
  local kernel = dev:compile(([[
.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 from, .param .u64 to) {
  .reg .b64 a, b; .reg .b32 t, i, x, y, z, w; .reg .pred p;
  ld.param.u64 a, [from]; ld.param.u64 b, [to]; mov.u32 t, %%tid.x; and.b32 i, t, 31;
  mad.wide.u32 a, i, 4, a; mad.wide.u32 b, t, 4, b;
  ld.global.u32 x, [a];
  ld.global.u32 y, [a + 256];
  add.u32 z, x, y; setp.lt.u32 p, t, %d;
  @p st.global.u32 [b], z; sub.u32 w, x, y; @p st.global.u32 [b + 256], w; %s
}]]):format(storing, also or "")):kernel "k"
  local data = dev:put(gpu.array("u32", 256, function(i) return i end))
  dev:launch(kernel, { grid = 1, block = 64 }, data, data)
  return data
end

function TestSpareThreads.testWhatIsDroppedDoesNotRace()
  gpu.assert_equal(rotate(32):view(0, 2), { 66, 68 })
end

function TestSpareThreads.testWhatIsUsedDoes()
  gpu.expect({ kind = "data_race", other = { line = 8 } }, function() rotate(33) end)
  gpu.expect({ kind = "data_race", other = { line = 9 } }, function() rotate(32, "st.global.u32 [b + 512], y;") end)
end

-- Numba and its like have Python's lines too, but their shared memory is the user's to order.
function TestSpareThreads.testOnlyTritonMayStoreCopiesOfASum()
  local function store_to(name)
    local kernel = dev:compile(([[
.version 8.0
.target sm_80
.address_size 64
.file 1 "kernel.py"
.extern .shared .align 16 .b8 %s[];
.visible .entry k() { .reg .b32 t;
  .loc 1 5 0
  mov.u32 t, %%tid.x; st.shared.u32 [%s], t;
}]]):format(name, name)):kernel "k"
    dev:launch(kernel, { grid = 1, block = 64, shared = 4 })
  end
  store_to "global_smem"
  gpu.expect("data_race", function() store_to "best" end)
end
