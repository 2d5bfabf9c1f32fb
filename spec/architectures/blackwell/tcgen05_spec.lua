-- Tensor memory and its products against plain matrices, and their hazards.
local gpu = require "gpuharness"
local products = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../products.lua")
local BITS, vector, twins = products.BITS, products.vector, products.twins

local VERSION = 1 << 46 -- of a matrix descriptor
local SYNC, SYNC_PAIR = "bar.sync 0;", "barrier.cluster.arrive; barrier.cluster.wait;"
local WAIT_LD, WAIT_ST = "tcgen05.wait::ld.sync.aligned;", "tcgen05.wait::st.sync.aligned;"
local AWAIT = "{ W: mbarrier.try_wait.parity.shared.b64 q, [bar], 0; @!q bra W; }"

local function setUp() gpu.requires { arch = "sm_100a" } end

local function in_warp_0(instruction) return "setp.eq.u32 q, w, 0; @q " .. instruction end

-- The address goes to `base`, and that of the warp's lanes to `own`.
local function allocate(columns, blocks)
  return in_warp_0(("tcgen05.alloc.cta_group::%d.sync.aligned.shared::cta.b32 [slot], %d; "):format(
    blocks or 1, columns))
    .. "bar.sync 0; ld.shared.u32 base, [slot]; mad.lo.u32 own, w, 0x200000, base;"
end

local function free(columns, blocks)
  return in_warp_0(("tcgen05.dealloc.cta_group::%d.sync.aligned.b32 base, %d;"):format(blocks or 1, columns))
end

local function store(count)
  return ("tcgen05.st.sync.aligned.32x32b.x%d.b32 [own], %s;"):format(count, vector(0, count))
end

local function load(count)
  return ("tcgen05.ld.sync.aligned.32x32b.x%d.b32 %s, [own];"):format(count, vector(0, count))
end

local COMMIT = "@p tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [bar];"
local COMMIT_PAIR = "{ .reg .b16 both; mov.b16 both, 3; "
  .. "@p tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [bar], both; }"

-- Thread i of a block starts lane i with its first `columns` registers, and gets them back after the work.
local function around(work, columns, blocks)
  local sync = blocks == 2 and SYNC_PAIR or SYNC
  return { allocate(columns, blocks), store(columns), WAIT_ST, sync, work, load(columns), WAIT_LD, sync,
    free(columns, blocks) }
end

TestMoves = { setUp = setUp }

