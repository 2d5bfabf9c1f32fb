-- What rewritten code must do where the emulator is no guide. For `--device cuda --checks bounds --no-skips`.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local module = dev:compile [=[
__global__ void store(int *y, long at) { y[at] = 1; }
__global__ void copy(const int *x, int *y, int by) { y[threadIdx.x] = x[threadIdx.x + by]; }
__global__ void follow(int **where, int at) { (*where)[at] = 1; }
__global__ void keep(int **where, int *what) { *where = what; }
__global__ void rebase(int *a, int **b) { int *volatile p = a; a[(*b - a) / 2 * 2 + (p - a)] = 1; }
__global__ void mirror(int *p, int **bases) { bases[1][p - bases[0]] = 1; }
__device__ void reverse(volatile float *y) { float v[52];
  _Pragma("unroll") for (int i = 0; i < 52; i++) { v[i] = y[i]; if (i % 13 == 0) __syncthreads(); }
  _Pragma("unroll") for (int i = 0; i < 52; i++) { y[52 + i] = v[51 - i]; if (i % 13 == 0) __syncthreads(); } }
__global__ void crowd(float *y) { reverse(y); }
__global__ void __maxnreg__(128) crowd_with_room(float *y) { reverse(y); }
]=]
local ONE, WARP = { grid = 1, block = 1 }, { grid = 1, block = 32 }

local function zeros(count, name) return dev:put(gpu.array("i32", count), name) end

local function launch(name, shape, ...) dev:launch(module:kernel(name), shape, ...) end

function testDetectsSaysWhatIsCovered()
  lu.assertTrue(dev:detects { kind = "oob_read", space = "shared", line = 1 })
  lu.assertTrue(dev:detects { kind = "oob_write", element = -(1 << 30), thread = { 0, 0, 0 } })
  for _, wanted in ipairs { { kind = "oob_write", space = "local" }, { kind = "oob_read", space = "const" },
                            "index_overflow", "uninitialized" } do
    lu.assertFalse(dev:detects(wanted))
  end
end

function testAJumpIntoAnotherLiveBufferIsCaughtAndDropped()
  local y, z = zeros(8, "y"), zeros(8, "z")
  local at = (z.address - y.address) // 4
  gpu.expect({ kind = "oob_write", buffer = "y", element = at, line = 1 }, function() launch("store", ONE, y, at) end)
  lu.assertEquals(z[1], 0)
end

function testAPointerWithAnOffsetMayLieInAnotherBuffer()
  local y, z = zeros(8, "y"), zeros(8, "z")
  launch("store", ONE, gpu.scalar("ptr", y.address + 8), (z.address - y.address) // 4)
  lu.assertEquals(z[3], 1)
end

function testADifferenceOfPointersLeadsToTheOtherBuffer()
  local a, b = zeros(8), zeros(8)
  launch("rebase", ONE, a, dev:put("ptr", { b }))
  lu.assertEquals({ a[1], b[1] }, { 0, 1 })
end

function testAPointerLessALoadedBaseIsAnIndex()
  local a, b = zeros(8), zeros(8)
  launch("mirror", ONE, a, dev:put("ptr", { a, b }))
  lu.assertEquals({ a[1], b[1] }, { 0, 1 })
end

function testASliceIsABoundAndItsBufferIsNot()
  local x = dev:put(gpu.array("i32", 96, 7), "x")
  local found = gpu.expect({ kind = "oob_read", buffer = "part", element = 32, line = 2 }, function()
    launch("copy", WARP, x:slice(0, 32, "part"), x:view(64, 32), 2)
  end)
  lu.assertEquals({ found.count, x[94], x[95] }, { 2, 7, 0 })
  launch("copy", WARP, x:view(0, 32), x:slice(64, 32), 2)
end

function testAPokeIsHeldToItsBufferOrSliceAtAnyDistance()
  local x, z = dev:put("u8", { 0, 0, 0, 0 }, "x"), zeros(1)
  for _, case in ipairs { { x, z.address - x.address, "abcd", z.address - x.address, 4 }, { x, -2, "abc", -2, 2 },
                          { x:slice(1, 2, "part"), 1, "def", 2, 2 } } do
    local target, offset, bytes, first_outside, count = table.unpack(case)
    local found = gpu.expect("oob_write", function() dev.default_stream:poke(target, offset, bytes) end)
    lu.assertEquals({ found.byte_offset, found.count }, { first_outside, count })
  end
  lu.assertEquals({ x:get():raw(), z[1] }, { "c\0d\0", 0 })
end

function testAStoredPointerOutlivesItsBuffer()
  local where, gone = dev:alloc("u64", 1), zeros(8, "gone")
  launch("keep", ONE, where:view(0, 1, "ptr"), gone)
  gone:free()
  local successor = zeros(8)
  gpu.expect({ kind = "use_after_free", buffer = "gone", element = 3, line = 3 }, function()
    launch("follow", ONE, where:view(0, 1, "ptr"), 3)
  end)
  lu.assertEquals(successor[4], 0)
end

function testLaunchesOnSeveralStreamsKeepTheirOwnBounds()
  for size = 1, 6 do dev:stream():launch(module:kernel "store", ONE, zeros(size, "y" .. size), 3) end
  local buffers = {}
  for i, found in ipairs(gpu.take_findings()) do buffers[i] = found.buffer end
  lu.assertEquals(buffers, { "y1", "y2", "y3" })
end

function testACleanLaunchFollowsABadOne()
  local y = zeros(8, "y")
  gpu.expect("oob_write", function() launch("store", ONE, y, 8) end)
  launch("store", ONE, y, 7)
  gpu.check()
end

function testABlockThatJustFitsItsRegistersStillDoes()
  for _, name in ipairs { "crowd", "crowd_with_room" } do
    launch(name, { grid = 1, block = 1024 }, dev:put(gpu.array("f32", 104)))
  end
end

function testFragmentsAreCheckedAsAWhole()
  local fragments = dev:load("forms.cu"):kernel "fragments"
  local input, out = dev:put(gpu.array("f32", 256, 2), "in"), dev:put(gpu.array("f32", 256), "out")
  dev:launch(fragments, WARP, 0, input, out, 16)
  gpu.assert_equal(out, input)
  gpu.expect({ kind = "oob_write", buffer = "out", element = 256 }, function()
    dev:launch(fragments, WARP, 2, input, out, 16)
  end)
  gpu.expect({ kind = "oob_read", buffer = "in", element = 256 }, function()
    dev:launch(fragments, WARP, 0, input, out, 24)
  end)
  gpu.assert_equal(out, gpu.array("f32", 256))
  -- The tile's extent in bits is a multiple of 2^32, plus one row.
  gpu.expect({ kind = "oob_read", buffer = "in" }, function() dev:launch(fragments, WARP, 0, input, out, 1 << 27) end)
end
