-- gpu.run, and the scopes that reach a program. programs/modes.cu has the steps that are named here.
local gpu, lu = require "gpuharness", require "luaunit"

local MODES = "programs/modes.cu"

local function run(steps, options)
  local command = { MODES }
  for step in steps:gmatch "%S+" do table.insert(command, step) end
  for key, value in pairs(options or {}) do command[key] = value end
  return gpu.run(command)
end

local function running(steps, options)
  return function() return run(steps, options) end
end

-- The place of the line that ends in that comment.
local function place(mark, name)
  local number = 0
  for line in io.lines("programs/" .. (name or "modes.cu")) do
    number = number + 1
    if line:find("// " .. mark, 1, true) then return (name or "modes.cu") .. ":" .. number end
  end
  error("no line is marked " .. mark)
end

local function findings_of(steps)
  run(steps)
  return gpu.take_findings()
end

TestResult = {}

function TestResult.testItHasTheStreamsAndTheStatus()
  lu.assertEquals(run("clean echo 5", { stdin = "in\0put", status = 5 }),
    { status = 5, stdout = "last 7\n", stderr = "in\0put" })
end

function TestResult.testAnotherStatusFailsWithWhatWasSaid()
  local failure = gpu.expect("program_failed", running("clean echo 5", { stdin = "no luck" }))
  lu.assertStrContains(failure.message, "status 5")
  lu.assertStrContains(failure.message, "no luck")
  gpu.expect({ kind = "program_failed", message = "status 0, not 5" }, running("clean", { status = 5 }))
end

function TestResult.testASignalFailsWhateverStatusIsWanted()
  gpu.expect({ kind = "program_failed", message = "signal 11" }, running("clean crash", { status = "any" }))
end

function TestResult.testARunWithoutCallsIsNoPass()
  gpu.expect({ kind = "unsupported", message = "no CUDA call" }, running "0")
end

function TestResult.testTheEnvironmentAndTheFolder()
  local script = 'echo "$A ${HOME-none} $PWD" >&2'
  local failure = gpu.expect("unsupported", function()
    gpu.run { "sh", "-c", script, env = { A = 5, HOME = false }, cwd = "/usr" }
  end)
  lu.assertStrContains(failure.message, "5 none /usr")
end

function TestResult.testWrongRequests()
  for message, command in pairs {
    ["starts with the program"] = {}, ["one of cwd"] = { MODES, stdout = "" },
    ["status must"] = { MODES, status = 256 },
    ["argument 1 of"] = { MODES, {} }, ["no name for env"] = { MODES, env = { "A=1" } },
    ["for a .cu file"] = { "sh", defines = { A = 1 } }, ["each argument"] = { MODES, "a\0b" },
  } do
    gpu.expect({ kind = "invalid_argument", message = message }, function() gpu.run(command) end)
  end
  gpu.expect("not_found", function() gpu.run { "missing.cu" } end)
  gpu.expect("not_found", running("clean", { cwd = "missing" }))
end

TestFindings = {}

function TestFindings.testOneNamesTheHostsLines()
  local finding = gpu.expect({ kind = "oob_write", byte_offset = 32, where = place "LAUNCH" }, running "overrun")
  lu.assertStrContains(finding.message, place "ALLOCATION")
end

function TestFindings.testOneNamesTheKernelsLine()
  gpu.expect({ kind = "oob_write", line = tonumber(place("IOTA"):match "%d+$") }, running "overrun")
end

