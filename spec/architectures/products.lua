-- Small kernels and plain matrices for the tests of the tensor cores.
--
-- A matrix is a table of lines that run along k: A's rows, or B's columns. Both indices count from 0. Its values are
-- small, so that every device's sums are exact.
local gpu = require "gpuharness"
local dev = gpu.device()

local products = {}

products.BITS = { f32 = 32, s32 = 32, tf32 = 32, f16 = 16, bf16 = 16, e4m3 = 8, e5m2 = 8, s8 = 8, u8 = 8, e2m3 = 6,
  e3m2 = 6, e2m1 = 4, s4 = 4, u4 = 4, b1 = 1 }

-- The bits of the exponent and of the fraction.
local FLOATS = { f32 = { 8, 23 }, tf32 = { 8, 23 }, f16 = { 5, 10 }, bf16 = { 8, 7 }, e4m3 = { 4, 3 }, e5m2 = { 5, 2 },
  e2m3 = { 2, 3 }, e3m2 = { 3, 2 }, e2m1 = { 2, 1 }, ue4m3 = { 4, 3 }, ue8m0 = { 8, 0 } }

--- The bits of zero or a normal value that the type holds exactly.
function products.encode(type, value)
  local format = FLOATS[type]
  if not format or value == 0 then return math.tointeger(value) & (1 << products.BITS[type]) - 1 end
  local exponent = math.floor(math.log(math.abs(value), 2))
  local fraction = math.tointeger((math.abs(value) / 2 ^ exponent - 1) * 2 ^ format[2])
  return ((value < 0 and 1 or 0) << format[1] | exponent + (1 << format[1] - 1) - 1) << format[2] | fraction
end

function products.matrix(lines, length, element)
  local matrix = {}
  for i = 0, lines - 1 do
    matrix[i] = {}
    for k = 0, length - 1 do matrix[i][k] = element(i, k) end
  end
  return matrix
end

function products.random(lines, length, type)
  local least, most = type:find "^[ub][481]$" and 0 or -4, type == "b1" and 1 or 4
  return products.matrix(lines, length, function() return math.random(least, most) end)
end

--- sign * A * B + weight * C.
function products.multiply(a, b, c, sign, weight)
  return products.matrix(#a + 1, #b + 1, function(i, j)
    local sum, x, y = 0, a[i], b[j]
    for k = 0, #x do sum = sum + x[k] * y[k] end
    return (sign or 1) * sum + (weight or 1) * c[i][j]
  end)
end

