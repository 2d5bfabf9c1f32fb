-- What tensor copies move. The expected values are worked by hand from the PTX manual's section on tensors.
local gpu, lu = require "gpuharness", require "luaunit"
local copies = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "copies.lua")
local dev = gpu.device()
local ramp, load_box, store_box, loaded = copies.ramp, copies.load_box, copies.store_box, copies.loaded

local function needs_hopper() gpu.requires { arch = "sm_90a" } end
local function zeros(type, count) return dev:put(gpu.array(type, count)) end

TestLoads = { setUp = needs_hopper }

function TestLoads.test_one_dimension()
  local map = dev:tensor_map(ramp("i32", 10), { shape = { 10 }, box = { 8 } })
  gpu.assert_equal(loaded(map, load_box(1, { 4 }), "i32", 8), { 5, 6, 7, 8, 9, 10, 0, 0 })
end

function TestLoads.test_a_box_before_the_start_and_past_the_end()
  local map = dev:tensor_map(ramp("i64", 8), { shape = { 3, 2 }, strides = { 32 }, box = { 6, 4 } })
  gpu.assert_equal(loaded(map, load_box(2, { -2, -1 }), "i64", 24),
    { 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0 })
end

function TestLoads.test_five_dimensions()
  local map = dev:tensor_map(ramp("i64", 72), { shape = { 2, 2, 3, 2, 3 }, box = { 2, 1, 2, 1, 2 } })
  -- The element (0, a, b, c, d) is number 2a + 4b + 12c + 24d + 1.
  gpu.assert_equal(loaded(map, load_box(5, { 0, 1, 1, 1, 1 }), "i64", 8), { 43, 44, 47, 48, 67, 68, 71, 72 })
end

function TestLoads.test_element_strides_skip_rows_but_not_columns()
  local map = dev:tensor_map(ramp("i64", 16), { shape = { 2, 8 }, box = { 2, 7 }, element_strides = { 2, 3 } })
  gpu.assert_equal(loaded(map, load_box(2, { 0, 1 }), "i64", 6), { 3, 4, 9, 10, 15, 16 })
end

function TestLoads.test_an_interleaved_tensor_is_counted_in_slices()
  local map = dev:tensor_map(ramp("i64", 24),
    { shape = { 3, 2, 2 }, strides = { 48, 96 }, box = { 3, 2, 1 }, element_strides = { 2, 1, 1 }, interleave = 16 })
  gpu.assert_equal(loaded(map, load_box(3, { 0, 0, 1 }), "i64", 8), { 13, 14, 17, 18, 19, 20, 23, 24 })
end

for _, type in ipairs { "f16", "bf16", "f32", "f64" } do
  TestLoads["test_nan_fill_of_" .. type] = function()
    local map = dev:tensor_map(ramp(type, 3), { shape = { 3 }, box = { 8 }, fill = "nan" })
    local values = loaded(map, load_box(1, { 0 }), type, 8):get():totable()
    lu.assertEquals({ table.unpack(values, 1, 3) }, { 1, 2, 3 })
    for i = 4, 8 do lu.assertNaN(values[i]) end
  end
end

function TestLoads.test_tf32_is_rounded_to_ten_bits()
  local x = dev:put("f32", { 1 + 2 ^ -12, 1 + 3 * 2 ^ -12, -2 - 7 * 2 ^ -11, math.huge })
  local map = dev:tensor_map(x, { shape = { 4 }, box = { 4 }, type = "tf32" })
  gpu.assert_equal(loaded(map, load_box(1, { 0 }), "f32", 4), { 1, 1 + 2 ^ -10, -2 - 2 ^ -8, math.huge })
end

function TestLoads.test_a_map_keeps_its_buffer_alive_and_may_lie_in_memory()
  local map = dev:tensor_map(ramp("i32", 4), { shape = { 4 }, box = { 4 }, in_memory = true })
  collectgarbage()
  local lines = { "mov.u64 m, x; fence.proxy.tensormap::generic.acquire.sys [m], 128;", load_box(1, { 0 }),
    copies.await(16), copies.dump(16) }
  gpu.assert_equal(copies.launch(lines, { x = map, y = dev:alloc("i32", 4) }), { 1, 2, 3, 4 })
end

function TestLoads.test_a_multicast_reaches_the_blocks_of_its_mask()
  local map = dev:tensor_map(ramp("i32", 4), { shape = { 4 }, box = { 4 } })
  local y = copies.launch({
    "setp.eq.u32 q, b, 0; @q " .. load_box(1, { 0 }, ".multicast::cluster", ", 10"),
    "and.b32 v, b, 1; setp.eq.u32 q, v, 0; @q bra END;", copies.await(16), copies.dump(16), "END: "
      .. copies.SYNC_CLUSTER,
  }, { map = map, y = zeros("i32", 16), cluster = 4 })
  gpu.assert_equal(y, { 0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0, 1, 2, 3, 4 })
