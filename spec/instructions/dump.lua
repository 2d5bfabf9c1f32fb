-- Prints what the device computes for each form in forms.txt, so that two devices can be compared.
--
--     gpuharness spec/instructions/dump.lua
--
-- A line is the statement, the sources and the result, separated by tabs. Approximate forms are left out, and so are
-- those that a GPU is too old for, and integer division by zero, which is up to the machine.
-- A NaN whose bits the manual does not fix is written "nan".
local gpu = require "gpuharness"
local dev = gpu.device()

local ROWS, SLOTS = 64, 5
local NAMES = { "d", "a", "b", "c", "e" }
local BITS = { p = 1, s = 16, h = 16, g = 16, i = 32, f = 32, H = 32, G = 32, l = 64, d = 64, F = 64 }
local FRACTION_BITS = { h = 10, g = 7, f = 23, d = 52 }

local function low_bits(count)
  return (1 << count) - 1
end

local function one_of(choices)
  return choices[math.random(#choices)]
end

local function bit_pattern(bits)
  local one = 1 << math.random(0, bits - 1)
  return one_of { 0, 1, -1, one, one - 1, -one, math.random(70), math.random(0), math.random(0) } & low_bits(bits)
end

local function make_operand(letter)
  local bits, fraction = BITS[letter], FRACTION_BITS[letter]
  if letter:match "%u" then
    return make_operand(letter:lower()) << bits // 2 | make_operand(letter:lower())
  elseif not fraction then
    return bit_pattern(bits)
  end
  local top = low_bits(bits - fraction - 1)
  local exponent = one_of { 0, 1, top, top - 1, top // 2, top // 2 + math.random(-9, 9), math.random(0, top) }
  return math.random(0, 1) << bits - 1 | exponent << fraction | bit_pattern(fraction)
end

local function show_element(letter, value, any_nan)
  local bits, fraction = BITS[letter], FRACTION_BITS[letter]
  local is_nan = fraction and value & low_bits(bits - 1) > low_bits(bits - 1) & ~low_bits(fraction)
  return is_nan and (any_nan or letter == "d") and "nan" or ("%x"):format(value & low_bits(bits))
end

local function show_result(letter, value, any_nan)
  if letter:match "%l" then
    return show_element(letter, value, any_nan)
  end
  local half = letter:lower()
  return show_element(half, value >> BITS[half], any_nan) .. ":" .. show_element(half, value, any_nan)
end

-- The newest target that the device runs and that this version of PTX knows.
local function choose_target()
  for _, target in ipairs { 100, 90, 89, 86, 80, 75, 70, 60 } do
    if dev.backend == "emu" or target <= dev.capability then
      return target
    end
  end
  return 50
end

local function kernel_text(types, statement)
  local target = choose_target()
  local lines = {
    (".version 8.7\n.target sm_%d\n.address_size 64\n.visible .entry run(.param .u64 rows) {"):format(target),
    ".reg .pred p, q; .reg .b32 t, u; .reg .b64 row;",
    ("ld.param.u64 row, [rows]; mov.u32 t, %%tid.x; mad.wide.u32 row, t, %d, row;"):format(8 * SLOTS),
  }
  for i = 1, #types do
    local bits = BITS[types:sub(i, i)]
    local load = bits == 1 and ".reg .pred R; ld.global.u8 t, [row+O]; setp.ne.u32 R, t, 0;"
      or ".reg .bW R; ld.global.bW R, [row+O];"
    lines[#lines + 1] = load:gsub("%u", { R = NAMES[i], W = bits, O = 8 * (i - 1) })
  end
  local bits = BITS[types:sub(1, 1)]
  local store = bits == 1 and "selp.u32 t, 1, 0, d; st.global.u8 [row], t;" or "st.global.b" .. bits .. " [row], d;"
  return ("%s\n%s;\n%s }"):format(table.concat(lines, "\n"), statement, store)
end

local function make_rows(types)
  math.randomseed(1)
  return gpu.array("i64", ROWS * SLOTS, function(i)
    local slot = (i - 1) % SLOTS + 1
    return slot > 1 and slot <= #types and make_operand(types:sub(slot, slot)) or 0
  end)
end

local function needs_newer_target(failure)
  local message = tostring(failure)
  return dev.backend == "cuda" and (message:find "requires %.target" or message:find "not supported on %.target")
end

local function dump(precision, types, statement)
  local loaded, kernel = pcall(function()
    return dev:compile(kernel_text(types, statement)):kernel "run"
  end)
  if not loaded then
    assert(needs_newer_target(kernel), kernel)
    io.stderr:write("left out: ", statement, "\n")
    return
  end
  local rows <close> = dev:put(make_rows(types))
  dev:launch(kernel, { grid = 1, block = ROWS }, rows)
  local values = rows:get():totable()
  for first = 1, #values, SLOTS do
    local sources = (" %x"):rep(#types - 1):sub(2):format(table.unpack(values, first + 1, first + SLOTS - 1))
    if not (statement:match "^div%.[su]" or statement:match "^rem%.") or values[first + 2] ~= 0 then
      print(statement, sources, show_result(types:sub(1, 1), values[first], precision == "any_nan"))
    end
  end
end

for line in io.lines((arg[0]:gsub("[^/]*$", "forms.txt", 1))) do
  local precision, types, statement = line:match "^(%S+) (%S+) (.*)$"
  if precision ~= "approximate" then
    dump(precision, types, statement)
  end
end
