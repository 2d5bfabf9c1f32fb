-- Suballocations that a program tells NVTX of.
local gpu, lu = require "gpuharness", require "luaunit"

local PROGRAM = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../data/programs/pool.cu"

local function run(case) return gpu.run { PROGRAM, case } end

local function expect(wanted, case)
  if wanted.kind ~= "invalid_argument" then gpu.requires "oob_read" end
  return gpu.expect(wanted, function() run(case) end)
end

TestPools = {}

function TestPools.testRightUseIsSilent()
  gpu.strict(function() lu.assertEquals(run("clean").stdout, "4 2 1 1 1 1\n") end)
end

function TestPools.testAStepIntoTheNeighbourLeavesTheSlice()
  local found = expect({ kind = "oob_write", buffer = "a", element = 8 }, "neighbour")
  lu.assertStrMatches(found.message, ".*allocated at [^ ]*pool.cu:.*")
  expect({ kind = "oob_write", buffer = "a", element = 8 }, "managed")
end

function TestPools.testAStoredPointerCannotReachAGap()
  expect({ kind = "oob_write", buffer = "b", byte_offset = 32 }, "gap")
  expect({ kind = "oob_write", buffer = "b", byte_offset = 32 }, "gap_after_held_work")
end

function TestPools.testWhatWasGivenBackIsFreed()
  expect({ kind = "use_after_free", buffer = "b" }, "freed")
  expect({ kind = "use_after_free", buffer = "b" }, "reset")
end

function TestPools.testACopyKeepsToItsSuballocation()
  expect({ kind = "invalid_argument", buffer = "b" }, "copy")
  expect({ kind = "invalid_argument", buffer = "a" }, "copy_into_neighbour")
  expect({ kind = "invalid_argument", message = "in no suballocation" }, "fill_of_gap")
end

function TestPools.testWhatMayBeMeantIsADoubt()
  for _, case in ipairs { "fill_of_both", "overlap" } do
    run(case)
    gpu.strict(function() expect({ kind = "invalid_argument", buffer = "a" }, case) end)
  end
end
