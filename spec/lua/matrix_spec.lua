-- mma and wmma against a plain product. The elements are small integers, so that every device's sums are exact.
local gpu = require "gpuharness"
local lu = require "luaunit"
local dev = gpu.device()
local memory = dev:allocator { redzone = 256 }

local BITS = { f64 = 64, f32 = 32, s32 = 32, tf32 = 32, f16 = 16, bf16 = 16, e4m3 = 8, e5m2 = 8 }
BITS.s8, BITS.u8, BITS.s4, BITS.u4, BITS.b1 = 8, 8, 4, 4, 1
local ARRAY_TYPES = { s32 = "i32", tf32 = "f32", e4m3 = "f8e4m3", e5m2 = "f8e5m2", s8 = "i8" }

local function requires_architecture(least)
  lu.skipIf(dev.backend == "cuda" and dev.capability < least, "needs sm_" .. least)
end

local function compile(architecture, body)
  local header = ".version 8.4\n.target sm_%d\n.address_size 64\n"
    .. ".visible .entry run(.param .u64 d_, .param .u64 a_, .param .u64 b_, .param .u64 c_) {\n"
    .. ".reg .b64 d, a, b, c; .reg .b32 lane; mov.u32 lane, %%laneid;\n"
    .. "ld.param.u64 d, [d_]; ld.param.u64 a, [a_]; ld.param.u64 b, [b_]; ld.param.u64 c, [c_];\n"
  return dev:compile(header:format(architecture) .. table.concat(body, "\n") .. "\n}"):kernel "run"
end

--- A matrix is a table of rows, and both count from 0.
local function random_matrix(rows, columns, type)
  local matrix = {}
  for row = 0, rows - 1 do
    matrix[row] = {}
    for column = 0, columns - 1 do
      matrix[row][column] = type == "b1" and math.random(0, 1) or math.random(type:match "^u" and 0 or -4, 4)
    end
  end
  return matrix
end

local function random_product(shape, types, options)
  local m, n, k = shape:match "m(%d+)n(%d+)k(%d+)"
  m, n, k = math.tointeger(m), math.tointeger(n), math.tointeger(k)
  math.randomseed(m, n * k)
  local a, b, c = random_matrix(m, k, types.a), random_matrix(k, n, types.b), random_matrix(m, n, types.c)
  local d = {}
  for row = 0, m - 1 do
    d[row] = {}
    for column = 0, n - 1 do
      local sum = c[row][column]
      for i = 0, k - 1 do
        sum = sum + (options:find "xor" and a[row][i] ~ b[i][column] or a[row][i] * b[i][column])
      end
      d[row][column] = sum
    end
  end
  return { a = a, b = b, c = c, d = d }
end

