-- A program that makes tensor maps.
local gpu, lu = require "gpuharness", require "luaunit"
local source = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "driver_maps.cu"

local function run(defines, options)
  return gpu.run { source, defines = defines, options = { "-arch=sm_90a", table.unpack(options or {}) },
    status = "any" }.stdout
end

TestDriverCalls = {}

function TestDriverCalls.setUp() gpu.requires { arch = "sm_90a" } end

local LOADED = "4 16\n28 40\n8 16\n"

function TestDriverCalls.test_through_entry_points() lu.assertEquals(run {}, LOADED) end

-- On a GPU these calls go to the real driver, which the stand-in lacks.
function TestDriverCalls.test_linked_directly()
  lu.skipIf(gpu.device().backend ~= "emu", "needs the emulator")
  lu.assertEquals(run({ LINKED = 1 }, { "-lcuda" }), LOADED)
  gpu.expect({ kind = "unsupported", message = "driver API" },
    function() run({ LINKED = 1, OTHER_CALL = 1 }, { "-lcuda" }) end)
end

function TestDriverCalls.test_a_refusal_is_a_finding_and_leaves_the_last_error_alone()
  local output
  gpu.expect({ kind = "invalid_argument", message = "has 12 bytes" }, function() output = run { ROW = 3 } end)
  lu.assertEquals(output, "refused with 1, last error 0\n")
end

function TestDriverCalls.test_a_map_of_freed_memory()
  gpu.requires "oob_read"
  gpu.expect("use_after_free", function() run { FREED = 1 } end)
end
