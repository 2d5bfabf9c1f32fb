-- Prints what the device computes for each form in forms.txt, so that two devices can be compared.
--
--     gpuharness spec/runtime/emu/instructions/dump.lua
--
-- A line is the statement, the sources and the result, separated by tabs. Approximate forms are left out, and so are
-- those that a GPU is too old for, those that need a target such as sm_100a, and integer division by zero,
-- which is up to the machine. A NaN whose bits the manual does not fix is written "nan".
local gpu = require "gpuharness"
local dev = gpu.device()
local unguarded = dev:allocator { guard = "none" } -- checking the zones would take longer than all the forms

local ROWS, SLOTS, FORMS_IN_A_KERNEL = 64, 5, 64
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

-- The oldest target for the statements that match; the first match counts. From the manual's "Target ISA Notes".
local OLDEST_TARGETS = {
  { math.huge, "e2m[13]x2", "e3m2x2", "ue8m0x2" },
  { 100, "f32x2", "^add.*f32%.b?f16", "^sub.*f32%.b?f16", "^fma.*f32%.b?f16", "^m[ia][nx]%..*f32 d, a, b, c" },
  { 90, "[su]16x2", "relu%.s32", "^add.*bf16", "^sub.*bf16", "^mul.*bf16", "^set.*bf16", "^cvt%.r[nz]%..*tf32" },
  { 80, "^cvt.*bf16%.f32", "^cvt.*bf16x2%.f32", "^cvt.*f32%.bf16" },
  { 90, "^cvt.*bf16" },
  { 89, "e4m3", "e5m2" },
  { 86, "xorsign" },
  { 80, "bf16", "tf32", "NaN", "relu", "^m[ia][nx]%..*f16", "f16x2%.f32" },
  { 75, "^cvt%.pack" },
  { 70, "^lop3%.or", "^lop3%.and", "^szext", "^bmsk", "^dp[24]a", "satfinite" },
  { 60, "f16" },
}

local function oldest_target(statement)
  for _, row in ipairs(OLDEST_TARGETS) do
    for i = 2, #row do
      if statement:find(row[i]) then
        return row[1]
      end
    end
  end
  return 50
end

local function form_text(number, form)
  local lines = { ("{ setp.ne.u32 p, form, %d; @p bra next;"):format(number) }
  for i = 1, #form.types do
    local bits = BITS[form.types:sub(i, i)]
    local load = bits == 1 and ".reg .pred R; ld.global.u8 t, [row+O]; setp.ne.u32 R, t, 0;"
      or ".reg .bW R; ld.global.bW R, [row+O];"
    lines[#lines + 1] = load:gsub("%u", { R = NAMES[i], W = bits, O = 8 * (i - 1) })
  end
  local bits = BITS[form.types:sub(1, 1)]
  local store = bits == 1 and "selp.u32 t, 1, 0, d; st.global.u8 [row], t;" or "st.global.b" .. bits .. " [row], d;"
  return ("%s\n%s;\n%s ret;\nnext: }"):format(table.concat(lines, "\n"), form.statement, store)
end

-- One kernel runs whichever of the forms it is told to, since compiling each alone takes far longer than running it.
local function kernel_text(forms)
  local lines, target = {}, 50
  for number, form in ipairs(forms) do
    lines[number], target = form_text(number, form), math.max(target, form.target)
  end
  return table.concat({
    (".version %s\n.target sm_%d\n.address_size 64"):format(target >= 100 and "8.8" or "8.7", target),
    ".visible .entry run(.param .u64 rows, .param .u32 number) {",
    ".reg .pred p, q; .reg .b32 t, u, form; .reg .b64 row; ld.param.u32 form, [number];",
    ("ld.param.u64 row, [rows]; mov.u32 t, %%tid.x; mad.wide.u32 row, t, %d, row;"):format(8 * SLOTS),
    table.concat(lines, "\n"),
    "ret; }",
  }, "\n")
end

local function make_rows(types)
  math.randomseed(1)
  return gpu.array("i64", ROWS * SLOTS, function(i)
    local slot = (i - 1) % SLOTS + 1
    return slot > 1 and slot <= #types and make_operand(types:sub(slot, slot)) or 0
  end)
end

local function dump(kernel, number, form)
  local precision, types, statement = form.precision, form.types, form.statement
  local rows <close> = unguarded:put(make_rows(types))
  dev:launch(kernel, { grid = 1, block = ROWS }, rows, number)
  local values = rows:get():totable()
  for first = 1, #values, SLOTS do
    local sources = (" %x"):rep(#types - 1):sub(2):format(table.unpack(values, first + 1, first + SLOTS - 1))
    if not (statement:match "^div%.[su]" or statement:match "^rem%.") or values[first + 2] ~= 0 then
      print(statement, sources, show_result(types:sub(1, 1), values[first], precision == "any_nan"))
    end
  end
end

local batches = { {} }
for line in io.lines((arg[0]:gsub("[^/]*$", "forms.txt", 1))) do
  local precision, types, statement = line:match "^(%S+) (%S+) (.*)$"
  local target = oldest_target(statement)
  if dev.backend ~= "emu" and target > dev.capability then
    io.stderr:write("left out: ", statement, "\n")
  elseif precision ~= "approximate" and target < math.huge then
    if #batches[#batches] == FORMS_IN_A_KERNEL then
      table.insert(batches, {})
    end
    table.insert(batches[#batches], { precision = precision, types = types, statement = statement, target = target })
  end
end

for _, forms in ipairs(batches) do
  local kernel = dev:compile(kernel_text(forms)):kernel "run"
  for number, form in ipairs(forms) do
    dump(kernel, number, form)
  end
end
