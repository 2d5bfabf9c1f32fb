-- What a mismatch says of where a wrong value came from, and buf:writer.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local SOURCE = "kernels/provenance.cu"
local module = dev:load(SOURCE)

local LINE, count = {}, 0
for text in io.lines(debug.getinfo(1, "S").source:match "^@(.-)[^/]*$" .. SOURCE) do
  count = count + 1
  LINE[text:match "// ([%u_]+)$" or count] = count
end

-- Returns the line that called it, as a report's `where` ends.
local function here() return "provenance_spec.lua:" .. debug.getinfo(2, "l").currentline end

local function launch(name, threads, ...)
  local block = math.min(threads, 64)
  dev:launch(module:kernel(name), { grid = threads // block, block = block }, ...)
end

local function fails(actual, expected)
  return gpu.expect("mismatch", function() gpu.assert_equal(actual, expected) end)
end

-- The mismatch of element `offset` alone.
local function explain(view, offset) return fails(view:view(offset, 1), { 77 }) end

local function with_one(type, length, usual, offset, unusual)
  return gpu.array(type, length, function(i) return i == offset + 1 and unusual or usual end)
end

local function assert_stored(writer, line, block, thread)
  lu.assertEquals({ writer.line, writer.block, writer.thread }, { line, { block, 0, 0 }, { thread, 0, 0 } })
end

local function on_the_emulator() dev:alloc("u8", 1):writer(0) end

TestWriter = { setUp = on_the_emulator }

function TestWriter.testItNamesTheLaunchLineAndThread()
  local y = dev:alloc("f32", 128, "y")
  local shape, x = { grid = 2, block = 64 }, dev:put(gpu.array("f32", 128, 4))
  local where = dev:launch(module:kernel "roots", shape, x, y, 128) and here()
  local report = fails(y, with_one("f32", 128, 2, 69, 3))
  assert_stored(report.writer, LINE.ROOT_STORE, 1, 5)
  lu.assertEquals(report.writer.kernel, "roots")
  lu.assertStrContains(report.writer.file, "provenance.cu")
  lu.assertStrContains(report.writer.where, where)
  lu.assertStrContains(tostring(report), "element 69 was last stored by\n  kernel roots, block (1,0,0), thread (5,0,0)")
  lu.assertStrContains(tostring(report), "y[i] = root;")
  lu.assertEquals({ report.origin, report.unexplained }, {})
end

function TestWriter.testNothingWroteWhatAKernelLeftOut()
  local y = dev:alloc("f32", 64)
  lu.assertNil(y:writer(0))
  launch("roots", 64, dev:put(gpu.array("f32", 64, 4)), y, 63)
  assert_stored(y:writer(62), LINE.ROOT_STORE, 0, 62)
  lu.assertNil(y:writer(63))
  local _ <close> = gpu.allow "uninitialized"
  local report = explain(y, 63)
  lu.assertEquals({ report.writer, report.origin, report.unexplained }, {})
  lu.assertStrContains(report.message, "nothing has written element 0")
  lu.assertNil(y:invalidate():writer(62))
end

function TestWriter.testACopyOrAFillHasOnlyItsLine()
  local y, put = dev:put(gpu.array("f32", 2000, 1)), here()
  local filled = dev.default_stream:fill(y:view(10, 10), 5) and here()
  local copied = dev.default_stream:copy(y:view(15, 2), y:view(1500, 2)) and here()
  for offset, where in pairs { [9] = put, [10] = filled, [15] = copied, [17] = filled, [20] = put, [1999] = put } do
    local writer = y:writer(offset)
    lu.assertStrContains(writer.where, where)
    lu.assertEquals({ writer.kernel, writer.file, writer.line, writer.block }, {})
  end
end

function TestWriter.testViewsSlicesAndVectors()
  local y = dev:alloc("f32", 1024)
  launch("quads", 128, y:slice(256, 512))
  assert_stored(y:writer(256 + 4 * 70 + 3), LINE.QUAD, 1, 6)
  assert_stored(y:slice(256, 512):writer(9), LINE.QUAD, 0, 2)
  assert_stored(y:view(260, 4, "u8"):writer(3), LINE.QUAD, 0, 1)
  lu.assertNil(y:writer(255))
end

function TestWriter.testAKernelThatOverwritesWhatItBranchesOn()
  local y, values = dev:put(gpu.array("i32", 64, function(i) return i end)), { 6, 7 }
  for _ = 1, 5 do
    launch("collatz", 64, y)
    for i, old in ipairs(values) do
      assert_stored(y:writer(4 + i), old % 2 == 1 and LINE.ODD or LINE.EVEN, 0, 4 + i)
      values[i] = old % 2 == 1 and 3 * old + 1 or old // 2
    end
  end
end

local function scatter_backwards(length)
  local places, y = dev:put(gpu.array("i32", length, function(i) return length - i end)), dev:alloc("f32", length)
  launch("scatter", length, places, y)
  return y, places
end

function TestWriter.testInputsThatAreOverwrittenOrFreedSince()
  local y, places = scatter_backwards(128)
  dev.default_stream:fill(places, 0)
  assert_stored(y:writer(0), LINE.SCATTER, 1, 63)
  places:free()
  assert_stored(y:writer(1), LINE.SCATTER, 1, 62)
end

function TestWriter.testAnAddressFromLostDataIsNotGuessed()
  gpu.history(1)
  local y, places = scatter_backwards(128)
  assert_stored(y:writer(0), LINE.SCATTER, 1, 63)
  places:free()
  local report = explain(y, 0)
  lu.assertNil(report.writer)
  lu.assertStrContains(report.unexplained, "what wrote element 0 is not known: it depends on data or work")
  lu.assertStrContains(tostring(report), report.unexplained)
  gpu.expect("unsupported", function() y:writer(0) end)
end

function TestWriter.testABranchOnLostDataIsNotGuessed()
  gpu.history(1)
  local y = dev:put(gpu.array("i32", 128, 7))
  launch("collatz", 128, y)
  gpu.expect("unsupported", function() y:writer(0) end)
end

function TestWriter.testLostDataThatDecidesNothingDoesNotMatter()
  gpu.history(1)
  local y = dev:put(gpu.array("f32", 128, 7))
  launch("increment", 128, y)
  assert_stored(explain(y, 100).writer, LINE.INCREMENT, 1, 36)
end

function TestWriter.testAChainLongerThanTheHistory()
  local y, early = dev:put(gpu.array("i32", 128, 4)), dev:alloc("f32", 1)
  launch("fill", 1, early, 1)
  for _ = 1, 3 * 1500 + 1 do launch("collatz", 1, y) end -- 4, 2, 1, 4, ...
  assert_stored(y:writer(0), LINE.EVEN, 0, 0)
  lu.assertStrContains(explain(early, 0).unexplained, "no longer kept")
end

function TestWriter.testAFetchedArrayKeepsItsStory()
  local y = scatter_backwards(128)
  local fetched = y:get()
  launch("fill", 128, y, 1)
  assert_stored(explain(fetched, 2).writer, LINE.SCATTER, 1, 61)
  assert_stored(explain(y, 2).writer, LINE.FILL, 0, 2)
  y:free()
  assert_stored(explain(fetched, 3).writer, LINE.SCATTER, 1, 60)
  fetched[4] = -1
  lu.assertNil(explain(fetched, 3).writer)
  lu.assertStrContains(explain(fetched, 3).unexplained, "fetched")
end

function TestWriter.testAnArrayOfTheScriptsOwnHasNoStory()
  local report = fails(gpu.array("f32", 1), { 1 })
  lu.assertEquals({ report.writer, report.unexplained }, {})
end

function TestWriter.testAModuleThatTheScriptHasDropped()
  local y = dev:alloc("f32", 1)
  dev:launch(dev:load(SOURCE):kernel "fill", { grid = 1, block = 1 }, y, 1):sync()
  collectgarbage()
  assert_stored(y:writer(0), LINE.FILL, 0, 0)
end

function TestWriter.testASwapThatFailsIsNoStore()
  local owner = dev:put("i32", { -1 })
  launch("claim", 256, owner)
  assert_stored(owner:writer(0), LINE.CLAIM, owner[1] // 64, owner[1] % 64)
end

function TestWriter.testWithoutAHistory()
  gpu.history(0)
  lu.assertStrContains(explain(dev:put("f32", { 1 }), 0).unexplained, "no history is kept")
end

function TestWriter.testAnOffsetOutsideTheBuffer()
  gpu.expect("invalid_argument", function() dev:alloc("f32", 4):writer(4) end)
  gpu.expect("invalid_argument", function() dev:alloc("f32", 4):writer(-1) end)
end

TestOrigin = { setUp = on_the_emulator }

local function root_of_negative(length, offset)
  local x, y = dev:put(with_one("f32", length, 4, offset, -1)), dev:alloc("f32", length)
  launch("roots", length, x, y, length)
  return y, x
end

function TestOrigin.testThroughCopiesAndLaunchesInPlace()
  local y, x = root_of_negative(128, 70)
  x:free()
  local z = dev:alloc("f32", 128)
  dev.default_stream:copy(z:view(0, 64), y:view(64, 64))
  dev.default_stream:fill(y, 0)
  for _ = 1, 50 do launch("increment", 64, z) end
  local report = explain(z:view(0, 64):get(), 6)
  assert_stored(report.writer, LINE.INCREMENT, 0, 6)
  lu.assertEquals({ report.origin.line, report.origin.kernel }, { LINE.ROOT, "roots" })
  lu.assertStrContains(tostring(report), "float root = sqrtf(x[i]);")
end

function TestOrigin.testAFreedInputBeyondTheUsualLimit()
  local length = 1 << 18
  local input = gpu.array("f32", length, 4)
  input[length] = -1
  local x, y = dev:put(input), dev:alloc("f32", length)
  launch("roots", length, x, y, length)
  x:free()
  lu.assertEquals(explain(y, length - 1).origin.line, LINE.ROOT)
end

function TestOrigin.testThroughATensorCore()
  gpu.requires { arch = "sm_80" }
  local x, y = dev:put(with_one("f32", 32, 1, 4, -1)), dev:alloc("f32", 32)
  launch("tensor_core", 32, x, y)
  -- Lane 4 holds part of row 1 of A, and lanes 4 to 7 get that row of the product.
  lu.assertEquals({ explain(y, 7).origin.line, y[9] }, { LINE.FRAGMENT, 16 })
end

function TestOrigin.testATensorCoreIsNotBlamedForHalvesInABufferOfIntegers()
  gpu.requires { arch = "sm_80" }
  local y = dev:alloc("f32", 32)
  launch("raw_product", 32, dev:put("u32", { 0x3C007C00 }), y)
  lu.assertNil(explain(y, 0).origin)
  lu.assertStrContains(explain(y, 0).unexplained, "first seen")
end

function TestOrigin.testANanBehindAFiniteError()
  local report = fails(root_of_negative(64, 9), with_one("f32", 64, 2, 3, 5))
  lu.assertEquals({ report.writer.thread[1], report.origin.line }, { 3, LINE.ROOT })
  lu.assertStrContains(report.origin.message, "element 9")
end

for name, options in pairs { Optimised = {}, Debug = { "-G" } } do
  local built = #options == 0 and module or dev:load(SOURCE, { options = options })
  local function run(kernel, threads, ...) dev:launch(built:kernel(kernel), { grid = 1, block = threads }, ...) end

  TestOrigin["testThroughShufflesAndSharedMemory" .. name] = function()
    local y = dev:alloc("f32", 64)
    run("relay", 64, dev:put(gpu.array("f32", 128, function(i) return i <= 64 and -1 or 0 end)), y)
    -- y[0] has tile[63], which lane 62 computed.
    lu.assertEquals({ explain(y, 0).origin.line, explain(y, 1).origin.line }, { LINE.RELAY_QUOTIENT, LINE.RELAY_ROOT })
  end

  TestOrigin["testANanFromAnInfinity" .. name] = function()
    local y = dev:alloc("f32", 32)
    run("softmax", 32, dev:put(with_one("f32", 32, 1, 7, 100)), y)
    local origin = explain(y, 7).origin
    lu.assertEquals({ origin.line, origin.other.line }, { LINE.EXPONENTIAL, LINE.SHARE })
    lu.assertNil(explain(y, 8).origin)
  end

  TestOrigin["testANanThatWasDroppedIsNotBlamed" .. name] = function()
    local y = dev:alloc("f64", 1)
    run("second_nan", 1, dev:put("f64", { -1 }), y)
    lu.assertEquals(explain(y, 0).origin.line, LINE.LOGARITHM)
  end

  TestOrigin["testALineThatTheCompilerDroppedIsNotPassedOffAsKnown" .. name] = function()
    local y = dev:alloc("f32", 2)
    run("hoisted", 1, dev:put("f32", { 1, -1 }), y, 2)
    local origin = explain(y, 0).origin
    local is_doubted = origin.message:find "from rcp.*may have moved" ~= nil
    lu.assertEquals(is_doubted, origin.line ~= LINE.HOISTED, tostring(origin))
  end

  TestOrigin["testAnAtomicBlamesTheValueThatItKeeps" .. name] = function()
    local y, lines = dev:put(gpu.array("f32", 4)), {}
    run("atomics", 1, dev:put("f32", { -1, 0, 3e38 }), y)
    for i = 1, 4 do lines[i] = explain(y, i - 1).origin.line end
    lu.assertEquals(lines, { LINE.ATOMIC_NAN, LINE.ATOMIC_INFINITY, LINE.ATOMIC_INFINITY, LINE.ATOMIC_SHARED })
    lu.assertEquals(explain(y, 2).origin.other.line, LINE.ATOMIC_DIFFERENCE)
  end

  TestOrigin["testAFunctionThatAnswersANanWithItsOwnIsNotBlamed" .. name] = function()
    local y = dev:alloc("f32", 2)
    run("remainders", 1, dev:put("f32", { -1, 0 }), y)
    lu.assertNil(explain(y, 0).origin)
    lu.assertStrContains(explain(y, 0).unexplained, "met an earlier NaN")
    lu.assertEquals(explain(y, 1).origin.line, LINE.REMAINDER)
  end

  TestOrigin["testNarrowFloats" .. name] = function()
    local halves, brain, y = dev:alloc("f16", 2), dev:alloc("bf16", 1), dev:alloc("f32", 1)
    run("narrow", 1, dev:put("f32", { 1, 1e6 }), halves, brain)
    run("widen", 1, brain, y)
    lu.assertEquals({ explain(halves, 1).origin.line, explain(y, 0).origin.line }, { LINE.NARROW, LINE.BRAIN_ROOT })
  end
end

function TestOrigin.testAnInputIsBlamedOnItsLoad()
  local y = dev:put(with_one("f32", 128, 1, 3, 0 / 0), "y")
  lu.assertNil(explain(y, 3).origin)
  local first = dev:launch(module:kernel "increment", { grid = 1, block = 64 }, y) and here()
  launch("increment", 64, y)
  local origin = explain(y, 3).origin
  lu.assertEquals({ origin.line, origin.buffer }, { LINE.INCREMENT_LOAD, "y" })
  lu.assertStrContains(origin.where, first)
  dev.default_stream:fill(y, math.huge)
  launch("increment", 64, y)
  lu.assertEquals(explain(y, 0).origin.line, LINE.INCREMENT_LOAD)
end

function TestOrigin.testAVariableAnArgumentAndAnAtomicSum()
  local y, sum = dev:alloc("f32", 4), dev:put("f32", { 0 })
  launch("look_up", 4, y)
  lu.assertEquals(explain(y, 2).origin.line, LINE.LOOK_UP)
  launch("fill", 4, y, -math.huge)
  launch("increment", 4, y)
  lu.assertEquals(explain(y, 2).origin.line, LINE.FILL)
  launch("accumulate", 4, dev:put(gpu.array("f32", 4, 3e38)), sum)
  lu.assertEquals(explain(sum, 0).origin.line, LINE.ACCUMULATE)
end

function TestOrigin.testOneFromLostDataIsNotGuessed()
  gpu.history(1)
  local y, x = root_of_negative(128, 70)
  x:free()
  launch("increment", 128, y)
  local report = explain(y, 70)
  lu.assertEquals({ report.writer.line, report.origin }, { LINE.INCREMENT })
  lu.assertStrContains(report.unexplained, "where the NaN of element 0 arose is not known")
end

function TestOrigin.testTwoInOneRegisterAreNotConfused()
  local pair, copy = dev:alloc("f16", 2), dev:alloc("f16", 2)
  launch("two_halves", 2, dev:put("f32", { -1, 0 }), pair)
  lu.assertNotEquals(explain(pair, 0).origin.line, explain(pair, 1).origin.line)
  launch("copy_word", 1, pair:view(0, 1, "u32"), copy:view(0, 1, "u32"))
  lu.assertNil(explain(copy, 1).origin)
  lu.assertStrContains(explain(copy, 1).unexplained, "different origins")
end

function TestOrigin.testThroughABlockThatTheLaunchAllocatesAndFrees()
  local y = dev:alloc("f32", 1)
  launch("through_heap", 1, dev:put("u64", { 0 }), 4, false, dev:put("f32", { -1 }), y)
  local report = explain(y, 0)
  lu.assertEquals({ report.writer.line, report.origin.line }, { LINE.HEAP_STORE, LINE.HEAP_ROOT })
end

function TestWriter.testALaunchThatDependsOnTheHeapIsNotGuessed()
  local x, kept, outputs = dev:put("f32", { 4 }), dev:put("u64", { 0 }), {}
  local function run(name, holder, keep)
    outputs[name] = dev:put("f32", { 2 })
    launch("through_heap", 1, holder, 6 << 20, keep, x, outputs[name])
  end
  run("allocates", kept, true)
  run("borrows", kept, true)
  run("refused", dev:put("u64", { 0 }), false)
  run("frees", kept, false)
  for name, y in pairs(outputs) do
    local report = explain(y, 0)
    lu.assertNil(report.writer, name)
    lu.assertStrContains(report.unexplained, "shares the heap", false, name)
  end
end

function TestOrigin.testExplainingFindsNothingTwiceAndFiresNoRule()
  gpu.requires "oob_read"
  local y = dev:alloc("f32", 64)
  local rule <close> = gpu.inject { op = "launch", effect = "delay", ms = 0, times = "always" }
  gpu.expect("oob_read", function() launch("roots", 64, dev:put("f32", { -1 }), y, 64) end)
  local before = y:get()
  lu.assertEquals(explain(y, 0).origin.line, LINE.ROOT)
  gpu.check()
  gpu.assert_equal(y, before, { equal_nan = true })
  lu.assertEquals(rule.fired, 1)
end
