-- Triton's products for an H100.
local matmuls = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../triton/matmuls.lua")

function test_f16() matmuls.plain(90) end
