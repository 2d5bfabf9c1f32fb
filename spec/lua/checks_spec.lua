-- What the checks on every access report, in an optimised build and in a debug one.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local SOURCE = "kernels/checks/defects.cu"

local LINES = { at = {}, other = {} }
do
  local number = 0
  for line in io.lines(SOURCE) do
    number = number + 1
    local role, name = line:match "// (%l+): ([%l_]+)$"
    if role then LINES[role][name] = number end
  end
end

local function zeros(count, name) return dev:put(gpu.array("i32", count), name) end

-- Each kernel takes `n` and 62 zeros. With `good` for `n` it has no defect.
local DEFECTS = {
  shared_neighbour = { n = 1, good = 0, block = 32,
    finds = { kind = "oob_write", space = "shared", buffer = "first", byte_offset = 128 } },
  local_overrun = { n = 9, good = 8, finds = { kind = "oob_write", space = "local" }, optimised_only = true },
  variable_overrun = { n = 4, good = 3,
    finds = { kind = "oob_write", space = "global", buffer = "counters", byte_offset = 16 } },
  constant_overrun = { n = -1, good = 0, finds = { kind = "oob_read", space = "const", buffer = "limits" } },
  far_away = { n = -9, good = 0, finds = { kind = "oob_write", buffer = "out", byte_offset = -9 << 32 } },
  vector_over_the_end = { n = 15, good = 14, finds = { kind = "oob_write", buffer = "out", element = 62 } },
  atomic_overrun = { n = 62, good = 61, block = 40, finds = { kind = "oob_write", element = 62, count = 40 } },
  unwritten_shared = { n = 1, good = 0, block = 32,
    finds = { kind = "uninitialized", space = "shared", buffer = "tile", byte_offset = 128 } },
  unwritten_local = { n = 1, good = 0, finds = { kind = "uninitialized", space = "local" } },
  unset_sum = { n = 2, finds = { kind = "uninitialized" } },
  absent_source = { block = 20, finds = { kind = "uninitialized" } },
  neighbouring_bytes = { n = 1, good = 0, block = 32,
    finds = { kind = "data_race", space = "shared", buffer = "flags", byte_offset = 6 } },
  clear_among_atomics = { block = 64, finds = { kind = "data_race", buffer = "sum" } },
  half_a_syncwarp = { n = 16, good = 15, block = 32, finds = { kind = "data_race", buffer = "box" } },
  handover = { n = { 1, 2, 3 }, good = 0, grid = 2, finds = { kind = "data_race", space = "global", element = 0 } },
  wrong_step = { n = 1, good = 2, grid = 2, finds = { kind = "data_race", element = 0 } },
  third_reader = { n = { 0, 1, 2 }, good = 3, block = 96, finds = { kind = "data_race", buffer = "value" } },
  two_calls = { n = 32, good = 64, block = 64, finds = { kind = "barrier_divergence" }, other_is_same = true },
  two_counts = { n = 32 * 3, good = 64, block = 64, finds = { kind = "barrier_divergence" } },
  update_in_place = { n = 17, good = 16, block = 64, finds = { kind = "data_race" }, other_is_same = true },
  copy_not_awaited = { n = { 1, 2 }, good = 0, block = 30, finds = { kind = "data_race", buffer = "tile" } },
  two_barriers = { block = 64, finds = { kind = "barrier_divergence" } },
  crossed_barriers = { block = 64, finds = { kind = "barrier_divergence" } },
  not_in_own_mask = { n = 7, good = 15, block = 4, finds = { kind = "bad_warp_mask" } },
}

local function kernel(name, options) return dev:load(SOURCE, { options = options }):kernel(name) end

local function check_defect(name, defect, options)
  gpu.requires("oob_read", defect.finds.kind)
  local function launch(n)
    dev:launch(kernel(name, options), { grid = defect.grid or 1, block = defect.block or 1 }, n, zeros(62, "out"))
  end
  for _, n in ipairs(type(defect.n) == "table" and defect.n or { defect.n or 0 }) do
    local found = gpu.expect(defect.finds, function() launch(n) end)
    local other = LINES[defect.other_is_same and "at" or "other"][name]
    lu.assertEquals({ found.line, found.other and found.other.line }, { LINES.at[name], other })
  end
  if defect.good then launch(defect.good) end
end

TestOptimised, TestDebug = {}, {}
for name, defect in pairs(DEFECTS) do
  TestOptimised["test_" .. name] = function() check_defect(name, defect, {}) end
  if not defect.optimised_only then
    TestDebug["test_" .. name] = function() check_defect(name, defect, { "-G" }) end
  end
end

TestReports = {}
local ONE = { grid = 1, block = 1 }

