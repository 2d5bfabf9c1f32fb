-- What sm_100 adds to bulk and tensor copies.
local gpu = require "gpuharness"
local copies = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../hopper/copies.lua")
local dev = gpu.device()
local ramp, load_box, store_box, loaded = copies.ramp, copies.load_box, copies.store_box, copies.loaded

TestCopies = {}

function TestCopies.setUp() gpu.requires { arch = "sm_100a" } end

function TestCopies.test_four_rows_are_gathered()
  local map = dev:tensor_map(ramp("i64", 16), { shape = { 4, 4 }, box = { 2, 1 } })
  gpu.assert_equal(loaded(map, load_box(2, { 2, 3, 0, 9, 3 }, ".tile::gather4"), "i64", 8),
    { 15, 16, 3, 4, 0, 0, 15, 16 })
end

function TestCopies.test_four_rows_are_scattered()
  local tensor = dev:put(gpu.array("i64", 8))
  copies.stored(dev:tensor_map(tensor, { shape = { 2, 4 }, box = { 2, 1 } }),
    store_box(2, { 0, 3, 7, 0, 1 }, ".tile::scatter4"), ramp("i64", 8))
  gpu.assert_equal(tensor, { 5, 6, 7, 8, 0, 0, 1, 2 })
end

-- From the manual's tables: which 8 bytes of a line of 128 come to lie at each place, as hexadecimal digits.
for swizzle, lines in pairs {
  ["128B_atom_32B"] = { "0123456789abcdef", "45670123cdef89ab", "89abcdef01234567", "cdef89ab45670123" },
  ["128B_atom_32B_flip_8B"] = { "0123456789abcdef", "54761032dcfe98ba", "89abcdef01234567", "dcfe98ba54761032" },
  ["128B_atom_64B"] = { "0123456789abcdef", "89abcdef01234567", "0123456789abcdef", "89abcdef01234567" },
} do
  TestCopies["test_the_swizzle_" .. swizzle] = function()
    local map = dev:tensor_map(ramp("i64", 64), { shape = { 16, 4 }, box = { 16, 4 }, swizzle = swizzle })
    gpu.assert_equal(loaded(map, load_box(2, { 0, 0 }), "i64", 64), gpu.array("i64", 64, function(i)
      local line, place = (i - 1) // 16, (i - 1) % 16 + 1
      return line * 16 + tonumber(lines[line + 1]:sub(place, place), 16) + 1
    end))
  end
end

function TestCopies.test_packed_values_of_four_bits()
  local map = dev:tensor_map(ramp("u8", 20), { shape = { 40 }, box = { 32 }, type = "b4" })
  gpu.assert_equal(loaded(map, load_box(1, { 32 }), "u8", 16), { 17, 18, 19, 20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 })
end

for type, words in pairs { b4_padded = 2, b6_padded = 3 } do
  TestCopies["test_a_load_pads_" .. type] = function()
    local map = dev:tensor_map(ramp("i32", 8 * words), { shape = { 128 }, box = { 128 }, type = type })
    local y = loaded(map, load_box(1, { 0 }), "i32", 32, 32 * words)
    for chunk = 0, 7 do
      gpu.assert_equal(y:view(4 * chunk, words), gpu.array("i32", words, function(i) return chunk * words + i end))
    end
  end
end

function TestCopies.test_a_store_packs_values_of_six_bits()
  local tensor = dev:alloc("u8", 96)
  local source = dev:put(gpu.array("u8", 128, function(i) return ({ 0xFF, 0x00, 0x2A, 0xD5 })[(i - 1) % 4 + 1] end))
  copies.stored(dev:tensor_map(tensor, { shape = { 128 }, box = { 128 }, type = "b6_padded" }), store_box(1, { 0 }),
    source)
  -- 010101 101010 000000 111111
  gpu.assert_equal(tensor, gpu.array("u8", 96, function(i) return ({ 0x3F, 0xA0, 0x56 })[(i - 1) % 3 + 1] end))
end

function TestCopies.test_a_pair_of_blocks_signals_one_mbarrier()
  local y = copies.launch({
    "mov.u32 v, bar; mapa.shared::cluster.u32 v, v, 0; shl.b32 i, b, 2;",
    "cp.async.bulk.tensor.1d.cta_group::2.shared::cluster.global." .. copies.COMPLETES .. " [tile], [m, {i}], [v];",
    "setp.ne.u32 q, b, 0; @q bra DONE;", copies.await(32), "DONE: " .. copies.SYNC_CLUSTER, copies.dump(16),
  }, { map = dev:tensor_map(ramp("i32", 8), { shape = { 8 }, box = { 4 } }), y = dev:alloc("i32", 8), cluster = 2 })
  gpu.assert_equal(y, { 1, 2, 3, 4, 5, 6, 7, 8 })
end

function TestCopies.test_the_word_that_gave_tensor_memory_needs_no_proxy_fence()
  gpu.requires "data_race"
  local function run(read)
    copies.launch({ "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [s], 32; ld.shared.u32 v, [s];", read,
      "bar.sync 0; tcgen05.dealloc.cta_group::1.sync.aligned.b32 v, 32; @!p ret;", load_box(1, { 0 }),
        copies.await(32) },
      { map = dev:tensor_map(ramp("i32", 8), { shape = { 8 }, box = { 8 } }), threads = 32 })
  end
  run ""
  gpu.check()
  gpu.expect({ kind = "data_race", line = 23, other = { line = 21 } }, function() run "ld.shared.u32 i, [s + 4];" end)
end

function TestCopies.test_a_mask_chooses_bytes()
  local y = copies.launch({ "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [y], [tile], 32, 0xF00F;",
    copies.FINISH },
    { x = ramp("i32", 8), preloaded = 32, y = dev:put(gpu.array("i32", 8)) })
  gpu.assert_equal(y, { 1, 0, 0, 4, 5, 0, 0, 8 })
end

function TestCopies.test_st_bulk_clears()
  local with = { x = ramp("i64", 4), preloaded = 32, y = dev:alloc("i64", 4) }
  gpu.assert_equal(copies.launch({ "add.u32 v, s, 8; st.bulk.weak.shared::cta [v], 16, 0;", copies.dump(32) }, with),
    { 1, 0, 0, 4 })
end
