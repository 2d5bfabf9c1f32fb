-- Clusters, dependent launches and the other instructions that came with sm_90.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()
local SOURCE = debug.getinfo(1, "S").source:match "^@(.*/)" .. "clusters.cu"

local line, number = {}, 0
for text in io.lines(SOURCE) do
  number = number + 1
  line[text:match "// ([A-Z_]+)$" or 0] = number
end

local function kernel(name, debugging)
  return dev:load("clusters.cu", { options = { "-arch=sm_90", debugging and "-G" or nil } }):kernel(name)
end

local function ramp(count) return gpu.array("i32", count, function(i) return i - 1 end) end

TestClusters = {}

function TestClusters.setUp() gpu.requires { arch = "sm_90a" } end

function TestClusters.testEachBlockKnowsItsPlace()
  local out, expected = dev:alloc("u32", 4 * 24), {}
  dev:launch(kernel "places", { grid = { 6, 4 }, block = 1, cluster = { 3, 2 } }, out)
  for y = 0, 3 do
    for x = 0, 5 do
      local rank = y % 2 * 3 + x % 3
      table.move({ 100 * rank + 10 * (y % 2) + x % 3, 200 + 10 * (y // 2) + x // 3, (rank + 1) % 6, 1 }, 1, 4,
        #expected + 1, expected)
    end
  end
  gpu.assert_equal(out, expected)
end

function TestClusters.testAtomicsAndReductionsMeetInOneBlock()
  local out = dev:alloc("i32", 2)
  dev:launch(kernel "sums", { grid = 4, block = 40 }, out)
  gpu.assert_equal(out, { 4 * 39 * 20, 40 * 6 })
end

-- Every one of these gives each thread the word of its twin in the other block.
for name, wanted in pairs {
  read_too_early = { kind = "data_race", line = line.EARLY_WRITE, other = { line = line.EARLY_READ } },
  write_before_start = { kind = "data_race", line = line.UNSTARTED, other = { message = "not known to be running" } },
  read_after_exit = { kind = "data_race", line = line.EXITED, other = { message = "this exit" } },
  read_past_the_end = { kind = "oob_read", line = line.BEYOND, buffer = "tile" },
  store_not_waited_for = { kind = "data_race", line = line.RECEIVE, other = { line = line.SEND } },
  init_not_published = { kind = "data_race", line = line.SEND, other = { line = line.INIT } },
  too_few_bytes = { kind = "invalid_operation", line = line.EXPECT, message = "too small",
    other = { line = line.SEND } },
  too_many_bytes = { kind = "deadlock", line = line.EXPECT, message = "too large", other = { line = line.SEND } },
} do
  TestClusters["test_" .. name .. "_when_fixed"] = function()
    for _, debugging in ipairs { false, true } do
      local out = dev:alloc("i32", 256)
      dev:launch(kernel(name, debugging), { grid = 4, block = 64 }, out, true)
      gpu.assert_equal(out, gpu.array("i32", 256, function(i) return 100 * ((i - 1) // 64 ~ 1) + (i - 1) % 64 end))
    end
  end
  TestClusters["test_" .. name] = function()
    gpu.requires("data_race", "oob_read", "invalid_operation")
    -- Each launch has another order of blocks and warps.
    for _ = 1, wanted.kind == "deadlock" and 1 or 6 do
      gpu.expect(wanted, function()
        dev:launch(kernel(name), { grid = 2, block = 64 }, dev:alloc("i32", 128), false)
      end)
    end
  end
end

function TestClusters.testAClustersScopeCoversItsOwnBlocksOnly()
  gpu.requires "data_race"
  local words = dev:put(gpu.array("i32", 3))
  dev:launch(kernel "scoped_flag", { grid = 4, block = 1 }, words, 1)
  gpu.assert_equal(words, { 1, 7, 7 })
  dev:launch(kernel "scoped_flag", { grid = 4, block = 1 }, dev:put(gpu.array("i32", 3)), 2)
  dev:sync()
  local lines = {}
  for _, finding in ipairs(gpu.take_findings()) do lines[finding.line] = finding.kind end
  lu.assertEquals(lines[line.SCOPED_WRITE], "data_race")
end

TestCopySources = {}

function TestCopySources.testASourceIsOverwrittenOnlyAfterTheWaitAndABarrier()
  gpu.requires({ arch = "sm_90a" }, "data_race")
  local function run(when) dev:launch(kernel "overwrite_source", { grid = 1, block = 64 }, dev:put(ramp(64)), when) end
  run(2)
  lu.assertEquals(gpu.take_findings(), {})
  for when = 0, 5 do
    gpu.expect({ kind = "data_race", line = line.OVERWRITE, other = { line = line.COPY } },
      function() run(when % 2) end)
  end
end

TestDependentLaunch = {}

function TestDependentLaunch.setUp() gpu.requires({ arch = "sm_90a" }, "data_race") end

local function chain(how)
  local input, data, out = dev:put(ramp(64)), dev:put(gpu.array("i32", 64)), dev:alloc("i32", 64)
  local produce, consume, other = kernel "produce", kernel "consume", dev:put(ramp(64))
  dev:launch(produce, { grid = 1, block = 64 }, data, input, how.reads_late or false)
  if how.syncs then dev:sync() end
  dev:launch(consume, { grid = 1, block = 64, programmatic = not how.plain }, how.overwrites and input or out,
    how.overwrites and other or data, how.waits or false, how.passes_on or false)
  gpu.assert_equal(how.overwrites and input or out, gpu.array("i32", 64, function(i) return i end))
end

for name, how in pairs {
  a_wait = { waits = true, passes_on = true },
  a_plain_launch = { plain = true },
  a_wait_by_the_host = { syncs = true },
  overwriting_what_was_read_before_the_trigger = { overwrites = true },
} do
  TestDependentLaunch["test_" .. name .. "_is_clean"] = function() chain(how) end
end

for name, how in pairs {
  no_wait = { passes_on = true, other = line.PRODUCE },
  a_wait_in_another_thread = { waits = true, other = line.PRODUCE },
  overwriting_what_is_read_after_the_trigger = { overwrites = true, reads_late = true, other = line.LATE_READ },
} do
  TestDependentLaunch["test_" .. name .. "_is_a_race"] = function()
    gpu.expect({ kind = "data_race", line = line.CONSUME, other = { line = how.other, kernel = "produce" } },
      function() chain(how) end)
  end
end

-- `body` starts at line 6, with `o` at a buffer of 64 zero words and `t` the thread.
local function launch(shape, body, directives)
  local out = dev:put(gpu.array("u32", 64))
  dev:launch(dev:compile(([[
.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 out) %s { .reg .b64 o, a, b; .reg .b32 t, v, w; .reg .pred p; .reg .b128 x, y, z;
  ld.param.u64 o, [out]; mov.u32 t, %%tid.x;
%s
}]]):format(directives or "", body)):kernel "k", shape, out)
  return out
end

local ONE = { grid = 1, block = 1 }

TestInstructions = {}

function TestInstructions.setUp() gpu.requires({ arch = "sm_90a" }, "uninitialized", "invalid_operation") end

function TestInstructions.testWordsOf128Bits()
  local out = launch(ONE, [[
    mov.b128 x, {1, 2, 3, 4}; st.b128 [o], x; ld.relaxed.gpu.b128 y, [o];
    mov.b64 a, 0x600000005; mov.b128 z, {a, a};
    atom.cas.b128 x, [o], y, z; st.b128 [o + 16], x;
    mov.b64 b, 0; mov.b128 y, {a, b}; atom.cas.b128 y, [o], y, x;
    atom.exch.b128 x, [o + 32], y; mov.b128 {_, v, w, _}, y; st.v2.u32 [o + 48], {v, w};]])
  lu.assertEquals({ table.unpack(out:get():totable(), 1, 14) }, { 5, 6, 5, 6, 1, 2, 3, 4, 5, 6, 5, 6, 6, 5 })
end

function TestInstructions.testDiscardedMemoryIsUndefined()
  local body = "discard.global.L2 [o], 128;\nld.u32 v, [o + %d]; setp.eq.u32 p, v, 7; @p st.u32 [o + 252], v;"
  launch(ONE, body:format(128))
  gpu.expect({ kind = "uninitialized", line = 7, other = { line = 6 } }, function() launch(ONE, body:format(124)) end)
end

function TestInstructions.testEachThreadHasAStack()
  local out = dev:put(gpu.array("i32", { 2, 0, 4 }))
  dev:launch(kernel "stack", { grid = 1, block = 3 }, out, 5)
  gpu.assert_equal(out, { 402, 401, 406 })
  launch(ONE, "mov.u32 v, 0; L: stacksave.u64 b; alloca.u64 a, 4096, 16; st.local.u32 [a], v; stackrestore.u64 b;" ..
    "add.u32 v, v, 1; setp.lt.u32 p, v, 100; @p bra L;")
  gpu.expect({ kind = "unsupported", message = "bytes for alloca" }, function() launch(ONE, "alloca.u64 a, 99999;") end)
end

function TestInstructions.testRegistersPassBetweenWarpgroups()
  local function run(threshold, low, high)
    launch({ grid = 1, block = 384 }, ([[
      setp.lt.u32 p, t, %d; @p setmaxnreg.dec.sync.aligned.u32 %d;
      @!p setmaxnreg.inc.sync.aligned.u32 %d;
      bar.sync 0;]]):format(threshold, low, high), ".maxnreg 168")
  end
  run(128, 40, 232)
  gpu.expect({ kind = "invalid_operation", line = 7, message = "has 168" }, function() run(128, 40, 160) end)
  gpu.expect({ kind = "invalid_operation", message = "same setmaxnreg" }, function() run(160, 40, 232) end)
  gpu.expect({ kind = "compile_error", message = "multiple of 8" }, function() run(128, 41, 232) end)
  gpu.expect({ kind = "deadlock" }, function() run(128, 40, 240) end)
end

for name, raise in pairs {
  a_fence_and_a_reduction = "fence.acq_rel.gpu; red.global.add.u32 [o], 1;",
  a_fence_and_a_volatile_store = "membar.gl; st.volatile.global.u32 [o], 1;",
  a_release = "st.release.gpu.global.u32 [o], 1;",
} do
  TestDependentLaunch["test_a_flag_that_is_raised_by_" .. name] = function()
    local consume = dev:compile([[.version 8.7
.target sm_90a
.address_size 64
.visible .entry consume(.param .u64 out) { .reg .b64 o; .reg .b32 v; .reg .pred p; ld.param.u64 o, [out];
  W: ld.acquire.gpu.global.u32 v, [o]; setp.eq.u32 p, v, 0; @p bra W;
  ld.global.u32 v, [o + 4]; st.global.u32 [o + 8], v;
}]]):kernel "consume"
    local function run(flag)
      local out = launch(ONE, "griddepcontrol.launch_dependents;\nst.global.u32 [o + 4], 7;" .. flag)
      dev:launch(consume, { grid = 1, block = 1, programmatic = true }, out)
      lu.assertEquals(out[3], 7)
    end
    run(raise)
    gpu.check()
    gpu.expect({ kind = "data_race", line = 6, other = { line = 7 } },
      function() run "st.relaxed.gpu.global.u32 [o], 1;" end)
  end
end

function TestClusters.test_a_rank_beyond_the_cluster_is_named()
  gpu.requires("oob_write", "data_race") -- the first alone is also met by redzones
  gpu.expect({ kind = "oob_write", message = "rank 2 of a cluster of 2 blocks" }, function()
    launch({ grid = 2, block = 1, cluster = 2 },
      ".shared .b32 word; mov.u32 v, word; mapa.shared::cluster.u32 v, v, 2; st.shared::cluster.u32 [v], 0;")
  end)
end

-- Every thread of block 0 adds to its own word with one scope, and every thread of block 1 to that word with another.
function TestClusters.test_atomics_on_a_peer_s_word_need_the_cluster_s_scope()
  gpu.requires "data_race"
  local function count(own, remote)
    local meet = "barrier.cluster.arrive; barrier.cluster.wait;"
    return launch({ grid = 2, block = 64, cluster = 2 }, table.concat({
      ".shared .b32 word, other; st.shared.u32 [word], 0; st.shared.u32 [other], 0;" .. meet,
      "mov.u32 v, word; mapa.shared::cluster.u32 v, v, 0; mov.u32 w, %ctaid.x; setp.eq.u32 p, w, 0;",
      "@p red.relaxed." .. own .. ".shared.add.u32 [word], 1;",
      "@!p red.relaxed." .. remote .. ".shared::cluster.add.u32 [v], 1;",
      "red.relaxed.cta.shared.add.u32 [other], 1;" .. meet,
      "ld.shared.u32 v, [word]; red.global.max.u32 [o], v;" }, "\n"))[1]
  end
  lu.assertEquals(count("cluster", "cluster"), 128)
  lu.assertEquals(count("gpu", "cluster"), 128)
  for _, scopes in ipairs { { "cta", "cta" }, { "cta", "cluster" }, { "gpu", "cta" } } do
    gpu.expect({ kind = "data_race", line = 9, other = { line = 8 } }, function() count(scopes[1], scopes[2]) end)
  end
end
