-- malloc and free in a kernel.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local SOURCE = [[
__global__ void make(int **rows, long bytes) { rows[threadIdx.x] = (int *)malloc(bytes); }
__global__ void put(int **rows, int at) { rows[threadIdx.x][at] = threadIdx.x + 1; }
__global__ void get(int **rows, int at, int *out) { int x = rows[threadIdx.x][at]; if (x > 0) out[threadIdx.x] = x; }
__global__ void drop(int **rows, int skew) { free(rows[threadIdx.x] + skew); }
__global__ void brief(int *out, int late) {
  volatile int *own = new int[2];
  own[0] = own[1] = threadIdx.x;
  if (!late) out[threadIdx.x] = own[0] + own[1];
  delete[] own;
  if (late) out[threadIdx.x] = own[1];
}
__global__ void share(int *out, int freer, int syncs) {
  __shared__ int *block;
  if (threadIdx.x == 0) *(block = (int *)malloc(4)) = 7;
  __syncthreads();
  out[threadIdx.x] = *block;
  if (syncs) __syncthreads();
  if (threadIdx.x == freer) free(block);
}
__global__ void last_frees(int **rows, int *out, unsigned *left) {
  out[blockIdx.x] = rows[0][0];
  __threadfence();
  if (atomicSub(left, 1) == 1) { __threadfence(); free(rows[0]); }
}]]

local function launch(name, ...) dev:launch(dev:compile(SOURCE):kernel(name), { grid = 1, block = 3 }, ...) end

local function made(bytes)
  local rows = dev:alloc("u64", 3)
  launch("make", rows, bytes)
  return rows
end

TestHeap = {}

function TestHeap.setUp() gpu.requires("oob_read", "uninitialized") end

function TestHeap.testBlocksLastFromOneLaunchToTheNext()
  local out = dev:alloc("i32", 3)
  gpu.no_leaks(function()
    local rows <close> = made(40)
    launch("put", rows, 9)
    launch("get", rows, 9, out)
    launch("drop", rows, 0)
  end)
  gpu.assert_equal(out, { 1, 2, 3 })
  launch("brief", out, 0)
  gpu.assert_equal(out, { 0, 2, 4 })
end

function TestHeap.testAFullHeapGivesNull()
  local rows = made(3 << 20)
  lu.assertEquals({ rows[1] ~= 0, rows[2] ~= 0, rows[3] }, { true, true, 0 })
  launch("drop", rows, 0)
end

function TestHeap.testABlockHasBoundsAndStartsUndefined()
  local rows = made(40)
  local finding = gpu.expect({ kind = "oob_write", line = 2, byte_offset = 40 }, function() launch("put", rows, 10) end)
  lu.assertStrMatches(finding.message, ".*allocated at [^\n]*:1%D.*")
  gpu.expect({ kind = "uninitialized", line = 3 }, function() launch("get", rows, 0, dev:alloc("i32", 3)) end)
end

function TestHeap.testAFreedBlockIsGoneAtOnceAndStaysGone()
  gpu.expect({ kind = "use_after_free", line = 10 }, function() launch("brief", dev:alloc("i32", 3), 1) end)
  local rows = made(4)
  launch("drop", rows, 0)
  gpu.expect({ kind = "use_after_free", line = 2 }, function() launch("put", rows, 0) end)
  gpu.expect({ kind = "use_after_free", line = 4, message = "freed already" }, function() launch("drop", rows, 0) end)
end

function TestHeap.testAFreeMustFollowEveryThreadsAccess()
  gpu.requires "data_race"
  local share, out = dev:compile(SOURCE):kernel "share", dev:alloc("i32", 64)
  dev:launch(share, { grid = 1, block = 64 }, out, 0, 1)
  -- Within a warp the loads all come before the free, which only the race check can fault.
  gpu.expect({ kind = "data_race", line = 18, message = "a free of" }, function()
    dev:launch(share, { grid = 1, block = 32 }, out, 0, 0)
  end)
  local rows = made(4)
  launch("put", rows, 0)
  dev:launch(dev:compile(SOURCE):kernel "last_frees", { grid = 5, block = 1 }, rows, out, dev:put("u32", { 5 }))
end

function TestHeap.testStreamsRaceOnABlock()
  gpu.requires "data_race"
  for _, second in ipairs { "put", "drop" } do
    local rows, module = made(4), dev:compile(SOURCE)
    dev:sync()
    gpu.expect({ kind = "stream_race", buffer = "heap block" }, function()
      dev:stream():launch(module:kernel "put", { grid = 1, block = 1 }, rows, 0)
      dev:stream():launch(module:kernel(second), { grid = 1, block = 1 }, rows, 0)
    end)
  end
end

function TestHeap.testOnlyABlocksStartCanBeFreed()
  gpu.expect({ kind = "invalid_operation", line = 4 }, function() launch("drop", made(8), 1) end)
end

function TestHeap.testABlockThatIsNeverFreedLeaks()
  local leak = gpu.expect("leak", function() gpu.no_leaks(function() made(8):free() end) end)
  lu.assertEquals({ leak.buffer, leak.count }, { "heap block", 3 })
end
