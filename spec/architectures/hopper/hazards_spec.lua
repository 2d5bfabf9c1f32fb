-- The hazards of asynchronous operations: each kernel as it is right, and then without one of its waits or fences.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local line, number = {}, 0
for text in io.lines(debug.getinfo(1, "S").source:match "^@(.*/)" .. "hazards.cu") do
  number = number + 1
  line[text:match "// ([A-Z_]+)$" or 0] = number
end

local FLAWS = { FENCE = 1, BARRIER = 2, WAITING = 3, FULL_WAIT = 4, LAST_WAIT = 5, FEW_BYTES = 6, MANY_BYTES = 7,
  EARLY_FENCE = 8 }

local function run(name, flaw, debugging)
  local kernel = dev:load("hazards.cu", { options = { "-arch=sm_90", debugging and "-G" or nil } }):kernel(name)
  local out, input = dev:put(gpu.array("i32", 64)), dev:put(gpu.array("i32", 256, function(i) return i - 1 end))
  dev:launch(kernel, { grid = 1, block = name == "specialised" and 96 or 64 }, out, input, FLAWS[flaw] or 0)
  return out
end

TestRight = {}

function TestRight.setUp() gpu.requires { arch = "sm_90a" } end

for _, name in ipairs { "refill", "specialised", "drain", "through_global", "with_a_barrier", "with_a_pipeline" } do
  TestRight["test_" .. name] = function()
    for _, debugging in ipairs { false, false, false, true } do
      gpu.assert_equal(run(name, nil, debugging), gpu.array("i32", 64, function(i) return 4 * (i - 1) + 384 end))
    end
  end
end

TestFlawed = {}

function TestFlawed.setUp() gpu.requires({ arch = "sm_90a" }, "data_race", "invalid_operation") end

-- The kernel, its flaw, the finding's line, its other line, and some words of either.
for _, case in ipairs {
  { "refill", "FENCE", "REFILL", "USE", "no fence.proxy.async" },
  { "refill", "EARLY_FENCE", "REFILL", "USE", "no fence.proxy.async" },
  { "refill", "WAITING", "USE", "REFILL", "races with" },
  { "refill", "FEW_BYTES", "EXPECT", "REFILL", "too small" },
  { "refill", "MANY_BYTES", "EXPECT", "REFILL", "too large" },
  { "specialised", "BARRIER", "CONSUME", "PRODUCE", "races with" },
  { "drain", "FENCE", "DRAIN", "FILL", "no fence.proxy.async" },
  { "drain", "BARRIER", "FILL", "DRAIN", "races with" },
  { "drain", "WAITING", "FILL", "DRAIN", "not known to have read it" },
  { "drain", "FULL_WAIT", "READ_BACK", "DRAIN", "not known to have completed" },
  { "drain", "LAST_WAIT", "DRAIN", nil, "this exit" },
  { "through_global", "FENCE", "FETCH", "PREPARE", "no fence.proxy.async" },
  { "through_global", "WAITING", "CLEAR", "FETCH", "not known to have read it" },
  { "with_a_barrier", "WAITING", "LIBRARY_USE", "LIBRARY_COPY", "races with" },
} do
  local name, flaw, here, there, words = table.unpack(case, 1, 5)
  TestFlawed["test_" .. name .. "_" .. flaw:lower()] = function()
    -- Each launch has another order of warps.
    for _ = 1, 6 do
      local ran, raised = pcall(function()
        run(name, flaw)
        dev:sync()
      end)
      local reports, is_found = gpu.take_findings(), false
      if not ran then table.insert(reports, raised) end
      for i, report in ipairs(reports) do
        is_found = is_found or report.line == line[here] and (not there or report.other.line == line[there]) and
          tostring(report):find(words, 1, true) ~= nil
        reports[i] = tostring(report)
      end
      lu.assertTrue(is_found, table.concat(reports, "\n"))
    end
  end
end

function TestFlawed.testStrictModeWantsAFenceBeforeAStageIsHandedBack()
  local _ <close> = gpu.strict()
  run "refill"
  lu.assertEquals(gpu.take_findings(), {})
  gpu.expect({ kind = "data_race", line = line.PRODUCE, other = { line = line.CONSUME } },
    function() run "specialised" end)
end
