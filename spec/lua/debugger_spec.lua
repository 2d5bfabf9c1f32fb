-- Breakpoints, watchpoints, stepping, and what a stop shows.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local FILE = "kernels/debugged.cu"
local DEBUG, OPTIMISED = { "-G" }, {}

local LINE, number = {}, 0
for text in io.lines(FILE) do
  number = number + 1
  LINE[text:match "// (%u[%u_]+)$" or 0] = number
end

local function kernel(name, options) return dev:load(FILE, { options = options }):kernel(name) end

-- out[t] = (0 + 1 + 2) * 2.5 + 3 * 2 * 1.5 + 3 * (t odd ? 2 : 11) + 20
local function run(options, blocks)
  local out, mass = dev:alloc("f32", 8, "out"), dev:put("f64", { 0.25, 0.5 })
  local first = gpu.struct { id = 7, position = { 1.5, 2.5 }, mass = mass, flags = 5, charge = -3, is_alive = true }
  dev:launch(kernel("particles", options), { grid = blocks or 1, block = 8, shared = 32 }, first, out, 3):sync()
  return out
end

-- Runs `fn` at each stop of one thread.
local function at(line, thread, options, fn)
  local point <close> = gpu.breakpoint({ file = "debugged.cu", line = line, thread = thread }, fn)
  return run(options), point.hits
end

local function fails(kind, text, fn, ...)
  local went_well, raised = pcall(fn, ...)
  lu.assertFalse(went_well)
  lu.assertEquals(raised.kind, kind, tostring(raised))
  lu.assertStrContains(raised.message, text)
end

function testEachThreadStopsOnceEachTimeThatItRunsTheLine()
  local expected = { HEADING = 8, FIRST = 8, BODY = 24, LOOP = 32, CALLS = 24, INLINED = 48, ODD = 4, STORE = 8 }
  local points, hits = {}, {}
  for name in pairs(expected) do points[name] = gpu.breakpoint("debugged.cu:" .. LINE[name], function() end) end
  gpu.assert_equal(run(DEBUG):view(0, 2), { 69.5, 42.5 })
  for name, point in pairs(points) do hits[name] = point.hits end
  lu.assertEquals(hits, expected)
end

function testInterleavedLinesOfAnOptimisedBuildStopOnce()
  for _, name in ipairs { "FIRST", "BARRIER", "STORE" } do
    lu.assertEquals(select(2, at(LINE[name], nil, OPTIMISED, function() end)), 8, name)
  end
end

