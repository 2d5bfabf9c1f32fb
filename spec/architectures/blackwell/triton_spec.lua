-- Triton's kernels for a B200.
local triton = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../triton/runs.lua")

TestKernels = { test_specialised_product = triton.test("specialised_product", 100) }
