-- wgmma against a plain product, and its hazards.
local gpu = require "gpuharness"
local products = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../products.lua")
local BITS, vector, twins = products.BITS, products.vector, products.twins

local FENCE, COMMIT, WAIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;",
  "wgmma.wait_group.sync.aligned 0;"

local function setUp() gpu.requires { arch = "sm_90a" } end

-- A case has the types and N. `a` and `b` say how those lie in shared memory; without `a`, A is in registers.
local function check(case)
  local d_type, a_type, b_type = case[1]:match "(%w+)%.(%w+)%.(%w+)"
  local n, bits, image = case[2], BITS[a_type], {}
  local k, sums = 256 // bits * (case.selector and 2 or 1), n * BITS[d_type] // 64
  math.randomseed(n, k)
  local held, b, c = products.random(64, 256 // bits, a_type), products.random(n, k, b_type),
    products.random(64, n, d_type)
  local a, groups = held, nil
  if case.selector then a, groups = products.spread(held, a_type) end
  local signs = case.signs or { 1, 1 }
  local d = products.multiply(a, b, c, signs[1] * signs[2], case.adds or 1)
  local operands = { vector(0, sums), case.a and "da" or vector(sums, 4), "db" }
  if groups then operands[#operands + 1] = ("r%d, %d"):format(sums + 4, case.selector) end
  operands[#operands + 1] = case.adds or 1
  if d_type ~= "s32" then operands[#operands + 1] = table.concat(signs, ", ") end
  if bits == 16 and case.a then operands[#operands + 1] = case.a.transposed and 1 or 0 end
  if bits == 16 then operands[#operands + 1] = case.b.transposed and 1 or 0 end
  local product = ("wgmma.mma_async%s.sync.aligned.m64n%dk%d.%s %s;"):format(groups and ".sp" or "", n, k, case[1],
    table.concat(operands, ", "))
  products.check({ FENCE, product, COMMIT, WAIT }, {
    images = { image }, registers = sums + 5,
    a = case.a and products.place(image, held, a_type, case.a), b = products.place(image, b, b_type, case.b),
    input = function(thread, register)
      if register < sums then return products.register_of_d(c, d_type, thread, register) end
      if register == sums + 4 then return groups and products.metadata(groups, bits, thread, case.selector) end
      local row, word = products.in_a(thread, register - sums)
      return products.word(held[row], word, a_type, bits)
    end,
  }, function(thread, register) return register < sums and products.register_of_d(d, d_type, thread, register)
    or nil end)
end

TestProducts = { setUp = setUp }

local A, B = { start = 0, swizzle = 32 }, { start = 2048, swizzle = 64 }

for name, case in pairs {
  the_widest = { "f32.f16.f16", 256, a = A, b = B },
  a_in_registers = { "f32.bf16.bf16", 24, b = B },
  sums_of_f16 = { "f16.f16.f16", 40, a = A, b = B, signs = { -1, -1 } },
  tf32 = { "f32.tf32.tf32", 16, b = B, signs = { 1, -1 } },
  mixed_f8 = { "f32.e4m3.e5m2", 16, b = B, adds = 0 },
  f8_into_f16 = { "f16.e5m2.e4m3", 8, a = A, b = B },
  mixed_bytes = { "s32.s8.u8", 48, b = B },
  single_bits = { "s32.b1.b1.and.popc", 16, a = A, b = B },
  single_bits_in_registers = { "s32.b1.b1.and.popc", 8, b = B },
  a_base_offset = { "f32.f16.f16", 16, b = { start = 384, swizzle = 128 } },
  sparse_f16 = { "f32.f16.f16", 16, a = A, b = B, selector = 1 },
  sparse_and_transposed = { "f32.bf16.bf16", 16, b = { start = 0, transposed = true }, selector = 0 },
  sparse_tf32 = { "f32.tf32.tf32", 16, b = { start = 0 }, selector = 1 },
  sparse_bytes = { "s32.s8.s8", 16, b = B, selector = 0 },
} do
  TestProducts["test_" .. name] = function() check(case) end
end

for _, swizzle in ipairs { 16, 32, 64, 128 } do
  for major, transposed in pairs { k = false, mn = true } do
    TestProducts[("test_%s_major_in_spans_of_%d"):format(major, swizzle)] = function()
      check { "f32.f16.f16", 80, a = { start = 0, swizzle = swizzle, transposed = transposed },
        b = { start = 8192, swizzle = swizzle, transposed = transposed } }
    end
  end
end

function TestProducts.test_integers_wrap_unless_they_saturate()
  for modifier, sum in pairs { [""] = 0x80000010, [".satfinite"] = 0x7FFFFFFF } do
    local image = {}
    local b = products.place(image, products.matrix(8, 32, function() return 1 end), "s8", { start = 0 })
    local product = "wgmma.mma_async.sync.aligned.m64n8k32" .. modifier
      .. ".s32.s8.s8 {r0, r1, r2, r3}, {r4, r5, r6, r7}, db, 1;"
    products.check({ FENCE, product, COMMIT, WAIT },
      { images = { image }, b = b, registers = 8, input = function(_, register) return register < 4 and 0x7FFFFFF0
        or 0x01010101 end },
      function(_, register) return register < 4 and sum or nil end)
  end
end

TestHazards = { setUp = setUp }

-- B is the tile's first 256 bytes.
local WITH = { bytes = 256, b = 8 << 16, registers = 12 }

local function product(first, adds, descriptor)
  return ("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 %s, {r8, r9, r10, r11}, %s, %d, 1, 1, 0;")
    :format(vector(first or 0, 4), descriptor or "db", adds or 1)
end

local PRODUCT, FINISH = product(), COMMIT .. WAIT

local function race(line, other, message)
  return { kind = "data_race", line = line, other = other, message = message }
end

for name, case in pairs {
  an_accumulator_read_early = { { FENCE, PRODUCT, COMMIT, { good = WAIT }, "add.f32 r4, r0, r1;", WAIT },
    race(5, 2, "is read") },
  an_accumulator_written_early = { { FENCE, PRODUCT, COMMIT, { good = WAIT }, "mov.b32 r1, 0;", WAIT },
    race(5, 2, "overwritten") },
  a_written_early = { { FENCE, PRODUCT, COMMIT, { good = WAIT }, "add.u32 r9, r8, 1;", WAIT }, race(5, 2, "of A") },
  a_product_that_is_not_committed = { { FENCE, PRODUCT, { good = COMMIT }, WAIT, "neg.f32 r4, r0;", FINISH },
    race(5, 2) },
  the_latest_group_is_still_in_flight = { { FENCE, PRODUCT .. COMMIT, product(4) .. COMMIT,
    "wgmma.wait_group.sync.aligned 1;",
    { good = "neg.f32 r0, r0;", bad = "neg.f32 r0, r4;" }, WAIT }, race(5, 3) },
  a_move_carries_the_hazard_along = { { FENCE, PRODUCT .. COMMIT, "mov.b32 v, r0;", { good = WAIT }, "neg.f32 r4, v;",
    WAIT }, race(5, 2) },
  no_first_fence = { { { good = FENCE }, PRODUCT, FINISH }, race(2, nil, "wgmma.fence") },
  no_fence_after_scaling = { { FENCE, PRODUCT .. FINISH, "add.f32 r0, r0, r0;", { good = FENCE }, PRODUCT, FINISH },
    race(5, 3, "wgmma.fence") },
  a_fence_that_comes_too_soon = { { FENCE, "mov.b32 r8, 0;", { good = FENCE }, PRODUCT, FINISH },
    race(4, 2, "wgmma.fence") },
  no_fence_between_shapes = { { FENCE, PRODUCT, { good = FENCE },
    "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {r0, r1, r2, r3}, {r8, r9, r10, r11}, db, 1, 1, 1;", FINISH },
      race(4, 2) },
  b_overwritten_in_flight = { { FENCE, PRODUCT, COMMIT, { good = WAIT }, "bar.sync 0;", "@p st.shared.u32 [tile], t;",
    WAIT }, race(6, 2) },
  no_proxy_fence = { { "@p st.shared.u32 [tile], t;", { good = "fence.proxy.async;" }, "bar.sync 0;", FENCE, PRODUCT,
    FINISH }, race() },
  a_descriptor_past_the_end = { { { bad = "add.u64 db, db, 1;" }, FENCE, PRODUCT, FINISH },
    { kind = "oob_read", line = 3 } },
  a_warp_that_exits = { { { bad = "setp.eq.u32 q, w, 2; @q exit;" }, FENCE, PRODUCT, FINISH },
    { kind = "barrier_divergence", line = 3 } },
  warps_at_different_products = { { FENCE, { good = "setp.eq.u32 q, b, 1;", bad = "setp.eq.u32 q, w, 1;" }, "@q "
    .. PRODUCT, "@!q " .. PRODUCT, FINISH },
    { kind = "barrier_divergence", line = 3, other = 4 } },
  warps_with_different_descriptors = { { { bad = "setp.eq.u32 q, w, 3; @q sub.u64 db, db, 0x10000;" }, FENCE, PRODUCT,
    FINISH },
    { kind = "invalid_operation", line = 3, message = "same descriptors" } },
  an_undefined_accumulator = { { "mov.b32 r0, r20;", FENCE, { good = product(0, 0), bad = PRODUCT }, FINISH },
    { kind = "uninitialized" } },
} do
  TestHazards["test_" .. name] = twins(case[1], WITH, case[2])
end

-- Only B's last row is unwritten, which is column 7 of D: the odd registers of the last lane in each quad.
TestHazards.test_an_undefined_element_spoils_only_its_column = twins({ FENCE, PRODUCT, FINISH,
  { good = "and.b32 v, t, 3; setp.eq.u32 q, v, 3; @q mov.b32 r1, 0; @q mov.b32 r3, 0;" } },
  { bytes = 256, filled = 252, b = 8 << 16, registers = 12 }, { kind = "uninitialized" })

function TestHazards.test_a_block_with_too_few_warps()
  gpu.requires "barrier_divergence"
  gpu.expect({ kind = "barrier_divergence", message = "the block has fewer" }, function()
    products.launch({ FENCE, PRODUCT, FINISH }, { bytes = 256, b = 8 << 16, registers = 12, threads = 64 })
  end)
end

function TestHazards.test_a_load_after_the_fence_in_an_inlined_function()
  gpu.requires "data_race"
  local dev = gpu.device()
  local module = dev:compile([[#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
    template <bool IS_LATE> __device__ __forceinline__ void multiply(int *x, float *y) {
      __shared__ alignas(128) int b[64];
      if (threadIdx.x < 64) b[threadIdx.x] = 0;
      ASM("fence.proxy.async; bar.sync 0;" ::);
      float d[4];
      int a = IS_LATE ? 0 : x[0];
      ASM("wgmma.fence.sync.aligned;" ::);
      if (IS_LATE) a = x[0];
      ASM("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 0, 1, 1, 0;"
          "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
          : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) : "r"(a), "l"(__cvta_generic_to_shared(b) >> 4 | 8 << 16));
      y[threadIdx.x] = d[0];
    }
    __global__ void early(int *x, float *y) { multiply<false>(x, y); }
    __global__ void late(int *x, float *y) { multiply<true>(x, y); }]], { options = { "-arch=sm_90a" } })
  local function run(name)
    dev:launch(module:kernel(name), { grid = 1, block = 128 }, dev:put("i32", { 0 }), dev:alloc("f32", 128))
  end
  run "early"
  gpu.check()
  gpu.expect({ kind = "data_race", message = "wgmma.fence", line = 10, other = { line = 9 } },
    function() run "late" end)
end