function testStructsArraysAndPointers()
  at(LINE.STORE, 5, DEBUG, function(stop)
    local p = stop:get "p"
    lu.assertEquals(p, { id = 5, position = { 1.5, 2.5 }, mass = p.mass, flags = 5, charge = -3, is_alive = true })
    lu.assertEquals({ stop:get "*p.mass", stop:get "p.mass[1]", stop:get "&p.mass[1]" }, { 0.25, 0.5, p.mass + 8 })
    lu.assertEquals({ stop:get("grid[t]", "i32"), #stop:get("grid", "i32") }, { 25, 8 })
    lu.assertEquals({ stop:get "extra[t]", stop:get "bias", stop:get "first.id" }, { 2.5, { 10, 20 }, 7 })
    local locals = stop:locals()
    lu.assertEquals({ locals.t, locals.total, locals.side, locals.turns, locals.turn }, { 5, 16.5, 2, 3 })
    fails("not_found", "no variable turn here", stop.get, stop, "turn")
    fails("not_found", "no member speed", stop.get, stop, "p.speed")
    fails("invalid_argument", "index 2 is outside", stop.get, stop, "p.position[2]")
    fails("invalid_argument", "byte 16 is outside", stop.get, stop, "p.mass[2]")
    fails("invalid_argument", "arithmetic in Lua", stop.get, stop, "t + 1")
  end)
end

function testBuiltInVariablesInAnyBuild()
  local _ <close> = gpu.breakpoint({ line = LINE.STORE, block = 2, thread = 5 }, function(stop)
    lu.assertEquals({ stop:get "blockIdx.x", stop:get("grid[threadIdx.x]", "i32") }, { 2, 25 })
    lu.assertEquals({ stop:get "gridDim", stop:get "blockDim" }, { { x = 3, y = 1, z = 1 }, { x = 8, y = 1, z = 1 } })
    fails("invalid_argument", "constant", stop.set, stop, "threadIdx.x", 0)
  end)
  gpu.allow("data_race", function() run(OPTIMISED, 3) end)
end

function testAVariableHasTheValueOfThePathThatWasTaken()
  at(LINE.EVEN, 2, DEBUG, function(stop) lu.assertEquals(stop:get "side", 1) end)
  at(LINE.TOTAL, 2, DEBUG, function(stop) fails("not_found", "yet to be set", stop.get, stop, "total") end)
end

function testNamespacesEnumsAndAParameterThatIsOverwritten()
  local _ <close> = gpu.breakpoint({ line = LINE.BEFORE_OVERWRITING }, function(stop)
    lu.assertEquals({ stop:get "limit", stop:get "::limit", stop:get "other::limit", stop:get "only" }, { 2, 1, 3, 4 })
    lu.assertEquals({ stop:get "shade", stop:get "sign" }, { 200, -1 })
    fails("not_found", "no value here", stop.get, stop, "spare")
  end)
  dev:launch(kernel("own::named", DEBUG), { grid = 1, block = 2 }, dev:alloc("i32", 2), 200, -1, 3):sync()
end

function testSettingChangesOneThread()
  local out = at(LINE.STORE, 1, DEBUG, function(stop)
    stop:set("total", 1000)
    stop:set("turns", -1)
    stop:set("p.charge", -16)
    lu.assertEquals({ stop:get "p.flags", stop:get "p.charge" }, { 5, -16 })
    fails("invalid_argument", "does not fit", stop.set, stop, "p.charge", 16)
    fails("invalid_argument", "does not fit", stop.set, stop, "t", 0.5)
    fails("invalid_argument", "set one of its parts", stop.set, stop, "p", 0)
  end)
  gpu.assert_equal(out:view(0, 4), { 69.5, 1018, 69.5, 42.5 })
  lu.assertEquals(at(LINE.TOTAL, 0, DEBUG, function(stop) stop:set("grid[0]", 0, "i32") end)[8], 22.5)
end

function testSettingAVariableThatHasBeenCopiedForTheOtherPath()
  local out = dev:alloc("i32", 2)
  local _ <close> = gpu.breakpoint({ line = LINE.DOUBLING }, function(stop) stop:set("spare", 50) end)
  dev:launch(kernel("own::named", DEBUG), { grid = 1, block = 2 }, out, 0, 1, 3)
  gpu.assert_equal(out, { 8, 100 })
end

function testABacktraceGoesThroughInlinedCalls()
  for _, options in ipairs { DEBUG, OPTIMISED } do
    at(LINE.INLINED, 0, options, function(stop)
      local calls = {}
      for level, call in ipairs(stop:backtrace()) do calls[level] = call.name .. ":" .. call.line end
      lu.assertEquals(calls, { "scale:" .. LINE.INLINED, "twice_scaled:" .. LINE.CALLS, "particles:" .. LINE.BODY })
    end)
  end
end

function testEachCallHasItsVariables()
  local seen = {}
  at(LINE.MEMBER, 6, DEBUG, function(stop)
    seen[#seen + 1] = { stop:get "id", stop:get "this->position[axis]", stop:focus { call = 2 }:get "p.id",
      stop:focus { call = 3 }:get "turn" }
  end)
  lu.assertEquals(seen, { { 6, 2.5, 6, 0 }, { 6, 2.5, 6, 1 }, { 6, 2.5, 6, 2 } })
end

function testSharedMemoryAndOtherThreadsInAnyBuild()
  at(LINE.STORE, 0, OPTIMISED, function(stop)
    gpu.assert_equal(stop:shared("grid", "i32"), { 20, 21, 22, 23, 24, 25, 26, 27 })
    lu.assertEquals(stop:shared("extra", "f32")[8], 3.5)
    fails("not_found", "the kernel has", stop.shared, stop, "tile", "f32")
    fails("not_found", "give one", stop.get, stop, "grid[0]")
    fails("not_found", "-G", stop.get, stop, "total")
  end)
  at(LINE.ODD, 1, DEBUG, function(stop)
    lu.assertEquals({ stop:focus { thread = 3 }.line, stop:focus { thread = 2 }:get "t" }, { LINE.ODD, 2 })
    lu.assertNotEquals(stop:focus { thread = 2 }.line, LINE.ODD)
    fails("invalid_argument", "no thread (8,0,0)", stop.focus, stop, { thread = 8 })
  end)
end

function testArgumentsAndMemoryInAnyBuild()
  at(LINE.STORE, 0, OPTIMISED, function(stop)
    local first, out, turns = table.unpack(stop:arguments())
    local id, _, _, mass = ("<i4ff!8i8"):unpack(first)
    lu.assertEquals({ id, turns, #stop:read(out, "f32", 8), stop:read(mass + 8, "f64")[1] }, { 7, 3, 8, 0.5 })
    gpu.assert_equal(stop:read(mass, "f64", 2), { 0.25, 0.5 })
    fails("invalid_argument", "is outside", stop.read, stop, mass, "f64", 3)
    fails("invalid_argument", "no buffer", stop.read, stop, 0, "f64")
    fails("invalid_argument", "integer", stop.read, stop, 0.5, "f64")
    fails("invalid_argument", "8 MiB", stop.read, stop, mass, "f64", 1 << 61)
  end)
end

function testRegistersOfPlainPtx()
  local module = dev:compile [[.version 8.0
    .target sm_80
    .address_size 64
    .entry k(.param .u64 out) { .reg .b32 %r<3>; .reg .b64 %rd; .reg .pred %p;
      ld.param.u64 %rd, [out];
      mov.b32 %r1, 0x3fc00000; mov.b32 %r2, -2; setp.eq.s32 %p, %r2, 0;
      @%p st.global.b32 [%rd], %r1;
      ret; }]]
  local out = dev:put("f32", { 0 })
  local _ <close> = gpu.breakpoint({ line = 7 }, function(stop)
    lu.assertEquals({ stop:get("%r1", "f32"), stop:get "%r2", stop:get("%r2", "u32") }, { 1.5, -2, 0xfffffffe })
    lu.assertEquals(stop:registers(), { ["%r1"] = 0x3fc00000, ["%r2"] = -2, ["%rd"] = out.address, ["%p"] = false })
    stop:set("%r1", 8.5, "f32")
    stop:set("%p", true)
  end)
  dev:launch(module:kernel "k", { grid = 1, block = 1 }, out)
  lu.assertEquals(out[1], 8.5)
end

function testStepping()
  local lines = {}
  at(LINE.TOTAL, 3, DEBUG, function(stop)
    for _, move in ipairs { "step", "step", "step", "step", "finish", "step", "next_line", "finish", "next_line" } do
      lines[#lines + 1] = stop[move](stop).line
    end
    repeat until not stop:next_line()
    lines[#lines + 1] = stop.line
    fails("invalid_argument", "moved on", stop.get, stop, "t")
  end)
  lu.assertEquals(lines, { LINE.LOOP, LINE.BODY, LINE.CALLS, LINE.MEMBER, LINE.CALLS, LINE.INLINED, LINE.INLINED_RETURN,
    LINE.CALLS, LINE.LOOP, LINE.STORE + 1 })
end

function testEveryThreadStepsOverABarrier()
  local seen = 0
  at(LINE.FIRST, nil, DEBUG, function(stop)
    repeat stop:next_line() until stop.line == LINE.TOTAL
    seen = seen + stop:shared("grid", "i32")[8]
  end)
  lu.assertEquals(seen, 8 * 27)
end

function testAWatchpointSeesVectorsAtomicsAndSlices()
  local out, seen = dev:put(gpu.array("i32", 8)), {}
  local _ <close> = gpu.watch(out, 6, function(stop)
    seen[#seen + 1] = stop.line
    lu.assertEquals(out[7], stop.new)
    if stop.line == LINE.VECTOR then lu.assertEquals({ stop.old, stop.new, stop.thread[1] }, { 0, 3, 3 }) end
    if stop.line == LINE.SWAP then lu.assertEquals(stop.new, stop.thread[1] + 100) end
  end)
  local untouched <close> = gpu.watch(out, 3, error, { optional = true })
  dev:launch(kernel "stores", { grid = 1, block = 4 }, out:slice(4, 4)):sync()
  lu.assertEquals(seen, { LINE.VECTOR, LINE.ADD, LINE.ADD, LINE.ADD, LINE.ADD, LINE.SWAP })
  lu.assertEquals(untouched.hits, 0)
end

function testAnErrorAtAStopFailsTheLaunch()
  local failure = gpu.expect("callback_failed", function()
    at(LINE.ODD, 3, DEBUG, function() error "not so" end)
  end)
  lu.assertStrContains(failure.message, "not so")
  lu.assertEquals({ failure.line, failure.thread[1] }, { LINE.ODD, 3 })
end

function testTheDeviceCanOnlyBeReadAtAStop()
  local buffer = dev:put("i32", { 4 })
  at(LINE.FIRST, 0, DEBUG, function()
    gpu.assert_equal(buffer, { 4 })
    fails("deadlock", "kernel is stopped", dev.sync, dev)
    fails("deadlock", "kernel is stopped", dev.alloc, dev, "i32", 1)
    fails("deadlock", "kernel is stopped", buffer.free, buffer)
    fails("deadlock", "kernel is stopped", run, DEBUG)
    collectgarbage()
  end)
end

function testAPointThatIsNeverHitFailsTheTest()
  for _, place in ipairs { { line = 1 }, { kernel = "stores" }, { line = LINE.FIRST, block = 1 } } do
    local failure = gpu.expect("not_found", function()
      local _ <close> = gpu.breakpoint(place, error)
      run(DEBUG)
    end)
    lu.assertStrContains(failure.message, "never hit")
  end
end

function testStoppingChangesNoVerdict()
  local point <close> = gpu.breakpoint({ kernel = "chooses" }, function(stop) stop:step() end)
  for _, options in ipairs { DEBUG, OPTIMISED } do
    dev:launch(kernel("chooses", options), { grid = 1, block = 2 }, dev:alloc("i32", 1), dev:alloc("i32", 2))
  end
  lu.assertEquals({ gpu.take_findings(), point.hits }, { {}, 4 })
end

function testBadPlaces()
  for _, place in ipairs { {}, "scan.cu", { line = 0 }, { line = 1, lines = 2 }, { line = 1, thread = { -1 } } } do
    fails("invalid_argument", "", gpu.breakpoint, place)
  end
  fails("invalid_argument", "offsets start at 0", gpu.watch, dev:alloc("i32", 2), 2)
end
