-- A program's textures and surfaces.
local gpu, lu = require "gpuharness", require "luaunit"

local PROGRAM = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../data/programs/textures.cu"

local function run(case)
  lu.skipIf(gpu.device().backend ~= "emu", "textures need the emulator")
  return gpu.run { PROGRAM, case }
end

local function expect(wanted, case)
  gpu.requires(wanted.kind == "use_after_free" and "oob_read" or wanted.kind)
  return gpu.expect(wanted, function() run(case) end)
end

TestTextures = {}

function TestTextures.testEachGeometryAddressingAndFilter()
  gpu.strict(function() lu.assertEquals(run("modes").stderr, "") end)
end

function TestTextures.testASurfaceIsWrittenReadAndCopied() lu.assertEquals(run("surface").stderr, "") end

function TestTextures.testTwoWritersOfATexelRace() expect({ kind = "data_race" }, "surface_race") end

function TestTextures.testAWriteOutsideASurfaceFaults()
  lu.skipIf(gpu.device().backend ~= "emu", "textures need the emulator")
  gpu.expect({ kind = "illegal_address", message = "outside a surface" }, function() run "surface_overrun" end)
end

function TestTextures.testAFetchPastTheEndIsADoubt()
  gpu.requires "oob_read"
  run "stray_fetch"
  gpu.strict(function() expect({ kind = "oob_read", message = "gives zero" }, "stray_fetch") end)
end

function TestTextures.testATextureLargerThanItsBufferIsAnOverrun()
  expect({ kind = "oob_read", byte_offset = 8 }, "claims_too_much")
end

function TestTextures.testAFetchMustSuitItsTexture()
  gpu.requires "oob_read"
  gpu.expect({ kind = "invalid_operation", message = "needs tex1Dfetch" }, function() run "line_of_buffer" end)
  run "plane_of_layers"
  gpu.strict(function()
    gpu.expect({ kind = "invalid_operation", message = "has layers" }, function() run "plane_of_layers" end)
  end)
end

function TestTextures.testDestroyingAnObjectInUseIsADoubt()
  run "destroyed_early"
  gpu.strict(function() expect({ kind = "use_after_free", message = "nothing has waited" }, "destroyed_early") end)
end

function TestTextures.testLayersHaveALimit()
  gpu.expect({ kind = "invalid_argument", message = "limit of 2048" }, function() run "too_many_layers" end)
end

function TestTextures.testAnUnwrittenTexelIsUndefined() expect({ kind = "uninitialized" }, "unwritten") end

function TestTextures.testAnObjectOrItsArrayMayHaveGone()
  expect({ kind = "use_after_free", buffer = "texture object" }, "destroyed")
  expect({ kind = "use_after_free" }, "freed")
end
