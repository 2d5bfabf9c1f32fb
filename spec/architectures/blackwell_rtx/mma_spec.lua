-- The products of sm_120a: mma on floats of 4 and 6 bits, and with block scaling.
local gpu = require "gpuharness"
local check = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../warp_products.lua")

TestProducts = {}

function TestProducts.setUp() gpu.requires { arch = "sm_120a" } end

for name, case in pairs {
  four_bits_in_bytes = { "f32.e2m1.e3m2", 32, kind = "f8f6f4" },
  sums_of_f16 = { "f16.e2m3.e4m3", 32, kind = "f8f6f4" },
  one_scale = { "f32.e5m2.e2m1", 32, kind = "mxf8f6f4", scales = { 1, "ue8m0", 3, 1, 2 } },
  two_scales = { "f32.e2m1.e2m1", 64, kind = "mxf4", scales = { 2, "ue8m0", 2, 0, 3 } },
  four_scales = { "f32.e2m1.e2m1", 64, kind = "mxf4nvf4", scales = { 4, "ue4m3", 0, 1, 0 } },
  sparse = { "f32.e2m1.e2m3", 64, kind = "f8f6f4", selector = 0 },
  sparse_and_scaled = { "f32.e2m1.e2m1", 128, kind = "mxf4", selector = 0, scales = { 2, "ue8m0", 0, 0, 1 } },
} do
  TestProducts["test_" .. name] = function() check(case) end
end