--- Spreads what a sparse A holds over twice the length. Returns that matrix, and the metadata by row and group.
function products.spread(held, type, is_packed)
  local choices = type == "tf32" and { 0x4, 0xE } or { 0x4, 0x8, 0x9, 0xC, 0xD, 0xE }
  local count = type == "tf32" and 1 or is_packed and 4 or 2
  local a = products.matrix(#held + 1, 2 * (#held[0] + 1), function() return 0 end)
  return a, products.matrix(#held + 1, (#held[0] + 1) // count, function(row, group)
    local bits = choices[math.random(#choices)]
    local low, high = bits & 3, bits >> 2
    local places = count == 1 and { low // 2 } or count == 2 and { low, high }
      or { 2 * low, 2 * low + 1, 2 * high, 2 * high + 1 }
    for i, place in ipairs(places) do a[row][2 * count * group + place] = held[row][count * group + i - 1] end
    return bits
  end)
end

--- Random powers of two, `count` for each line. Returns the scaled matrix, and each line's scales as bytes of a word.
function products.scale(matrix, count, type)
  local scales, words = products.matrix(#matrix + 1, count, function() return 2 ^ math.random(-1, 2) end), {}
  for i = 0, #matrix do
    words[i] = 0
    for j = 0, count - 1 do words[i] = words[i] | products.encode(type, scales[i][j]) << 8 * j end
  end
  local length = #matrix[0] + 1
  return products.matrix(#matrix + 1, length, function(i, k) return matrix[i][k] * scales[i][k * count // length] end),
    words
end

--- Word number `word` of a line whose elements are `pitch` bits apart.
function products.word(line, word, type, pitch)
  local bits, inset = 0, type == "e2m1" and pitch == 8 and 2 or 0
  for i = 0, 32 // pitch - 1 do
    bits = bits | products.encode(type, line[word * 32 // pitch + i]) << i * pitch + inset
  end
  return bits
end

--- The row and the word that lane 4g + t has in a register of A; or the row and the column, in a register of D.
function products.in_a(thread, register)
  return thread // 32 * 16 + thread % 32 // 4 + register % 2 * 8, thread % 4 + register // 2 * 4
end

function products.in_d(thread, element)
  return thread // 32 * 16 + thread % 32 // 4 + element // 2 % 2 * 8, element // 4 * 8 + thread % 4 * 2 + element % 2
end

function products.register_of_d(d, type, thread, register)
  local function element(i)
    local row, column = products.in_d(thread, i)
    return products.encode(type, d[row][column])
  end
  return type == "f16" and element(2 * register) | element(2 * register + 1) << 16 or element(register)
end

--- A lane's word of metadata, as CuTe's ELayout has it. The lanes that the selector leaves out get an invalid one.
function products.metadata(groups, bits, thread, selector)
  local row, t, lanes, word = thread // 32 * 16 + thread % 32 // 4, thread % 4, (#groups[0] + 1) // 4, 0
  if t // lanes ~= selector then return 0 end
  t = t % lanes
  for i = 0, 7 do
    word = word | (bits >= 16 and groups[row + i // 4 * 8][4 * t + i % 4]
      or groups[row + t % 2 * 8][t // 2 * 8 + i]) << 4 * i
  end
  return word
end

-- The offset of an index in a CuTe layout, given as its extents and strides in turn.
local function offset_in(layout, index)
  local offset = 0
  for i = 1, #layout, 2 do offset, index = offset + index % layout[i] * layout[i + 1], index // layout[i] end
  return offset
end

--- Puts a matrix into `image`, a table of words from 0, in one of the manual's canonical layouts. Returns its
--- descriptor, without the bits that only tcgen05 has. `with` has `start`, and may have `swizzle`, `transposed` and
--- `pitch`.
function products.place(image, matrix, type, with)
  local bits, span = products.BITS[type], with.swizzle or 16
  local pitch, rows = with.pitch or bits, with.transposed and bits == 32 and 4 or 8
  local t, w, many, atom = 128 // pitch, span // 16, 256, rows * span
  local leading, stride = 5 * atom, atom
  local across, along
  if not with.transposed then
    leading, stride = atom, w == 1 and 5 * atom or atom
    across = { 8, w * t, many, stride * 8 // pitch }
    along = { t, 1, many, w == 1 and leading * 8 // pitch or t }
  elseif w == 1 then
    leading, stride = atom, 5 * atom
    across, along = { t, 1, many, stride * 8 // pitch }, { 8, t, many, leading * 8 // pitch }
  else
    across, along = { t, 1, w, t, many, leading * 8 // pitch }, { rows, w * t, many, stride * 8 // pitch }
  end
  for i = 0, #matrix do
    for k = 0, #matrix[0] do
      local element = offset_in(across, i) + offset_in(along, k)
      local offset = element // t * 16
      offset = offset ~ (rows == 4 and (offset >> 7 & 3) << 5 or (offset >> 7 & w - 1) << 4)
      local bit = (with.start + offset) * 8 + element % t * bits
      local value = products.encode(type, matrix[i][k]) << bit % 32
      image[bit // 32] = (image[bit // 32] or 0) | value & 0xFFFFFFFF
      if value >> 32 > 0 then image[bit // 32 + 1] = (image[bit // 32 + 1] or 0) | value >> 32 end
    end
  end
  local mode = rows == 4 and 1 or ({ [16] = 0, [128] = 2, [64] = 4, [32] = 6 })[span]
  return with.start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | (w > 1 and with.start >> 7 & 7 or 0) << 49
    | mode << 61
end

--- `count` registers from number `first` on, in braces.
function products.vector(first, count)
  local names = {}
  for i = 1, count do names[i] = "r" .. first + i - 1 end
  return "{" .. table.concat(names, ", ") .. "}"
end

-- `tile` starts as the block's image, and `r0` and so on as the thread's inputs; they end as its outputs. `da` and `db`
-- are the descriptors, made to count from `tile`. A body has the thread, warp and block in `t`, `w` and `b`, and `p`
-- holds in thread 0. `bar` expects one arrival.
local FRAME = [[
.version 8.8
.target sm_%da
.address_size 64
.visible .entry k(.param .u64 image, .param .u64 registers, .param .u64 a_, .param .u64 b_) {
  .shared .align 1024 .b8 tile[%d]; .shared .align 8 .b64 bar; .shared .b32 slot;
  .reg .b64 g, x, da, db; .reg .b32 t, w, b, n, i, s, u, v, base, own, r<160>; .reg .pred p, q;
  mov.u32 t, %%tid.x; shr.u32 w, t, 5; mov.u32 b, %%ctaid.x; mov.u32 n, %%ntid.x; setp.eq.u32 p, t, 0;
  mov.u32 s, tile; bfe.u32 v, s, 4, 14; cvt.u64.u32 g, v;
  ld.param.u64 da, [a_]; ld.param.u64 db, [b_]; add.u64 da, da, g; add.u64 db, db, g;
  ld.param.u64 x, [image]; mad.wide.u32 x, b, %d, x; shl.b32 i, t, 2; @p mbarrier.init.shared.b64 [bar], 1;
FILL: setp.ge.u32 q, i, %d; @q bra READY;
  cvt.u64.u32 g, i; add.u64 g, g, x; ld.global.u32 v, [g]; add.u32 u, s, i; st.shared.u32 [u], v;
  mad.lo.u32 i, n, 4, i; bra FILL;
READY:
  fence.proxy.async; %s
  ld.param.u64 x, [registers]; mad.lo.u32 v, b, n, t; mad.wide.u32 x, v, %d, x; %s
%s
  %s
}]]

--- The line of the PTX on which a body's line number `i` lies.
function products.line(i) return 16 + i end

--- Runs a body, and returns the threads' registers. `with` may have `images` (one for each block), `bytes`, `filled`,
--- `a`, `b`, `threads`, `registers` and `input(thread, register)`.
function products.launch(body, with)
  local images, threads, count = with.images or { {} }, with.threads or 128, with.registers or 4
  local bytes, loads, stores = with.bytes or 16, {}, {}
  for _, image in ipairs(images) do
    for word in pairs(image) do bytes = math.max(bytes, word // 4 * 16 + 16) end
  end
  for i = 0, count - 1 do
    loads[i + 1], stores[i + 1] = ("ld.global.b32 r%d, [x + %d];"):format(i, 4 * i),
      ("st.global.b32 [x + %d], r%d;"):format(4 * i, i)
  end
  local text = FRAME:format(dev.capability, bytes, bytes, with.filled or bytes,
    #images > 1 and "barrier.cluster.arrive; barrier.cluster.wait;" or "bar.sync 0;", 4 * count,
    table.concat(loads, " "), table.concat(body, "\n"), table.concat(stores, " "))
  local words = bytes // 4
  local image = gpu.array("u32", #images * words, function(i) return images[(i - 1) // words + 1][(i - 1) % words]
    or 0 end)
  local registers = dev:put(gpu.array("u32", #images * threads * count, function(i)
    return with.input and with.input((i - 1) // count, (i - 1) % count) or 0
  end), "registers")
  dev:launch(dev:compile(text):kernel "k", { grid = #images, block = threads, cluster = #images > 1 and #images
    or nil },
    dev:put(image), registers, with.a or 0, with.b or 0)
  return registers
end

--- Runs a body, whose registers must end as `output(thread, register)` says. Where that is nil they keep their input.
function products.check(body, with, output)
  local registers, count = products.launch(body, with), with.registers or 4
  gpu.assert_equal(registers, gpu.array("u32", #registers, function(i)
    local thread, register = (i - 1) // count, (i - 1) % count
    return output(thread, register) or with.input and with.input(thread, register) or 0
  end))
end

--- A test of a defect and of its twin. In the body, `{ bad = ..., good = ... }` is a line that differs between them.
--- `finding` has the `kind`, and perhaps the `line` and `other` line within the body, and a `message`.
function products.twins(body, with, finding)
  local function run(which)
    local lines = {}
    for i, line in ipairs(body) do lines[i] = type(line) == "table" and (line[which] or "") or line end
    local registers = products.launch(lines, with)
    if finding.kind == "uninitialized" then gpu.assert_equal(registers, gpu.array("u32", #registers)) end
    gpu.check()
  end
  return function()
    run "good"
    gpu.requires "data_race"
    gpu.expect({ kind = finding.kind, message = finding.message, line = finding.line and products.line(finding.line),
      other = finding.other and { line = products.line(finding.other) } }, function() run "bad" end)
  end
end

return products