function TestReports.testAStalePointerNamesItsBuffer()
  gpu.requires "oob_read"
  local stale = zeros(4, "stale")
  local pointers = dev:put("ptr", { stale.address })
  stale:free()
  local found = gpu.expect({ kind = "use_after_free", buffer = "stale" }, function()
    dev:launch(kernel "through_table", ONE, pointers)
  end)
  lu.assertEquals(found.line, LINES.at.through_table)
end

function TestReports.testAnOriginOutlastsItsLaunch()
  gpu.requires "uninitialized"
  local middle = dev:alloc("i32", 1, "middle")
  dev:launch(kernel "copy_first", ONE, dev:alloc("i32", 1, "source"), middle)
  local found = gpu.expect({ kind = "uninitialized", buffer = "source" }, function()
    dev:launch(kernel "use_first", ONE, middle, zeros(2))
  end)
  lu.assertEquals({ found.line, found.other.line }, { LINES.at.use_first, LINES.other.use_first })
end

function TestReports.testARaceNamesBothThreads()
  local found = gpu.expect("data_race", function()
    dev:launch(kernel "neighbouring_bytes", { grid = 1, block = 64 }, 40, zeros(1))
  end)
  lu.assertEquals({ found.thread, found.other.thread }, { { 45, 0, 0 }, { 5, 0, 0 } })
end

function TestReports.testARaceGivesTheWholeAccess()
  local found = gpu.expect("data_race", function()
    dev:launch(kernel "halves_of_a_word", { grid = 1, block = 2 }, 0, dev:alloc("i16", 2, "out"))
  end)
  lu.assertStrContains(found.message, "a write of 2 bytes at out + 1,")
end

function TestReports.testABlocksAtomicsAreItsOwn()
  gpu.requires "data_race"
  local function launch(n) dev:launch(kernel "narrow_scope", { grid = 40, block = 64 }, n, zeros(62)) end
  launch(0)
  for n = 1, 3 do
    local found = gpu.expect({ kind = "data_race", element = 0 }, function() launch(n) end)
    lu.assertStrMatches(tostring(found), ".*block%-scoped atomic update.*")
    lu.assertStrContains(found.other.message, "in another block")
  end
end

function TestReports.testAHelpersCallsAreListed()
  local found = gpu.expect({ kind = "oob_read", line = LINES.at.through_helper }, function()
    dev:launch(kernel "through_helper", ONE, 61, zeros(62))
  end)
  local calls = {}
  for line in tostring(found):gmatch "inlined at [^\n]-:(%d+)   %S" do table.insert(calls, tonumber(line)) end
  lu.assertEquals(calls, { LINES.at.pair, LINES.at.call_of_pair })
end

function TestReports.testAStuckBlockListsItsGroups()
  local found = gpu.expect("barrier_divergence", function()
    dev:launch(kernel "crossed_barriers", { grid = 1, block = 64 }, 0, zeros(1))
  end)
  lu.assertStrContains(found.message, "threads 0-31 wait at barrier 1 for 64 threads")
  lu.assertStrContains(found.message, "threads 32-63 wait at barrier 2 for 64 threads")
end

function TestReports.testOnlyASplitWarpEndsTheLaunchAtTwoBarriers()
  gpu.requires "barrier_divergence"
  for n, handed in pairs { [32] = 8, [16] = 0 } do
    local out = zeros(2)
    local _ <close> = gpu.strict()
    gpu.expect("barrier_divergence", function() dev:launch(kernel "parted", { grid = 1, block = 64 }, n, out) end)
    lu.assertEquals(out[2], handed)
  end
end

function TestReports.testABarrierThatPartsWarpsAndThenLanesIsOneFinding()
  gpu.requires "barrier_divergence"
  dev:launch(kernel "shrinking", { grid = 1, block = 64 }, 0, zeros(64))
  dev:sync()
  local found = gpu.take_findings()
  lu.assertEquals(#found, 1)
  lu.assertEquals(found[1].other.thread, { 32, 0, 0 })
end

function TestReports.testAnEndlessWaitIsReported()
  lu.skipIf(dev.backend ~= "emu", "a GPU would hang")
  local found = gpu.expect("deadlock", function()
    dev:launch(kernel "wait_for_ever", { grid = 3, block = 40 }, 0, zeros(1))
  end)
  lu.assertEquals(found.line, LINES.at.wait_for_ever)
end

function TestReports.testEndlessRecursionIsAFault()
  gpu.expect("illegal_address", function() dev:launch(kernel "bottomless", ONE, 1, zeros(2)) end)
end

function TestReports.testANullPointerIsAFault()
  gpu.expect("illegal_address", function() dev:launch(kernel "null_pointer", ONE, gpu.null) end)
end
