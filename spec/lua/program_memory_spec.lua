-- A program's memory: the Runtime API's calls on it, and the host's races with queued work.
local gpu, lu = require "gpuharness", require "luaunit"
local source = debug.getinfo(1, "S").source:match "^@(.-)[^/]*$" .. "kernels/program_memory.cu"

-- The place of each comment in capitals, by its name in lower case.
local places, number = {}, 0
for line in io.lines(source) do
  number = number + 1
  local mark = line:match "// ([%u_]+)$"
  if mark then places[mark:lower()] = "program_memory.cu:" .. number end
end

---@param case string
local function run(case) gpu.run { source, case } end

-- Runs a case, which must have this finding at the line that bears its name.
---@param case string
---@param wanted table
---@param body? function
local function finds(case, wanted, body)
  local finding = gpu.expect(wanted, body or function() run(case) end)
  lu.assertEquals(finding.where:match "[^/]*$", places[case])
  return finding
end

TestCorrectPrograms = {}

for case in ([[copies pitched symbols managed_variable stored_pointers registered attributes pools neighbours
  callbacks own_handler upload_then_stream]]):gmatch "%S+" do
  TestCorrectPrograms["test_" .. case] = function() run(case) end
end

function TestCorrectPrograms.testPeers() gpu.run { source, "peers", defines = { TWO_DEVICES = 1 } } end

-- The stand-in runs nothing while the host spins.
function TestCorrectPrograms.testTheHostMayPollForAKernelsSignal()
  gpu.requires "data_race"
  run "polling"
end

function TestCorrectPrograms.testAKernelMayPollForTheHostsSignal()
  gpu.requires "data_race"
  run "kernel_waits"
end

TestTheHostsOwnErrors = {}

function TestTheHostsOwnErrors.testAWriteOutsidePinnedOrManagedMemory()
  finds("host_overruns", { kind = "oob_write", space = "host" })
  gpu.expect({ kind = "oob_write", byte_offset = -4 }, function() run "host_underruns" end)
end

for case, kind in pairs { host_reads_device = "invalid_argument", host_reads_freed = "use_after_free" } do
  TestTheHostsOwnErrors["test_" .. case] = function()
    finds(case, { kind = kind, space = "host" }, function() lu.assertErrorMsgContains("signal 11", run, case) end)
  end
end

TestHostRaces = {}

for case, offset in pairs {
  early_read = 252, early_write = 12, wrong_stream = 4, wide_read = 28, other_thread = 8, early_output = 16,
  registered_read = 24, held_copy = 32,
} do
  TestHostRaces["test_" .. case] = function() finds(case, { kind = "stream_race", byte_offset = offset }) end
end

function TestHostRaces.testTheReportNamesTheCopy()
  lu.assertStrContains(finds("early_read", { kind = "stream_race" }).other.where, places.download)
end

function TestHostRaces.testManagedMemoryIsWatchedWhereTheKernelsBytesAreKnown()
  gpu.requires "data_race"
  finds("managed_read", { kind = "stream_race", byte_offset = 36 })
  finds("variable_read", { kind = "stream_race", buffer = "total" })
end

TestDeviceFindings = {}

for case, kind in pairs {
  memset_then_stream = "stream_race", before_allocation = "stream_race", after_async_free = "use_after_free",
  free_does_not_wait = "use_after_free", managed_overrun = "oob_write",
} do
  TestDeviceFindings["test_" .. case] = function() finds(case, { kind = kind }) end
end

function TestDeviceFindings.testInStrictModeAnUploadOfPageableMemoryDoesNotWait()
  gpu.strict(function() finds("upload_then_stream", { kind = "stream_race" }) end)
end

function TestDeviceFindings.testAHostPointerIsBlamedOnNoBuffer()
  lu.assertNil(gpu.expect("illegal_address", function() run "pageable_argument" end).buffer)
end

TestMisuse = {}

for case, message in pairs {
  interior_free = "4 bytes into", foreign_free = "no allocation", mismatched_free = "is pinned",
  not_registered = "no allocation", long_copy = "source is too small", long_fill = "destination is too small",
  long_symbol = "variable is too small", backwards = "should be host memory", no_direction = "no cudaMemcpyKind",
  wild_copy = "nor all host memory", narrow_pitch = "wider than the pitch", overlap = "overlaps",
} do
  TestMisuse["test_" .. case] = function() finds(case, { kind = "invalid_argument", message = message }) end
end

function TestMisuse.testASecondFreeNamesTheAllocationAndTheFirst()
  local finding = finds("double_free", { kind = "use_after_free" })
  lu.assertStrContains(finding.buffer, places.allocated)
  lu.assertStrContains(finding.message, places.freed)
end

function TestMisuse.testACopyOfFreedPinnedMemory() finds("late_copy", { kind = "use_after_free" }) end

TestRules = {}

function TestRules.testPinnedMemoryLeaksUnlessTheDeviceIsReset()
  gpu.expect("leak", function() gpu.no_leaks(function() run "keeps_pinned" end) end)
  gpu.no_leaks(function() run "reset" end)
end

function TestRules.testAnInjectedFailureReachesPinnedMemory()
  local _ <close> = gpu.inject { op = "alloc" }
  run "no_pinned_memory"
end

function TestRules.testAKernelsAccessToHostMemoryIsAnImplicitTransfer()
  gpu.transfer_guard({ host_to_device = "disallow" }, function() run "zero_copy" end)
  gpu.transfer_guard({ device_to_host = "disallow" }, function()
    finds("zero_copy", { kind = "transfer_disallowed" })
  end)
end
