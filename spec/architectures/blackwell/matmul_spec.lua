-- Triton's products for a B200.
local matmuls = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../triton/matmuls.lua")

function test_f16() matmuls.plain(100) end

function test_scaled_fp4() matmuls.scaled(100) end