-- The lane and the column of a thread's register, from CuTe's layouts, for two repeats of each shape.
for shape, case in pairs {
  ["16x64b"] = { 2, function(t, r) return t % 2 * 8 + t // 4, t // 2 % 2 + 2 * r end },
  ["16x128b"] = { 4, function(t, r) return t // 4 + r % 2 * 8, t % 4 + r // 2 * 4 end },
  ["16x256b"] = { 8, function(t, r) return t // 4 + r // 2 % 2 * 8, t % 4 * 2 + r % 2 + r // 4 * 8 end },
  ["16x32bx2"] = { 2, function(t, r) return t % 16, r end, split = 6 },
  ["32x32b"] = { 2, function(t, r) return t, r end },
} do
  for step, packing in ipairs { "", "pack::16b." } do
    local count, first = case[1], shape == "32x32b" and 0 or 16
    local function cell(thread, register)
      local lane, column = case[2](thread % 32, register)
      return (thread // 32 * 32 + first + lane) * 64 + 1 + column * step + (case.split or 0) * (thread % 32 // 16)
    end
    local address = ("[own + %d]%s"):format(first << 16 | 1, case.split and ", " .. case.split or "")
    local with = { registers = 64, input = function(thread, register) return thread * 64 + register end }
    local function expected(thread, register)
      local low = register < count and cell(thread, register) or nil
      return low and step == 2 and low | low + 1 << 16 or low
    end
    local function move(verb, operands)
      return ("tcgen05.%s.sync.aligned.%s.x2.%s%sb32 %s;"):format(
        verb, shape, verb == "st" and step == 2 and "un" or "", packing, operands)
    end
    local load_part = move("ld", vector(0, count) .. ", " .. address)
    TestMoves[("test_%s%s"):format(shape, step == 2 and "_packed" or "")] = function()
      products.check({ allocate(64), store(64), WAIT_ST, load_part, WAIT_LD, SYNC, free(64) }, with, expected)
      products.check({ allocate(64), move("st", address .. ", " .. vector(0, count)), WAIT_ST, load_part, WAIT_LD,
        SYNC, free(64) },
        with, function() end)
    end
  end
end

for shape, case in pairs {
  ["128x256b"] = { 128, 8, function(lane) return lane end },
  ["128x128b"] = { 128, 4, function(lane) return lane end },
  ["64x128b.warpx2::02_13"] = { 64, 4, function(lane) return lane % 64 end },
  ["64x128b.warpx2::01_23"] = { 64, 4, function(lane) return lane // 64 * 32 + lane % 32 end },
  ["32x128b.warpx4"] = { 32, 4, function(lane) return lane % 32 end },
  ["128x128b.b8x16.b6x16_p32"] = { 128, 4, function(lane) return lane end, "e3m2" },
  ["128x128b.b8x16.b4x16_p64"] = { 128, 4, function(lane) return lane end, "e2m1" },
} do
  TestMoves["test_a_copy_of_" .. shape:gsub("%W+", "_")] = function()
    local type, image = case[4] or "s8", {}
    local rows = products.random(case[1], 4 * case[2], type)
    local with = { images = { image }, registers = 32,
      a = products.place(image, rows, type, { start = 0, swizzle = 32, pitch = 8 }) | VERSION }
    products.check(around(("@p tcgen05.cp.cta_group::1.%s [base], da;"):format(shape) .. COMMIT .. AWAIT, 32), with,
      function(lane, column) return column < case[2] and products.word(rows[case[3](lane)], column, type, 8) or nil end)
  end
end

TestProducts = { setUp = setUp }

local CODES = { f16 = 0, bf16 = 1, tf32 = 2, e4m3 = 0, e5m2 = 1, e2m3 = 3, e3m2 = 4, e2m1 = 5, u8 = 0, s8 = 1, f32 = 1,
  s32 = 2 }
local A, METADATA, A_SCALES, B_SCALES = 64, 72, 80, 88 -- columns; D starts at 0

local function describe(case, types, pitch)
  local function flag(value, bit) return value and 1 << bit or 0 end
  local factors = pitch == 4 and 1 << 7 | 1 << 10 or CODES[types[2]] << 7 | CODES[types[3]] << 10
  local rest = case.scales and case.scales[3] << 4 | case.scales[3] << 29 | flag(case.scales[2] == "ue8m0", 23)
    or CODES[types[1]] << 4
  return factors | rest | (case.selector or 0) | flag(case.selector, 2) | flag(case.negates, 14)
    | flag(case.a and case.a.transposed, 15)
    | flag(case.b.transposed, 16) | case[4] >> 3 << 17 | case[3] >> 4 << 24
end

local function instruction(case, descriptor, blocks)
  local function at(column) return ("[base + %d]"):format((case.lane or 0) << 16 | column) end
  return ("mov.b32 v, 0; mov.b32 u, 4; setp.eq.and.u32 p, b, 0, p; "
    .. "@p tcgen05.mma%s.cta_group::%d.kind::%s%s %s, %s, db, %s%d, %s%s;"):format(
    case.ws and ".ws" or case.selector and ".sp" or "", blocks, case[1],
    case.scales and (".block_scale.scale_vec::%dX"):format(case.scales[1]) or "", at(0), case.a and "da" or at(A),
    case.selector and at(METADATA) .. ", " or "", descriptor, case.scales and at(A_SCALES) .. ", " .. at(B_SCALES)
      .. ", " or "",
    case.tail or "1") .. (blocks == 2 and COMMIT_PAIR or COMMIT) .. AWAIT
end

local function lines_of(matrix, first, count) return table.move(matrix, first, first + count - 1, 0, {}) end

-- The row of the whole product that a thread's lane holds, and its first column; nil for a lane that is not used.
local function place_of(case, rows, parts, thread)
  local lane = thread % 128
  if rows * parts == 128 then return thread // 128 * rows + lane % rows, lane // rows * case[4] // parts end
  if lane & 16 == (case.lane or 0) then return thread // 128 * rows + lane // 32 * 16 + lane % 16, 0 end
end

local function metadata_of(groups, pitch, row, column)
  local word = 0
  for i = 0, 7 do
    word = word | (pitch > 8 and groups[row & ~8 | i // 4 * 8][(row & 8) // 2 + i % 4]
      or groups[row][8 * column + i]) << 4 * i
  end
  return word
end

-- A case has the kind, the types, M and N. `a` and `b` say how those lie in shared memory; without `a`, A is in tensor
-- memory. `scales` has their count, their type and their first byte.
local function check(case)
  local types, blocks = { case[2]:match "(%w+)%.(%w+)%.(%w+)" }, case.pair and 2 or 1
  local pitch, m, n = case[1]:find "f8" and 8 or BITS[types[2]], case[3], case[4]
  local rows, images, with = m // blocks, {}, { registers = 128 }
  local parts = (case.ws or case.pair and not case.selector) and 128 // rows or 1
  math.randomseed(m, n)
  local held, b = products.random(m, 256 // pitch, types[2]),
    products.random(n, (case.selector and 512 or 256) // pitch, types[3])
  local a, scaled_b, c, groups, a_scales, b_scales = held, b, products.random(m, n, types[1]), nil, nil, nil
  if case.selector then a, groups = products.spread(held, types[2], pitch == 4) end
  if case.scales then
    a, a_scales = products.scale(a, case.scales[1], case.scales[2])
    scaled_b, b_scales = products.scale(b, case.scales[1], case.scales[2])
  end
  local d = products.multiply(a, scaled_b, c, case.negates and -1, case.weight)
  for i = 1, blocks do
    local function place(matrix, count, type, how)
      return products.place(images[i], lines_of(matrix, (i - 1) * count, count), type,
        { start = how.start, swizzle = how.swizzle, transposed = how.transposed, pitch = pitch }) | VERSION
    end
    images[i] = {}
    with.images, with.a, with.b = images, case.a and place(held, rows, types[2], case.a),
      place(b, n // blocks, types[3], case.b)
  end
  local function sum(matrix, thread, column)
    local row, first = place_of(case, rows, parts, thread)
    return row and column < n // parts and products.encode(types[1], matrix[row][first + column]) or nil
  end
  function with.input(thread, column)
    local row, first = place_of(case, rows, parts, thread)
    if not row or column < A then return sum(c, thread, column) end
    if column < METADATA then return products.word(held[row], column - A, types[2], pitch) end
    local part = column - METADATA - (case.selector or 0)
    if groups and part >= 0 and part < (#groups[0] + 1) // 8 then return metadata_of(groups, pitch, row, part) end
    if not case.scales or column < A_SCALES then return nil end
    local word = column < B_SCALES and a_scales[row - row % rows + (column - A_SCALES) * 32 + thread % 32]
      or column >= B_SCALES and b_scales[first + (column - B_SCALES) * 32 + thread % 32]
    return word and word << 8 * case.scales[3] or nil
  end
  products.check(around(instruction(case, describe(case, types, pitch), blocks), 128, blocks), with,
    function(thread, column) return thread ~= case.disabled and sum(d, thread, column) or nil end)
end

local IN_A, IN_B = { start = 0, swizzle = 32 }, { start = 4096, swizzle = 64 }

local function transposed(start, swizzle) return { start = start, swizzle = swizzle, transposed = true } end

for name, case in pairs {
  whole_lanes = { "f16", "f32.bf16.bf16", 128, 24, a = IN_A, b = { start = 4096 }, negates = true },
  the_upper_half_lanes = { "f16", "f16.f16.f16", 64, 16, b = IN_B, lane = 16 },
  a_weight_and_a_disabled_lane = { "f16", "f32.f16.f16", 128, 8, b = IN_B, tail = "{v, u, v, v}, p, 2", weight = 0.25,
    disabled = 34 },
  transposed_tf32 = { "tf32", "f32.tf32.tf32", 64, 64, a = transposed(0, 128), b = transposed(4096, 128), tail = "0",
    weight = 0 },
  transposed_bytes = { "i8", "s32.s8.u8", 64, 48, a = transposed(0, 64), b = transposed(4096, 32) },
  six_and_four_bits = { "f8f6f4", "f32.e2m3.e2m1", 128, 16, a = IN_A, b = IN_B },
  four_bits_in_tensor_memory = { "f8f6f4", "f32.e2m1.e3m2", 128, 16, b = IN_B },
  a_pair = { "f16", "f32.f16.f16", 256, 32, a = IN_A, b = IN_B, pair = true },
  a_pair_of_64_rows = { "f16", "f32.f16.f16", 128, 64, b = IN_B, pair = true },
  stationary_weights = { "f16", "f32.f16.f16", 32, 64, a = IN_A, b = IN_B, ws = true },
  one_scale = { "mxf8f6f4", "f32.e4m3.e2m1", 128, 40, a = IN_A, b = IN_B, scales = { 1, "ue8m0", 3 } },
  two_scales_in_a_pair = { "mxf4", "f32.e2m1.e2m1", 128, 64, a = IN_A, b = IN_B, scales = { 2, "ue8m0", 2 },
    pair = true },
  four_scales = { "mxf4nvf4", "f32.e2m1.e2m1", 128, 16, a = IN_A, b = IN_B, scales = { 4, "ue4m3", 0 } },
  sparse_f16 = { "f16", "f32.f16.f16", 128, 16, a = IN_A, b = IN_B, selector = 1 },
  sparse_bytes = { "i8", "s32.s8.s8", 128, 16, a = IN_A, b = IN_B, selector = 0 },
} do
  TestProducts["test_" .. name] = function() check(case) end
end

TestHazards = { setUp = setUp }

-- All of A's rows, and B, are the tile's first 256 bytes.
local WITH = { bytes = 256, a = 8 << 16 | VERSION, b = 8 << 16 | VERSION, registers = 8 }

local function product(adds, rows)
  return ("@p tcgen05.mma.cta_group::1.kind::f16 [base], da, db, %d, %d;"):format(
    1 << 4 | 1 << 17 | (rows or 128) >> 4 << 24, adds or 0)
end

local START, PRODUCT, FREE = allocate(32), product(), SYNC .. free(32)
local FILL, FINISH = store(8) .. WAIT_ST, COMMIT .. AWAIT

local function race(line, other) return { kind = "data_race", line = line, other = other } end

local function misuse(line, message, other)
  return { kind = "invalid_operation", line = line, message = message, other = other }
end

for name, case in pairs {
  a_result_read_before_the_barrier = { { START, PRODUCT, COMMIT, { good = AWAIT }, SYNC, load(8), WAIT_LD, AWAIT,
    FREE }, race(6, 2) },
  a_commit_that_comes_too_soon = { { START, { bad = COMMIT }, PRODUCT, { good = COMMIT }, AWAIT .. SYNC, load(8),
    WAIT_LD,
    { bad = SYNC .. COMMIT .. AWAIT:gsub("0; @", "1; @") }, FREE }, race(6, 3) },
  a_store_that_is_not_waited_for = { { START, store(8), { good = WAIT_ST }, SYNC, product(1), FINISH, FREE },
    race(5, 2) },
  a_load_that_is_not_waited_for = { { START .. FILL, load(8), { good = WAIT_LD }, SYNC, PRODUCT, FINISH, FREE },
    race(5, 2) },
  using_a_load_waits_for_it = { { START .. FILL, load(8), { good = "add.u32 r0, r0, 1;" }, FREE }, race(4, 2) },
  freed_in_flight = { { START, PRODUCT, COMMIT, { good = AWAIT }, FREE, AWAIT }, race(5, 2) },
  a_factor_overwritten_in_flight = { { START, PRODUCT, COMMIT, { good = AWAIT }, "@p st.shared.u32 [tile], t;", AWAIT,
    FREE }, race(5, 2) },
  an_undefined_accumulator = { { START, { good = PRODUCT, bad = product(1) }, FINISH, load(8), WAIT_LD, FREE },
    { kind = "uninitialized" } },
  columns_past_the_allocation = { { START, { bad = "add.u32 own, own, 25;" }, FILL, FREE },
    { kind = "oob_write", line = 3, other = 1 } },
  used_after_it_is_freed = { { START .. FILL, { bad = FREE .. SYNC }, load(8) .. WAIT_LD, { good = FREE } },
    { kind = "use_after_free", line = 3, other = 2 } },
  never_freed = { { START, { good = FREE } }, misuse(1, "without freeing") },
  lanes_of_another_warp = { { START, { bad = "mov.b32 own, base;" }, FILL, FREE }, misuse(3, "the warp's lanes") },
  allocated_after_relinquishing = { { { bad = in_warp_0 "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" },
    START, FREE },
    misuse(2, "is allocated", 1) },
  a_count_that_is_no_power_of_two = { { in_warp_0 "mov.u32 v, 64;", { bad = "mov.u32 v, 96;" },
    (allocate(64):gsub("%[slot%], 64", "[slot], v")), SYNC .. free(64) }, misuse(3, "power of two") },
  a_shape_that_does_not_exist = { { START, { good = PRODUCT, bad = product(0, 96) }, FINISH, FREE },
    misuse(2, "M = 96") },
  no_room = { { allocate(512), { good = SYNC .. free(512) }, allocate(512), SYNC .. free(512) },
    { kind = "deadlock" } },
} do
  TestHazards["test_" .. name] = twins(case[1], WITH, case[2])
end

TestMatricesOfBytes = { setUp = setUp }

-- Lane i names row i, of 16 bytes. The places are from CuTe's layouts.
local ROW = "mad.lo.u32 v, t, 16, s;"

local function ramp()
  local image = {}
  for word = 0, 63 do image[word] = 0x03020100 + word * 0x04040404 end
  return image
end

function TestMatricesOfBytes.test_a_transposed_load()
  products.check({ ROW, "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r0, r1}, [v];" },
    { threads = 32, registers = 2, images = { ramp() } },
    function(lane, register) return 0x30201000 + (lane % 4 * 64 + lane // 4 + 8 * register) * 0x01010101 end)
end

function TestMatricesOfBytes.test_a_transposed_store()
  products.check({ ROW, "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [v], {r0};", SYNC,
    "mad.lo.u32 v, t, 4, s; ld.shared.u32 r0, [v];" },
    { threads = 32, registers = 1, bytes = 128,
      input = function(lane) return 0x18081000 + (lane % 4 * 32 + lane // 4) * 0x01010101 end },
    function(lane) return ramp()[lane] end)
end

function TestMatricesOfBytes.test_narrow_elements_are_widened()
  for type, format in pairs { u4 = "b4x16_p64", e3m2 = "b6x16_p32" } do
    local rows, image = products.random(8, 16, type), {}
    products.place(image, rows, type, { start = 0, pitch = 8 })
    products.check({ ROW, "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16." .. format .. " {r0}, [v];" },
      { threads = 32, registers = 1, images = { image } },
        function(lane) return products.word(rows[lane // 4], lane % 4, type, 8) end)
  end
end