function TestFindings.testRepeatsAreOne()
  for steps, times in pairs { overruns = 50, threads = 20 } do
    local findings = findings_of(steps)
    lu.assertEquals(#findings, 1)
    lu.assertStrContains(tostring(findings[1]), ("found %d times"):format(times))
  end
end

function TestFindings.testNoWayOfEndingLosesOne()
  for _, steps in ipairs { "overrun _exit", "unwaited", "global late", "clean close overrun", "child" } do
    lu.assertEquals((findings_of(steps)[1] or {}).kind, "oob_write", steps)
  end
  gpu.expect("oob_write", function() gpu.expect("program_failed", running "overrun crash") end)
end

function TestFindings.testALaunchThatOutlastsItsProcessIsNoPass()
  gpu.expect(gpu.device():detects "oob_read" and "oob_write" or "unsupported", running "unwaited _exit")
end

function TestFindings.testAFaultThatNobodyWaitsForIsRaised()
  local passed, failure = pcall(run, "trap")
  lu.assertEquals({ passed, failure.kind }, { false, "trap" })
  run "clean"
end

function TestFindings.testAnUnsupportedCallIsRaised()
  gpu.expect({ kind = "unsupported", message = "cudaIpcCloseMemHandle" }, running "refused")
end

function TestFindings.testAChildOfForkCannotUseItsParentsDevice()
  lu.assertStrContains(run("clean child_asks").stdout, "child 3\n")
  gpu.strict(function() gpu.expect({ kind = "invalid_argument", message = "fork" }, running "clean child_asks") end)
end

TestScopes = {}

function TestScopes.testAllow()
  gpu.allow({ kind = "oob_write", kernel = "iota" }, running "overrun")
  gpu.allow("invalid_launch", running "too_big")
  gpu.check()
  gpu.expect("invalid_launch", running "too_big")
end

function TestScopes.testAnAllowanceMustCoverAllThatWasMerged()
  gpu.requires "oob_read"
  gpu.allow({ kind = "oob_write", element = 32 }, running "overruns")
  lu.assertEquals(#gpu.take_findings(), 1)
end

function TestScopes.testStrict()
  gpu.requires "invalid_operation"
  run "divide"
  gpu.check()
  gpu.strict(function() gpu.expect("invalid_operation", running "divide") end)
end

function TestScopes.testFetchingUndefinedValuesIsADoubtButPaddingIsNone()
  gpu.requires "uninitialized"
  run "short"
  gpu.check()
  local _ <close> = gpu.strict()
  run "padded"
  gpu.check()
  for step, offset in pairs { short = 28, short_pinned = 28, short_padded = 112, bumped = 0 } do
    gpu.expect({ kind = "uninitialized", where = place "FETCH", byte_offset = offset }, running(step))
  end
end

function TestScopes.testARuleCountsOnAcrossRuns()
  local rule <close> = gpu.inject { op = "alloc", nth = 3 }
  run "clean"
  lu.assertEquals(run("clean clean", { status = 3 }).stdout, "last 7\n")
  lu.assertEquals(rule.fired, 1)
end

function TestScopes.testARuleChoosesByNameAndFlips()
  local _ <close> = gpu.inject { op = "launch", name = "^other", optional = true }
  local _ <close> = gpu.inject { op = "copy", effect = "flip", byte_offset = 0, bit = 3 }
  lu.assertEquals(run("clean").stdout, "last 15\n")
end

function TestScopes.testTheTransferGuard()
  gpu.transfer_guard({ device_to_host = "disallow_explicit" }, function()
    gpu.expect({ kind = "transfer_disallowed", where = place "COPY" }, running "clean")
  end)
  gpu.transfer_guard("log_explicit", running "clean")
  local log = gpu.transfer_log()
  lu.assertEquals({ #log, log[1].direction, log[1].bytes }, { 1, "device_to_host", 4 })
end

function TestScopes.testNoLeaks()
  run "leak"
  gpu.no_leaks(running "clean global")
  gpu.expect({ kind = "leak", where = place "ZERO" }, function() gpu.no_leaks(running "leak") end)
  gpu.expect({ kind = "unsupported", message = "exit handlers" }, function() gpu.no_leaks(running "leak _exit") end)
end

TestSweeps = {}

local function sweeping(steps)
  return function() return gpu.sweep_faults("alloc", running(steps)) end
end

function TestSweeps.testAProgramMayRecoverOrGiveUp()
  lu.assertEquals(sweeping "recover clean"(), 3)
end

function TestSweeps.testOnlyALeakOfTheRecoveryFails()
  local leak = gpu.expect({ kind = "leak", where = place "KEYS" }, sweeping "forget")
  lu.assertEquals(leak.round, 2)
end

function TestSweeps.testWhatAlwaysLeaksIsLetPass()
  lu.assertEquals(sweeping "recover keep"(), 3)
end

function TestSweeps.testASignalAndAHangFail()
  gpu.expect({ kind = "program_failed", message = "signal 6" }, sweeping "unchecked")
  gpu.expect({ kind = "program_failed", message = "hangs" }, sweeping "retry")
end

function TestSweeps.testAFailureWithoutAFaultIsNotExcused()
  gpu.expect({ kind = "program_failed", message = "nothing was made to fail" }, sweeping "clean 4")
end

TestWholePrograms = {}

local function check_twins(name)
  gpu.run { "programs/" .. name, status = "any" }
  local blamed = false
  for _, finding in ipairs(gpu.take_findings()) do
    blamed = blamed or tostring(finding):find(place("BLAME", name) .. "%f[%D]") ~= nil
  end
  lu.assertTrue(blamed)
  gpu.run { "programs/" .. name, defines = { FIXED = true } }
end

function TestWholePrograms.testAReadBeforeTheSync() check_twins "read_before_sync.cu" end

function TestWholePrograms.testAGridThatIsTooDeep() check_twins "batch_in_grid_z.cu" end

function TestWholePrograms.testCorrectIdiomsAreSilent() gpu.run { "programs/idioms.cu" } end
