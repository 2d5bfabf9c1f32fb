-- mma.sp against a plain product.
local gpu = require "gpuharness"
local here = debug.getinfo(1, "S").source:match "^@(.*/)" or "./"
local products, check = dofile(here .. "../products.lua"), dofile(here .. "../warp_products.lua")

TestSparse = {}

function TestSparse.setUp() gpu.requires { arch = "sm_90a" } end

for _, case in ipairs {
  { "f32.f16.f16", 16, selector = 3 }, { "f16.f16.f16", 32, selector = 1 }, { "f32.bf16.bf16", 32, selector = 0 },
  { "f32.tf32.tf32", 8, selector = 2 }, { "f32.tf32.tf32", 16, selector = 1 }, { "f32.e4m3.e5m2", 64, selector = 0 },
  { "s32.s8.u8", 32, selector = 1 }, { "s32.u8.s8", 64, selector = 0 }, { "s32.s4.u4", 64, selector = 1 },
  { "s32.u4.s4", 128, selector = 0 },
} do
  TestSparse[("test_%s_k%d"):format(case[1]:gsub("%.", "_"), case[2])] = function() check(case) end
end

TestSparse.test_metadata_out_of_order = products.twins({ { good = "mov.b32 v, 0x44444444;",
  bad = "mov.b32 v, 0x44444414;" },
  "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 "
    .. "{r0, r1}, {r2, r3}, {r2, r3}, {r0, r1}, v, 0;" },
  { threads = 32 }, { kind = "invalid_operation", line = 2, message = "metadata" })
