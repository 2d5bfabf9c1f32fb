-- The PTX memory model's finer rules, and the races that are only doubts. The verdicts follow from the PTX manual.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local BLOCKS, WARPS = { grid = 2, block = 1 }, { grid = 1, block = 64 }

-- With `n = 0` a kernel is clean, and with each of `bad` it has the finding.
local FINDINGS = {
  read_only_after_write = { WARPS, bad = { 1 }, kind = "invalid_operation" },
  read_only_then_write = { WARPS },
  narrow_store = { BLOCKS, bad = { 1 } },
  narrow_load = { BLOCKS, bad = { 1 } },
  release_sequence = { BLOCKS, WARPS, bad = { 1 } },
  acquire_sequence = { BLOCKS, WARPS, bad = { 1 } },
  look = { BLOCKS, WARPS, bad = { 1 } },
  narrow_then_wide = { BLOCKS, bad = { 1, 2 } },
  look_and_reset = { BLOCKS, WARPS },
}

-- The same in strict mode. Without it none is a finding.
local DOUBTS = {
  volatile_message = { BLOCKS, WARPS, bad = { 1 } },
  volatile_reduction = { WARPS, bad = { 1 } },
  look_before_atomic = { { grid = 3, block = 64 } },
  data_beside_a_flag = { WARPS, bad = { 1 } },
  data_in_loops = { BLOCKS, WARPS, bad = { 1, 2, 3 } },
  tested_data = { BLOCKS, WARPS, bad = { 1 } },
  early_exit = { { grid = 3, block = 64 } },
  lock_with_own_store = { BLOCKS, WARPS },
  claim = { BLOCKS, WARPS },
  ticket = { BLOCKS, bad = { 1 } },
  same_value = { WARPS, bad = { 1 } },
  guess = { BLOCKS, WARPS, bad = { 1 } },
  skipped_barrier = { WARPS, bad = { 1 }, kind = "barrier_divergence" },
}

local function launch(name, options, shape, n)
  local out = dev:put(gpu.array("i32", 192), "out")
  dev:launch(dev:load("kernels/rules/order.cu", { options = options }):kernel(name), shape, n, out)
  return out
end

local function kinds_found()
  local kinds = {}
  for _, finding in ipairs(gpu.take_findings()) do kinds[finding.kind] = true end
  return kinds
end

local function check(name, case, options)
  for _, shape in ipairs(case) do
    launch(name, options, shape, 0)
    gpu.check()
    for _, n in ipairs(case.bad or {}) do
      launch(name, options, shape, n)
      lu.assertTrue(kinds_found()[case.kind or "data_race"])
    end
  end
end

local function add_tests(tests, options)
  function tests.setUp() gpu.requires("data_race", "invalid_operation") end

  for name, case in pairs(FINDINGS) do
    tests["test_" .. name] = function() check(name, case, options) end
  end

  for name, case in pairs(DOUBTS) do
    tests["test_" .. name] = function()
      gpu.strict(function() check(name, case, options) end)
      for _, n in ipairs(case.bad or {}) do
        launch(name, options, case[1], n)
        lu.assertNil(kinds_found()[case.kind or "data_race"])
      end
    end
  end

  function tests.testBlockScopeIsEnoughWithinABlock()
    launch("narrow_store", options, WARPS, 1)
    lu.assertEquals(launch("narrow_load", options, WARPS, 1)[1], 1)
    gpu.check()
  end

  function tests.testAnyOfThreeReadersIsRemembered()
    for n = 0, 3 do
      launch("third_reader", options, { grid = 4, block = 1 }, n)
      lu.assertEquals(kinds_found(), n < 3 and { data_race = true } or {}, "without block " .. n)
    end
  end

  function tests.testBlocksThatPollWithPlainLoadsRace()
    for _, name in ipairs { "greet_uncached", "greet_plainly" } do
      gpu.expect({ kind = "data_race", buffer = "out" }, function() launch(name, options, BLOCKS, 0) end)
    end
  end

  -- Whichever thread comes first.
  function tests.testALockWithoutAnAcquire()
    local _ <close> = gpu.strict()
    for _ = 1, 4 do check("lock", { BLOCKS, WARPS, bad = { 1, 2 } }, options) end
  end

  function tests.testAPolledWordIsAFlag()
    local _ <close> = gpu.strict()
    -- In a debug build shared memory has generic addresses, so the way through it is not followed.
    launch("flags", options, { grid = 2, block = 64 }, #options)
    lu.assertEquals(kinds_found(), {})
  end

  function tests.testNvidiasPipelineBreaksNoRule()
    local _ <close> = gpu.strict()
    for n = 1, 5 do gpu.assert_equal(launch("pipeline", options, WARPS, n), gpu.array("i32", 192)) end
  end

  return tests
end

TestOptimised, TestDebug = add_tests({}, {}), add_tests({}, { "-G" })
