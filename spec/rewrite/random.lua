-- random.lua COUNT [OPTION...]: runs seeded random kernels, right and wrong, and prints their results and findings.
-- They have no races, so any device with exact bounds must print the same.
local gpu, show = require "gpuharness", require "show"
local dev = gpu.device()

local function pick(list) return list[math.random(#list)] end

-- Each has 64 elements, and only those that are read are also compared by their contents.
local SOURCES = {
  "a", "b", "(t & 1 ? a : b)", "rows[t & 1]", "(a + (b - a))", "((int *)((size_t)a + gap))",
  "((int *)((size_t)b & ~15UL))", "(end - 64)", "pair.second",
  "near", "far", "dynamic", "(t & 2 ? near : far)", "(t & 4 ? near : a)", "table", "walker",
}
local SINKS = { "sums", "(t & 1 ? sums : marks)", "rows[2]", "counts", "totals" }
local INDICES = { "t", "63 - t", "t * 5 & 63", "a[t] & 63", "blockIdx.x * 32 + t % 32", "7", "t / 2 + i" }

local function index()
  return ("(%s)%s"):format(pick(INDICES), pick { "", "", " + slip", " - slip", " + (t == 9) * slip * 20" })
end

local function statement(depth)
  local source, sink = pick(SOURCES), pick(SINKS)
  local forms = {
    ("sum += %s[%s];"):format(source, index()),
    ("sum += %s[t / 2 + slip] * %s[t / 2 + 1] + %s[t / 2 + 31 + slip];"):format(source, source, source),
    ("{ int4 v = ((const int4 *)%s)[(%s) >> 2]; sum += v.x ^ v.y ^ v.z ^ v.w; }"):format(source, index()),
    ("sum += ((const signed char *)%s)[4 * (%s) + 3];"):format(source, index()),
    ("sum += fetch(%s, %s);"):format(source, index()),
    ("sum += inlined(%s, %s);"):format(source, index()),
    ("atomicAdd(%s + (%s), t);"):format(sink, index()),
    ("flags[%s] = 1;"):format(index()),
    "walker = walker == a ? b : a;",
    "sum += __shfl_xor_sync(__activemask(), 1, 0);",
  }
  if depth == 2 or math.random(3) > 1 then return pick(forms) end
  local head = pick { "if (t % 3)", "if (sum & 1)", "for (int i = 0; i < turns; i++)" }
  return ("%s {\n%s\n%s\n}"):format(head, statement(depth + 1), statement(depth + 1))
end

local KERNEL = [[
extern "C" __global__ void k%d(int *a, int *b, int *end, size_t gap, Pair pair, int **rows, int *sums, int *marks,
                               int *flags, int *out, int slip, int turns) {
  __shared__ __align__(16) int near[64], far[64], counts[64];
  int t = threadIdx.y * 32 + threadIdx.x, i = 0, sum = 0, *walker = a;
  near[t] = t, far[t] = 3 * t, dynamic[t] = 5 * t, counts[t] = 0;
  __syncthreads();
%s
  __syncthreads();
  out[blockIdx.x * 64 + t] = sum + counts[t];
}]]

local count = assert(math.tointeger(arg[1]))
local source = { [[
struct Pair { int n, *first, *second; };
extern __shared__ __align__(16) int dynamic[];
__device__ __align__(16) int table[64] = { 1, 2, 3 }, totals[64];
__device__ __noinline__ int fetch(const int *from, int at) { return from[at]; }
__device__ inline int inlined(const int *from, int at) { return from[at] + 1; }]] }
for k = 1, count do
  local body = {}
  for i = 1, 6 do body[i] = statement(0) end
  source[k + 1] = KERNEL:format(k, table.concat(body, "\n"))
end
local module = dev:compile(table.concat(source, "\n"), { options = { table.unpack(arg, 2) } })

for k = 1, count do
  local a, b = dev:put(gpu.random("i32", 64), "a"), dev:put(gpu.random("i32", 64), "b")
  for _, slip in ipairs { 0, 1, 40 } do
    local sums, marks, flags, out = show.zeros(64, "sums"), show.zeros(64, "marks"), show.zeros(64, "flags"),
      show.zeros(128, "out")
    -- The distance between two buffers is nothing that a GPU could tell from an overrun.
    dev:launch(module:kernel("k" .. k), { grid = 2, block = { 32, 2 }, shared = 256 }, a, b,
      gpu.scalar("ptr", b.address + 256), 0,
      string.pack("<i4xxxxI8I8", 0, a.address, b.address), dev:put("ptr", { a, b, marks }), sums, marks, flags, out,
      slip, 3)
    show.outcome(("k%d slip %d"):format(k, slip), sums, marks, flags, out, module:global("totals", "i32"))
  end
end