end

-- The manual's tables: which 16 bytes of each line of 128 come to lie at each place.
local PATTERNS = { "01234567", "10325476", "23016745", "32107654", "45670123", "54761032", "67452301", "76543210" }

TestSwizzles = { setUp = needs_hopper }

for width, lines in pairs { [32] = 2, [64] = 4, [128] = 8 } do
  local options = { shape = { width // 4, 1024 // width }, box = { width // 4, 1024 // width }, swizzle = width }
  local function swizzled(first_line)
    return gpu.array("i32", 256, function(i)
      local line, place, word = (i - 1) // 32, (i - 1) % 32 // 4, (i - 1) % 4
      return line * 32 + tonumber(PATTERNS[(first_line + line) % lines + 1]:sub(place + 1, place + 1)) * 4 + word + 1
    end)
  end
  TestSwizzles["test_a_load_of_" .. width] = function()
    gpu.assert_equal(loaded(dev:tensor_map(ramp("i32", 256), options), load_box(2, { 0, 0 }), "i32", 256), swizzled(0))
  end
  TestSwizzles["test_the_address_decides_the_line_of_" .. width] = function()
    local lines_of_ptx = { load_box(2, { 0, 0 }):gsub("%[tile%]", "[tile + 384]"), copies.await(1024),
      copies.dump(1024, 384) }
    local with = { map = dev:tensor_map(ramp("i32", 256), options), y = dev:alloc("i32", 256) }
    gpu.assert_equal(copies.launch(lines_of_ptx, with), swizzled(3))
  end
  TestSwizzles["test_a_store_of_" .. width] = function()
    local tensor = dev:alloc("i32", 256)
    copies.stored(dev:tensor_map(tensor, options), store_box(2, { 0, 0 }), dev:put(swizzled(0)))
    gpu.assert_equal(tensor, ramp("i32", 256):get())
  end
end

TestIm2col = { setUp = needs_hopper }

-- Two images, 3 wide and 2 high. Both channels of a pixel hold its number.
local function images(options)
  options.shape, options.channels = { 2, 3, 2, 2 }, 2
  return dev:tensor_map(dev:put(gpu.array("i64", 24, function(i) return (i + 1) // 2 end)), options)
end

local function check_column(map, coordinates, offsets, pixels)
  local y = loaded(map, load_box(4, coordinates, ".im2col", ", {" .. offsets .. "}"), "i64", 2 * #pixels)
  gpu.assert_equal(y, gpu.array("i64", 2 * #pixels, function(i) return pixels[(i + 1) // 2] end))
end

function TestIm2col.test_the_taps_of_a_padded_filter()
  local map = images { pixels = 8, lower = { -1, -1 }, upper = { -1, -1 } }
  check_column(map, { 0, -1, -1, 0 }, "0, 0", { 0, 0, 0, 0, 1, 2, 0, 0 })
  check_column(map, { 0, -1, -1, 0 }, "1, 1", { 1, 2, 3, 4, 5, 6, 7, 8 })
  check_column(map, { 0, -1, -1, 0 }, "2, 1", { 2, 3, 0, 5, 6, 0, 8, 9 })
end

function TestIm2col.test_a_stride_and_the_end_of_the_batch()
  check_column(images { pixels = 7, element_strides = { 1, 2, 1, 1 } }, { 0, 2, 1, 0 }, "0, 0",
    { 6, 7, 9, 10, 12, 0, 0 })
end

function TestIm2col.test_a_store()
  local tensor = zeros("i64", 12)
  local map = dev:tensor_map(tensor, { shape = { 2, 3, 2 }, channels = 2, pixels = 3, upper = { -1 } })
  copies.stored(map, store_box(3, { 0, 1, 0 }, ".im2col_no_offs"), ramp("i64", 6))
  gpu.assert_equal(tensor, { 0, 0, 1, 2, 0, 0, 3, 4, 5, 6, 0, 0 })
end

TestStores = { setUp = needs_hopper }

function TestStores.test_what_lies_outside_is_left_out()
  local tensor = zeros("i32", 16)
  copies.stored(dev:tensor_map(tensor, { shape = { 7, 2 }, strides = { 32 }, box = { 4, 2 } }), store_box(2, { 4, 1 }),
    ramp("i32", 8))
  gpu.assert_equal(tensor, { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0 })
end

for name, case in pairs {
  add = { "f32", { 1.5, -2, 0, 8 }, { 2.5, 0, 3, 12 } },
  min = { "i32", { -1, 5, 3, 0 }, { -1, 2, 3, 0 } },
  max = { "u32", { 0xFFFFFFFF, 0, 3, 5 }, { 0xFFFFFFFF, 2, 3, 5 } },
  inc = { "u32", { 0, 2, 2, 9 }, { 1, 0, 3, 0 } },
  xor = { "i32", { 3, 3, 3, 3 }, { 2, 1, 0, 7 } },
} do
  TestStores["test_a_reduction_by_" .. name] = function()
    local tensor = dev:put(case[1], case[2])
    copies.stored(dev:tensor_map(tensor, { shape = { 4 }, box = { 4 } }), store_box(1, { 0 }, "", "." .. name),
      ramp(case[1], 4))
    gpu.assert_equal(tensor, case[3])
  end
end

TestRules = {}

function TestRules.setUp() gpu.requires({ arch = "sm_90a" }, "invalid_operation", "oob_read", "uninitialized") end

local function square(options)
  options = options or {}
  options.shape, options.box = options.shape or { 8, 8 }, { 4, 4 }
  return dev:tensor_map(options.type == "u16" and ramp("u16", 64) or ramp("f32", 64, "tensor"), options)
end

for name, case in pairs {
  another_rank = { load_box(1, { 0 }), message = "has 1 dimensions, but its tensor map has 2" },
  a_negative_store = { store_box(2, { 0, -1 }), message = "negative coordinate -1" },
  a_reduction_that_the_type_lacks = { store_box(2, { 0, 0 }, "", ".min"), message = "does not take the type f32" },
  a_mask_beyond_the_cluster = { load_box(2, { 0, 0 }, ".multicast::cluster", ", 3"), message = "cluster has only 1" },
  a_map_in_shared_memory = { "cvta.shared.u64 m, tile; " .. load_box(2, { 0, 0 }), message = "in shared memory" },
  bytes_that_are_no_map = { "mov.u64 m, x; " .. load_box(2, { 0, 0 }), message = "no valid tensor map" },
} do
  TestRules["test_" .. name] = function()
    gpu.expect({ kind = "invalid_operation", line = 20, message = case.message },
      function() copies.launch({ case[1] }, { map = square(), x = ramp("i32", 32), preloaded = 64 }) end)
  end
end

function TestRules.test_a_map_that_is_larger_than_its_buffer()
  gpu.strict(function() gpu.expect({ kind = "invalid_argument", message = "288 bytes" },
    function() square { shape = { 8, 9 } } end) end)
  local map = square { shape = { 8, 9 } }
  loaded(map, load_box(2, { 0, 4 }), "f32", 16)
  gpu.check()
  gpu.expect({ kind = "oob_read", line = 20, buffer = "tensor" },
    function() loaded(map, load_box(2, { 0, 5 }), "f32", 16) end)
  gpu.expect({ kind = "oob_write", line = 20, buffer = "tensor" },
    function() copies.stored(map, store_box(2, { 0, 5 }), ramp("f32", 16)) end)
end

function TestRules.test_a_box_that_is_larger_than_its_shared_memory()
  local map = dev:tensor_map(ramp("f32", 1024), { shape = { 32, 32 }, box = { 32, 17 } })
  gpu.expect({ kind = "oob_write", line = 20, space = "shared" },
    function() copies.launch({ load_box(2, { 0, 0 }), copies.await(17 * 128) }, { map = map }) end)
end

function TestRules.test_a_map_of_a_freed_buffer()
  local tensor = ramp("i32", 4)
  local map = dev:tensor_map(tensor, { shape = { 4 }, box = { 4 } })
  tensor:free()
  gpu.expect("use_after_free", function() loaded(map, load_box(1, { 0 }), "i32", 4) end)
end

function TestRules.test_undefined_bytes_stay_so_and_the_fill_is_defined()
  local y = loaded(dev:tensor_map(dev:alloc("i32", 4), { shape = { 4 }, box = { 8 } }), load_box(1, { 0 }), "i32", 8)
  gpu.assert_equal(y:view(4, 4), { 0, 0, 0, 0 })
  gpu.expect("uninitialized", function() return y[1] end)
end

-- Each of these loses the device.
TestFaults = { setUp = TestRules.setUp }

for name, line in pairs {
  shared_memory = load_box(2, { 0, 0 }):gsub("%[tile%]", "[tile + 64]"),
  first_coordinate = load_box(2, { 2, 0 }),
  map = "add.u64 m, x, 32; " .. load_box(2, { 0, 0 }),
} do
  TestFaults["test_a_misaligned_" .. name] = function()
    gpu.expect({ kind = "misaligned", line = 20 },
      function() copies.launch({ line }, { map = square(), x = ramp("i32", 64) }) end)
  end
end
