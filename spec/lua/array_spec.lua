local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid = gpu.device(), support.invalid

TestArray = {}

function TestArray.testEveryWayToMakeOne()
  lu.assertEquals(gpu.array("i16", { 1, -2, 3.0 }):totable(), { 1, -2, 3 })
  lu.assertEquals(gpu.array("u16", "\1\0\0\1"):totable(), { 1, 256 })
  lu.assertEquals(gpu.array("f64", 2):totable(), { 0, 0 })
  lu.assertEquals(gpu.array("i32", 5, 7):totable(), { 7, 7, 7, 7, 7 })
  lu.assertEquals(gpu.array("u8", 3, function(i) return i * i end):totable(), { 1, 4, 9 })
  lu.assertEquals(#gpu.array("f32", 0, 1), 0)
end

function TestArray.testConvertingAnother()
  local counting = gpu.array("bf16", gpu.load_npy "../data/npy/f4.npy")
  lu.assertEquals({ counting.type, counting.shape, counting[24] }, { "bf16", { 2, 3, 4 }, 23 })
  lu.assertEquals(dev:put("bf16", gpu.array("f32", { 257, 259 })):get():totable(), { 256, 260 })
  invalid("value 2: 0.5", gpu.array, "i32", gpu.array("f32", { 1, 0.5 }))
  invalid("from or to ptr", gpu.array, "ptr", gpu.array("ptr", 1))

  local largest = gpu.array("u64", ("\255"):rep(8))
  lu.assertEquals({ gpu.array("f64", largest)[1], gpu.array("u64", largest):raw() }, { 2.0 ^ 64, largest:raw() })
  invalid("does not fit i64", gpu.array, "i64", largest)
  invalid("does not fit u64", gpu.array, "u64", gpu.array("i64", { -1 }))
end

function TestArray.testOneHalfHasItsEncodingInEveryFloatType()
  for type, bytes in pairs {
    f16 = "\0\x38", bf16 = "\0\x3F", f8e4m3 = "\x30", f8e5m2 = "\x38", f32 = string.pack("<f", 0.5),
    f64 = string.pack("<d", 0.5),
  } do
    lu.assertEquals(gpu.array(type, { 0.5 }):raw(), bytes, type)
  end
end

function TestArray.testValuesThatDoNotFitAreRefusedWithTheirPlace()
  invalid("value 2: 256 does not fit u8", gpu.array, "u8", { 1, 256 })
  invalid("value 1", gpu.array, "i32", { 1.5 })
  invalid("value 2 must be a number", gpu.array, "f32", { 1, "2" })
  invalid("value 1 must be a number", gpu.array, "f32", 1, function() end)
  invalid("each key", gpu.array, "f32", { [0] = 1, 2 })
  invalid("3 bytes", gpu.array, "i16", "abc")
  invalid("f8e4m3", gpu.array, "float", 1)
  invalid("negative", gpu.array, "u8", -1)
  support.refused("out_of_memory", "host", gpu.array, "u8", 1 << 60)
end

function TestArray.testIndicesAreCheckedYetIpairsEnds()
  local array, sum = gpu.array("i32", { 5, 6 }), 0
  for _, index in ipairs { 0, 3, 1.5 } do
    invalid("index", function() return array[index] end)
    invalid("index", function() array[index] = 1 end)
  end
  for _, value in ipairs(array) do sum = sum + value end
  for _, value in ipairs(dev:put(array)) do sum = sum + value end
  lu.assertEquals(sum, 22)
end

function TestArray.testAViewSharesMemoryAndOutlivesItsArray()
  local array = gpu.array("u16", { 1, 2, 3 })
  local bytes = array:view(1, nil, "u8")
  bytes[2] = 1
  lu.assertEquals(array[2], 258)
  array:close()
  lu.assertEquals(bytes:totable(), { 2, 1, 3, 0 })
  invalid("closed", function() return array[1] end)
end

function TestArray.testRandomFollowsItsSeedAndRange()
  lu.assertEquals(gpu.random("f32", 8, { seed = 3 }):raw(), gpu.random("f32", 8, { seed = 3 }):raw())
  lu.assertNotEquals(gpu.random("f32", 8):raw(), gpu.random("f32", 8):raw())
  local seen = {}
  for _, value in ipairs(gpu.random("i32", 200, { min = -1, max = 1 })) do seen[value] = true end
  lu.assertEquals(seen, { [-1] = true, [0] = true, [1] = true })
  invalid("min, max, seed", gpu.random, "f32", 1, { sed = 1 })
end

function TestArray.testNpyKeepsValuesAndShape()
  local path = os.tmpname()
  gpu.save_npy(path, gpu.array("i16", { 1, 2, 3, 4, 5, 6 }), { shape = { 2, 3 } })
  local loaded = gpu.load_npy(path)
  os.remove(path)
  lu.assertEquals({ loaded.type, loaded.shape, loaded:totable() }, { "i16", { 2, 3 }, { 1, 2, 3, 4, 5, 6 } })
  invalid(path, gpu.load_npy, path)
end

function TestArray.testObjectsPrintReadably()
  lu.assertEquals(tostring(dev:put("f32", { 0.1, 2 }, "x")), 'buffer "x" 2 x f32 {0.1, 2.0}')
  lu.assertEquals(tostring(gpu.array("u8", 9)), "array 9 x u8 {0, 0, 0, 0, 0, 0, 0, 0, ...}")
  lu.assertEquals(tostring(dev:stream "a\27b"), 'stream "a\\x1Bb": idle')
end

TestCompare = {}

function TestCompare.testToleranceFollowsTheType()
  gpu.assert_close(gpu.array("f16", { 1.001 }), gpu.array("f64", { 1 }))
  support.refused("mismatch", "", gpu.assert_close, gpu.array("f32", { 1.001 }), { 1 })
  gpu.assert_close(gpu.array("f32", { 1.001 }), { 1 }, { atol = 0.01 })
end

function TestCompare.testATableIsRoundedToAFloatTypeButNeverToAnInteger()
  gpu.assert_equal(gpu.array("f32", { 0.1 }), { 0.1 })
  support.refused("mismatch", "", gpu.assert_equal, gpu.array("i32", { 1 }), { 1.25 })
  support.refused("mismatch", "", gpu.assert_equal, gpu.array("u8", { 0 }), { 256 })
  support.refused("mismatch", "", gpu.assert_equal, gpu.array("i64", { 1 << 60 }), { (1 << 60) + 1 })
end

function TestCompare.testItWaitsForEveryStream()
  local stream, out = dev:stream(), dev:alloc("i32", 2)
  stream:callback(function() end):fill(out, 4)
  gpu.assert_equal(out, { 4, 4 })
end

function TestCompare.testAnUnwrittenOutputFailsOnEveryDevice()
  gpu.expect("mismatch", function() gpu.assert_close(dev:alloc("f32", 1), { 0 }) end)
end

function TestCompare.testComparingWhatIsUndefinedFailsEvenIfItMatches()
  local found = gpu.expect("uninitialized", function() gpu.assert_equal(dev:alloc("i32", 1, "out"), { -1 }) end)
  lu.assertEquals(found.buffer, "out")
end
