-- Making tensor maps, on the host and in a kernel, and the fences that a changed one needs.
local gpu, lu = require "gpuharness", require "luaunit"
local copies = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "copies.lua")
local dev = gpu.device()
local ramp = copies.ramp

TestHost = {}

function TestHost.setUp() gpu.requires { arch = "sm_90a" } end

-- Each has what cuda.h allows, and then what it does not.
for name, case in pairs {
  size = { "shape", { 1, 4 }, { 0, 4 }, "size of dimension 0 is 0" },
  stride = { "strides", { 48 }, { 40 }, "stride of dimension 1 is 40" },
  number_of_strides = { "strides", { 64 }, { 4, 64 }, "must have 1 numbers for 2 dimensions" },
  box = { "box", { 4, 256 }, { 4, 257 }, "dimension 1 is 257" },
  row = { "box", { 8, 1 }, { 6, 1 }, "has 24 bytes" },
  element_stride = { "element_strides", { 1, 8 }, { 1, 9 }, "from 1 to 8" },
  swizzle = { "swizzle", 64, 32, "more than the swizzle's 32" },
  swizzle_name = { "swizzle", "128B", 48, "swizzle must be one of" },
  newer_swizzle = { "swizzle", 128, "128B_atom_32B", "needs sm_100" },
  interleave = { "interleave", 0, 16, "must have 3 to 5" },
  fill = { "fill", "zero", "nan", "i32 has no NaN" },
  mode = { "pixels", nil, 4, "either `box`" },
} do
  TestHost["test_the_rule_for_the_" .. name] = function()
    local function make(value)
      local options = { shape = { 8, 4 }, strides = { 64 }, box = { 16, 2 } }
      options[case[1]] = value
      return dev:tensor_map(dev:alloc("i32", 64), options)
    end
    lu.assertEquals(make(case[2]).bytes, 128)
    gpu.expect({ kind = "invalid_argument", message = case[4] }, function() make(case[3]) end)
  end
end

function TestHost.test_the_address_is_aligned()
  local buffer, options = dev:alloc("i32", 64), { shape = { 4 }, box = { 4 } }
  dev:tensor_map(buffer:view(4, 4), options)
  gpu.expect({ kind = "invalid_argument", message = "is 8 past" },
    function() dev:tensor_map(buffer:view(2, 4), options) end)
end

function TestHost.test_the_corners_of_im2col()
  local function make(lower, upper)
    dev:tensor_map(dev:alloc("i32", 64),
      { shape = { 4, 4, 4, 1 }, channels = 4, pixels = 8, lower = lower, upper = upper })
  end
  make({ -128, 1 }, { 127, -2 })
  gpu.expect({ kind = "invalid_argument", message = "from -128 to 127" }, function() make({ -129, 0 }, { 0, 0 }) end)
  gpu.expect({ kind = "invalid_argument", message = "no pixel in dimension 2" },
    function() make({ 0, 2 }, { 0, -2 }) end)
end

