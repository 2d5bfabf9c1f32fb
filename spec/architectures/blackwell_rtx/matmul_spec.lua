-- Triton's products for an RTX 50.
local matmuls = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../triton/matmuls.lua")

function test_scaled_fp4() matmuls.scaled(120) end
