-- Checks a sparse or scaled mma. A case has the types and K, and may have a `selector`, a `kind`, and `scales`: their
-- count, their type, their first byte, and the threads that have A's and B's.
local products = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "products.lua")

local A, B, METADATA, A_SCALES, B_SCALES = 4, 8, 12, 13, 14

local function instruction(case, sums, registers)
  local d, scales = products.vector(0, sums), case.scales
  local text = ("mma%s.sync.aligned.m16n8k%d.row.col%s%s.%s.%s%s %s, %s, %s, %s"):format(
    case.selector and ".sp::ordered_metadata" or "", case[2], case.kind and ".kind::" .. case.kind or "",
    scales and (".block_scale.scale_vec::%dX"):format(scales[1]) or "", case[1], case[1]:match "%w+",
    scales and "." .. scales[2] or "", d, products.vector(A, case.selector and registers or 2 * registers),
    products.vector(B, registers), d)
  if case.selector then text = ("%s, r%d, %d"):format(text, METADATA, case.selector) end
  if not scales then return text .. ";" end
  return ("%s, r%d, {%d, %d}, r%d, {%d, %d};"):format(
    text, A_SCALES, scales[3], scales[4], B_SCALES, scales[3], scales[5])
end

return function(case)
  local d_type, a_type, b_type = case[1]:match "(%w+)%.(%w+)%.(%w+)"
  local k, scales, pitch = case[2], case.scales, (case.kind or ""):find "f8" and 8 or products.BITS[a_type]
  local sums, registers = d_type == "f16" and 2 or 4, k * pitch // 128
  math.randomseed(k)
  local held, b, c = products.random(16, case.selector and k // 2 or k, a_type), products.random(8, k, b_type),
    products.random(16, 8, d_type)
  local a, scaled_b, groups, a_scales, b_scales = held, b, nil, nil, nil
  if case.selector then a, groups = products.spread(held, a_type, pitch == 4) end
  if scales then
    a, a_scales = products.scale(a, scales[1], scales[2])
    scaled_b, b_scales = products.scale(b, scales[1], scales[2])
  end
  local d = products.multiply(a, scaled_b, c)
  local function input(lane, register)
    local g, t = lane // 4, lane % 4
    if register < sums then
      return products.register_of_d(c, d_type, lane, register)
    elseif register >= A and register < A + (#held[0] + 1) * pitch // 64 then
      local row, word = products.in_a(lane, register - A)
      return products.word(held[row], word, a_type, pitch)
    elseif register >= B and register < B + registers then
      return products.word(b[g], 4 * (register - B) + t, b_type, pitch)
    elseif register == METADATA and groups then
      return products.metadata(groups, pitch, lane, case.selector)
    elseif register == A_SCALES and scales and t // 2 == scales[4] then
      return a_scales[g + t % 2 * 8] << 8 * scales[3]
    elseif register == B_SCALES and scales and t == scales[5] then
      return b_scales[g] << 8 * scales[3]
    end
  end
  products.check({ instruction(case, sums, registers) }, { threads = 32, registers = 15, input = input },
    function(lane, register) return register < sums and products.register_of_d(d, d_type, lane, register) or nil end)
end