local function to_array(type, values)
  local bits = BITS[type]
  if bits >= 8 then
    return gpu.array(ARRAY_TYPES[type] or type, values)
  end
  return gpu.array("u8", #values * bits // 8, function(i)
    local byte = 0
    for part = 0, 8 // bits - 1 do
      byte = byte | (values[(i - 1) * 8 // bits + part + 1] & (1 << bits) - 1) << part * bits
    end
    return byte
  end)
end

local function parse_types(text)
  local d, a, b, c = text:match "(%w+)%.(%w+)%.(%w+)%.(%w+)"
  return { a = a, b = b, c = c, d = d }
end

local function declare(name, type, count, body)
  local registers = {}
  for i = 1, count do
    registers[i] = name .. (i - 1)
  end
  body[#body + 1] = (".reg .%s %s<%d>;"):format(type == "f64" and "f64" or "b32", name, count)
  return "{" .. table.concat(registers, ", ") .. "}"
end

local function run(kernel, arrays)
  local d = memory:alloc(arrays.d.type, #arrays.d)
  dev:launch(kernel, { grid = 1, block = 32 }, d, memory:put(arrays.a), memory:put(arrays.b), memory:put(arrays.c))
  gpu.assert_equal(d, arrays.d)
end

-- The manual's layouts: the row and column of element i in lane 4g + t. Those for B and for 8 rows follow one rule.
local function a_in_two_steps(width)
  return function(g, t, i)
    return g + (i // width % 2 == 1 and 8 or 0), t * width + i % width + (i >= 2 * width and 4 * width or 0)
  end
end

local function a_of_f64(g, t, i)
  return i % 2 == 0 and g or g + 8, i % 2 == 0 and i * 2 + t or i * 2 - 2 + t
end

local function layout(name, type)
  local width = math.max(32 // BITS[type], 1)
  if name == "a" then
    return type == "f64" and a_of_f64 or a_in_two_steps(width)
  elseif name == "b" then
    return function(g, t, i)
      return t * width + i % width + i // width * 4 * width, g
    end
  end
  return function(g, t, i)
    return i < 2 and g or g + 8, t * 2 + (i & 1)
  end
end

local function by_lane(matrix, place)
  local values, count = {}, (#matrix + 1) * (#matrix[0] + 1) // 32
  for lane = 0, 31 do
    for i = 0, count - 1 do
      local row, column = place(lane >> 2, lane % 4, i)
      values[#values + 1] = matrix[row][column]
    end
  end
  return values
end

local function mma_kernel(architecture, instruction, types, arrays)
  local body, operands, stores = {}, {}, {}
  for _, name in ipairs { "d", "a", "b", "c" } do
    local size = types[name] == "f64" and 8 or 4
    local count = #arrays[name]:raw() // 32 // size
    operands[#operands + 1] = declare(name, types[name], count, body)
    body[#body + 1] = ("mad.wide.u32 %s, lane, %d, %s;"):format(name, count * size, name)
    for i = 0, count - 1 do
      local access = name == "d" and "st.global.bW [R+O], RI;" or "ld.global.bW RI, [R+O];"
      access = access:gsub("%u", { W = 8 * size, R = name, I = i, O = i * size })
      table.insert(name == "d" and stores or body, access)
    end
  end
  body[#body + 1] = ("%s %s;\n%s"):format(instruction, table.concat(operands, ", "), table.concat(stores, "\n"))
  return compile(architecture, body)
end

local function check_mma(architecture, form)
  local shape, type_names, options = form:match "^(%w+) (%S+) ?(.*)$"
  local types, arrays = parse_types(type_names), {}
  for name, matrix in pairs(random_product(shape, types, options)) do
    arrays[name] = to_array(types[name], by_lane(matrix, layout(name, types[name])))
  end
  local instruction = ("mma.sync.aligned.%s.row.col.%s%s"):format(shape, type_names, options)
  run(mma_kernel(architecture, instruction, types, arrays), arrays)
end

local function in_memory(matrix, order)
  local values, rows, columns = {}, #matrix + 1, #matrix[0] + 1
  for row = 0, rows - 1 do
    for column = 0, columns - 1 do
      values[1 + (order == "row" and row * columns + column or column * rows + row)] = matrix[row][column]
    end
  end
  return values
end

local function check_wmma(form, a_order, b_order)
  local shape, type_names, options = form:match "^(%w+) (%S+) ?(.*)$"
  local types, orders = parse_types(type_names), { a = a_order, b = b_order, c = b_order, d = a_order }
  local matrices, arrays, body, fragments = random_product(shape, types, options), {}, {}, {}
  for _, name in ipairs { "d", "a", "b", "c" } do
    local type = types[name]
    arrays[name] = to_array(type, in_memory(matrices[name], orders[name]))
    local count = type == "f16" and name:match "[ab]" and 8 or #arrays[name]:raw() // (type == "f64" and 256 or 128)
    fragments[name] = declare(name, type, count, body)
    if name ~= "d" then
      local load = "wmma.load.%s.sync.aligned.%s.%s.global.%s %s, [%s];"
      body[#body + 1] = load:format(name, orders[name], shape, type, fragments[name], name)
    end
  end
  local spelt = types.a == "f16" and types.d .. "." .. types.c or type_names
  body[#body + 1] = ("wmma.mma%s.sync.aligned.%s.%s.%s.%s "):format(options, a_order, b_order, shape, spelt)
    .. ("d, a, b, c;"):gsub("%a", fragments)
  local store = "wmma.store.d.sync.aligned.%s.%s.global.%s [d], %s;"
  body[#body + 1] = store:format(orders.d, shape, types.d, fragments.d)
  run(compile(80, body), arrays)
end

local function check_each_mma(architecture, forms)
  requires_architecture(architecture)
  gpu.sweep({ form = forms }, function(case)
    check_mma(architecture, case.form)
  end)
end

TestMatrix = {}

function TestMatrix.testMma()
  check_each_mma(80, {
    "m16n8k8 f16.f16.f16.f16",
    "m16n8k8 f32.bf16.bf16.f32",
    "m16n8k16 f32.f16.f16.f32",
    "m16n8k16 f16.f16.f16.f16",
    "m16n8k16 f32.bf16.bf16.f32",
    "m16n8k4 f32.tf32.tf32.f32",
    "m16n8k8 f32.tf32.tf32.f32",
    "m8n8k4 f64.f64.f64.f64",
    "m8n8k16 s32.s8.u8.s32",
    "m16n8k16 s32.u8.s8.s32",
    "m16n8k32 s32.s8.s8.s32",
    "m8n8k32 s32.s4.u4.s32",
    "m16n8k64 s32.s4.s4.s32",
    "m8n8k128 s32.b1.b1.s32 .xor.popc",
    "m16n8k256 s32.b1.b1.s32 .and.popc",
  })
end

function TestMatrix.testNewerMma()
  check_each_mma(90, { "m16n8k32 f32.e4m3.e5m2.f32", "m16n8k4 f64.f64.f64.f64", "m16n8k16 f64.f64.f64.f64" })
end

function TestMatrix.testWmma()
  requires_architecture(80)
  local forms = { "m16n16k8 f32.tf32.tf32.f32", "m8n8k4 f64.f64.f64.f64" }
  for _, shape in ipairs { "m16n16k16 ", "m8n32k16 ", "m32n8k16 " } do
    for _, types in ipairs { "f32.f16.f16.f16", "f16.f16.f16.f32", "f32.bf16.bf16.f32", "s32.s8.s8.s32" } do
      forms[#forms + 1] = shape .. types
    end
  end
  gpu.sweep({ form = forms, a = { "row", "col" }, b = { "row", "col" } }, function(case)
    check_wmma(case.form, case.a, case.b)
  end)
  check_wmma("m8n8k32 s32.u4.u4.s32", "row", "col")
  check_wmma("m8n8k128 s32.b1.b1.s32 .xor.popc", "row", "col")
end

-- Lane 5 holds parts of rows 1 and 9 of A. Its first register is in row 1, which lanes 4 to 7 hold of D.
function TestMatrix.testAnUndefinedElementSpoilsOnlyItsRow()
  gpu.requires "uninitialized"
  local types = parse_types "f32.tf32.tf32.f32"
  local arrays = { a = gpu.array("f32", 64), b = gpu.array("f32", 32), c = gpu.array("f32", 128) }
  arrays.d = arrays.c
  local kernel = mma_kernel(80, "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32", types, arrays)
  local a, d = memory:alloc("f32", 64), memory:alloc("f32", 128)
  dev.default_stream:fill(a:view(0, 10), 1):fill(a:view(11), 1)
  dev:launch(kernel, { grid = 1, block = 32 }, d, a, memory:put(arrays.b), memory:put(arrays.c))
  for i = 0, 127 do
    local function read()
      return d[i + 1]
    end
    if i // 16 == 1 and i % 4 < 2 then
      gpu.expect("uninitialized", read)
    else
      lu.assertEquals(read(), 0)
    end
  end
end
