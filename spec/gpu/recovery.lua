-- A new worker must be able to use the GPU after a fault, and after a hung kernel has been killed.
-- Tests 1 and 3 fail on purpose; scripts/gpu-check requires that the others pass.
local gpu = require "gpuharness"
require "luaunit"
local dev = gpu.device()
local module = dev:load "probes.ptx"

local function run(name, argument) dev:launch(module:kernel(name), { grid = 1, block = 1 }, argument):sync() end

local function works() gpu.assert_equal(module:global("answer", "u32"), { 42 }) end

TestRecovery = {
  test_1_fault = function() run("read_byte", gpu.null) end,
  test_2_after_the_fault = works,
  test_3_hang = function() run("spin_while_zero", dev:put("u32", { 0 })) end,
  test_4_after_the_hang = works,
}
