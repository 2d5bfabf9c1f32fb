-- A program's streams, events and host functions.
local gpu, lu = require "gpuharness", require "luaunit"

local PROGRAM = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../data/programs/streams.cu"

local function run(case) return gpu.run { PROGRAM, case } end

local function race(case)
  return gpu.expect("stream_race", function() run(case) end)
end

TestProgramStreams = {}

function TestProgramStreams.testEachWayToOrderWorkIsSilent() lu.assertEquals(run("ordered").stderr, "") end

function TestProgramStreams.testCallsAnswerAsDocumented() lu.assertEquals(run("answers").stderr, "") end

function TestProgramStreams.testThreadsHaveStreamsOfTheirOwn()
  run "threads"
  lu.assertStrContains(race("two_threads").stream, "per-thread#2")
end

function TestProgramStreams.testANonBlockingStreamDoesNotWaitForTheLegacyOne()
  lu.assertStrContains(race("non_blocking").other.stream, "from ")
end

function TestProgramStreams.testAQueryWhoseAnswerIsIgnoredGivesNoOrder() race "ignored_query" end

function TestProgramStreams.testAWaitTakesNoOrderFromAnotherStreamsCallback() race "two_callbacks" end

function TestProgramStreams.testAWaitDoesNotSeeALaterRecord() race "late_record" end

function TestProgramStreams.testEachMisuseIsAnErrorAndAFinding()
  run "misuses"
  local messages = {}
  for i, finding in ipairs(gpu.take_findings()) do
    lu.assertEquals(finding.kind, "invalid_argument")
    messages[i] = finding.message
  end
  local expected = {
    "destroyed at", "cannot be destroyed", "is not a stream", "no flag of a stream", "needs cudaEventDisableTiming",
    "was created with", "never recorded", "must not call CUDA",
  }
  lu.assertEquals(#messages, #expected)
  for i, text in ipairs(expected) do lu.assertStrContains(messages[i], text) end
end

function TestProgramStreams.testTimingAnEventThatNothingWaitedForIsADoubt()
  run "timed_too_early"
  gpu.expect({ kind = "invalid_argument", message = "cudaErrorNotReady" }, function()
    gpu.strict(function() run "timed_too_early" end)
  end)
end

function TestProgramStreams.testOnlyAStreamCallbackHearsOfAFault()
  gpu.expect("trap", function() run "after_a_fault" end)
end
