-- Arrays of the floats that only Blackwell computes with. The values are those of the OCP microscaling formats.
local gpu = require "gpuharness"
local lu = require "luaunit"

function test_each_element_takes_a_byte()
  lu.assertEquals(gpu.array("f4e2m1", { 0.5, 1.5, 6, -3 }):raw(), "\x01\x03\x07\x0D")
  lu.assertEquals(gpu.array("f6e2m3", { 0.125, 7.5, -1 }):raw(), "\x01\x1F\x28")
  lu.assertEquals(gpu.array("f6e3m2", { 0.0625, 28, -1 }):raw(), "\x01\x1F\x2C")
  lu.assertEquals(gpu.array("f8e8m0", { 2 ^ -127, 1, 2 ^ 127, 0 / 0 }):raw(), "\x00\x7F\xFE\xFF")
end

function test_values_round_to_the_nearest()
  lu.assertEquals(gpu.array("f4e2m1", { 0.25, 0.75, 2.5, 5, -5.5 }):totable(), { 0, 1, 2, 4, -6 })
  lu.assertEquals(gpu.array("f8e8m0", { 0.7, 5, 7 }):totable(), { 0.5, 4, 8 })
end

function test_what_a_type_cannot_show_is_refused()
  for _, case in ipairs { { "f4e2m1", 7 }, { "f6e2m3", 0 / 0 }, { "f6e3m2", -math.huge }, { "f8e8m0", -1 } } do
    gpu.expect({ kind = "invalid_argument", message = "does not fit" }, function() gpu.array(case[1], { case[2] }) end)
  end
end

function test_random_values_stay_in_range()
  for type, least in pairs { f4e2m1 = -1, f6e2m3 = -1, f6e3m2 = -1, f8e8m0 = 2 ^ -127 } do
    for _, value in ipairs(gpu.random(type, 200):totable()) do lu.assertTrue(value >= least and value < 1, type) end
  end
end