function TestHost.test_a_map_is_a_member_of_a_struct()
  local kernel = dev:compile([[struct alignas(64) Map { char bytes[128]; };
    struct Task { int start; Map map; };
    __global__ void fetch(const __grid_constant__ Task task) {
      __shared__ alignas(128) int box[4];
      for (int &word : box) word = 7;
      asm volatile("fence.proxy.async; cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];"
                   "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                   ::"l"(&task.map), "r"(task.start), "r"((unsigned)__cvta_generic_to_shared(box)) : "memory");
    }]]):kernel "fetch"
  local tensor = ramp("i32", 6)
  dev:launch(kernel, { grid = 1, block = 1 },
    gpu.struct { start = 4, map = dev:tensor_map(tensor, { shape = { 6 }, box = { 4 } }) })
  gpu.assert_equal(tensor, { 1, 2, 3, 4, 7, 7 })
end

local function replace(field, ...)
  local type = (field == "global_address" or field == "global_stride") and "b64" or "b32"
  return ("tensormap.replace.tile.%s.shared::cta.b1024.%s [tile + 128], %s;"):format(field, type,
    table.concat({ ... }, ", "))
end

local RELEASE = "fence.proxy.tensormap::generic.release.gpu;"
local ACQUIRE = "fence.proxy.tensormap::generic.acquire.gpu [m], 128;"
local PUBLISH = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
  .. " [m], [tile + 128], 128;"
local MOVE = "tensormap.replace.tile.global_address.global.b1024.b64 [m], y;"

TestDevice = { setUp = TestHost.setUp }

function TestDevice.test_a_kernel_makes_a_map_from_zeros()
  local tensor = ramp("i32", 64, "tensor")
  copies.launch({
    "mad.lo.u32 v, t, 4, s; st.shared.u32 [v + 128], 0; bar.warp.sync -1; mov.u64 m, x; @!p bra MADE;",
    replace("global_address", "y"), replace("rank", 1), replace("elemtype", 3), replace("global_stride", 0, 64),
    replace("global_dim", 0, 3), replace("global_dim", 1, 4), replace("box_dim", 0, 4), replace("box_dim", 1, 3),
    replace("element_stride", 0, 1), replace("element_stride", 1, 2),
    "MADE: bar.warp.sync -1;", PUBLISH, ACQUIRE, "@!p ret;",
    copies.load_box(2, { 0, 1 }), copies.await(32), "fence.proxy.async;", copies.dump(32),
  }, { x = dev:alloc("u8", 128), y = tensor, threads = 32 })
  gpu.assert_equal(tensor:view(0, 8), { 17, 18, 19, 0, 49, 50, 51, 0 })
end

TestFences = {}

function TestFences.setUp() gpu.requires({ arch = "sm_90a" }, "data_race") end

local USE = copies.store_box(1, { 0 })

-- The map starts out describing another buffer than `y`. The first line of `lines` is 21.
local function run(lines, threads)
  local map = dev:tensor_map(dev:alloc("i32", 4), { shape = { 4 }, box = { 4 }, in_memory = true })
  table.insert(lines, 1, "mov.u64 m, x; @p st.shared.v4.u32 [tile], {1, 2, 3, 4}; fence.proxy.async; bar.sync 0;")
  table.insert(lines, copies.FINISH)
  return copies.launch(lines, { x = map, y = dev:alloc("i32", 4), threads = threads })
end

local function expect(message, line, other, lines, threads)
  gpu.expect({ kind = "data_race", message = message, line = line, other = { line = other } },
    function() run(lines, threads) end)
end

function TestFences.test_a_change_needs_both_fences()
  gpu.assert_equal(run { MOVE, RELEASE, ACQUIRE, USE }, { 1, 2, 3, 4 })
  expect("generic.release", 24, 21, { MOVE, "", ACQUIRE, USE })
  expect("generic.acquire", 24, 21, { MOVE, RELEASE, "", USE })
end

function TestFences.test_the_fences_come_after_the_change()
  expect("generic.release", 24, 22, { RELEASE, MOVE, ACQUIRE, USE })
  expect("generic.acquire", 24, 22, { ACQUIRE, MOVE, RELEASE, USE })
end

function TestFences.test_a_plain_store_is_a_change_too()
  local REWRITE = "ld.global.u32 v, [m + 64]; st.global.u32 [m + 64], v;"
  run { REWRITE, RELEASE, ACQUIRE, USE }
  gpu.check()
  expect("generic.acquire", 22, 21, { REWRITE, USE })
  expect("while it is in use", 23, 22, { ACQUIRE, USE, REWRITE, RELEASE, ACQUIRE })
end

for name, write in pairs {
  a_store = "st.global.u32 [m + 124], 0;",
  an_atomic = "red.global.or.b32 [m + 64], 0;",
  a_bulk_copy = "fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [m + 112], [tile], 16;",
} do
  TestFences["test_" .. name .. "_waits_until_the_map_has_been_read"] = function()
    run { ACQUIRE, USE, copies.FINISH, write }
    gpu.check()
    expect("while it is in use", 24, 22, { ACQUIRE, USE, "", write })
  end
end

function TestFences.test_another_thread_s_fence_needs_a_barrier()
  local function lines(barrier)
    return { "@p " .. MOVE .. RELEASE .. "bar.sync 0;", "@p " .. ACQUIRE, barrier, "setp.eq.u32 q, t, 32; @q " .. USE }
  end
  gpu.assert_equal(run(lines "bar.sync 0;", 64), { 1, 2, 3, 4 })
  expect("generic.acquire", 24, 21, lines "", 64)
end

function TestFences.test_a_map_is_not_changed_while_a_copy_may_read_it()
  local LOAD = copies.load_box(1, { 0 })
  local READ = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
  run { ACQUIRE, USE, READ, MOVE }
  run { ACQUIRE, LOAD, READ, MOVE, copies.await(16) }
  run { ACQUIRE, LOAD, copies.await(16), MOVE }
  gpu.check()
  expect("while it is in use", 24, 22, { ACQUIRE, USE, "cp.async.bulk.commit_group;", MOVE })
  expect("while it is in use", 23, 22, { ACQUIRE, LOAD, MOVE, copies.await(16) })
end

function TestFences.test_a_map_from_the_host_without_a_fence_is_a_doubt()
  gpu.strict(function()
    run { ACQUIRE, USE }
    gpu.check()
    gpu.expect({ kind = "data_race", line = 21, message = "in global memory with no fence" },
      function() run { USE } end)
  end)
end
