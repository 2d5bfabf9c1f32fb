-- A program's graphs.
local gpu, lu = require "gpuharness", require "luaunit"

local PROGRAM = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../data/programs/graphs.cu"

local function run(case) return gpu.run { PROGRAM, case } end

local function expect(wanted, case)
  return gpu.expect(wanted, function() run(case) end)
end

local function line_with(text)
  local number = 0
  for line in io.lines(PROGRAM) do
    number = number + 1
    if line:find(text, 1, true) then return number end
  end
end

TestGraphs = {}

function TestGraphs.testACaptureWithBranchesIsReplayedAndUpdated() lu.assertEquals(run("captured").stderr, "") end

function TestGraphs.testExplicitNodesOfEachTypeRunAndChange() lu.assertEquals(run("explicit").stderr, "") end

function TestGraphs.testAMissingEdgeIsARace()
  lu.assertStrContains(expect("stream_race", "missing_edge").stream, "branch 2 of graph#1")
end

function TestGraphs.testAPointerThatOutlivesItsBufferNamesTheFree()
  local text = tostring(expect("use_after_free", "stale")) .. "\n"
  lu.assertStrMatches(text, ".*freed at [^\n]*graphs%.cu:" .. line_with "the free that the graph outlives" .. "%D.*")
  lu.assertStrMatches(text, ".*freed at [^\n]* < graphs%.cu:" .. line_with "the caller of the free" .. "%).*")
  lu.assertStrMatches(text, ".*in the graph launched at [^\n]*:" .. line_with "the launch after the free" .. "%D.*")
end

function TestGraphs.testAMissingWaitBelongsBeforeTheLaunch()
  local text, line = tostring(expect("stream_race", "missing_wait")) .. "\n", line_with "the launch that does not wait"
  lu.assertStrMatches(text, ".*missing: a wait for stream [^\n]* before [^\n]*graphs%.cu:" .. line .. "\n.*")
end

function TestGraphs.testItsMemoryIsAllocatedAtEachLaunch()
  gpu.no_leaks(function() lu.assertEquals(run("memory").stderr, "") end)
end

function TestGraphs.testItsMemoryIsGoneAfterItsFree() expect("use_after_free", "scratch_after_free") end

function TestGraphs.testItCannotAllocateWhatIsStillLive()
  expect({ kind = "invalid_argument", message = "nothing has freed it" }, "scratch_not_freed")
end

function TestGraphs.testAChildThatIsMovedMayAllocate() lu.assertEquals(run("moved_child").stderr, "") end

function TestGraphs.testAnExecutablesCopyKeepsItsKindsOfMemory()
  expect({ kind = "invalid_argument", message = "kind of memory" }, "changed_memory")
end

function TestGraphs.testEachBrokenRuleOfCaptureIsOneFinding()
  run "rules"
  local findings = gpu.take_findings()
  local expected = {
    "cannot be captured", "cudaEventWaitExternal", "cannot hold this call", "cannot be waited for", "not permitted",
    "legacy default stream", "no real work", "stream that began it", "cannot be merged", "has not waited",
  }
  lu.assertEquals(#findings, #expected)
  for i, text in ipairs(expected) do lu.assertStrContains(findings[i].message, text) end
end
