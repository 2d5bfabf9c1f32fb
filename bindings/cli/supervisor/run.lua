-- A run: workers take files from the plan, and reporters are told of each result. The folder's main module.
--
-- Each of the --jobs is a coroutine (loop.lua) that owns one worker process (worker.lua). It takes a file from the plan
-- (plan.lua) and runs tests of it (visit.lua). A worker is "spent" once it has died, been stopped or lost its device;
-- the coroutine then starts another, which runs the file's top level again.
--
-- Invariants:
-- - Every request to a worker ends in an outcome, whatever becomes of the process.
-- - A test that a worker has begun gets one result. One that never began is counted as not run, never as passed.
-- - Signals are read in the event loop, and never acted on in a handler.
local Plan = require "supervisor.plan"
local Visit = require "supervisor.visit"
local Worker = require "supervisor.worker"
local failures = require "common.failures"
local format = require "reports.format"
local loop = require "supervisor.loop"
local refusal = require "common.refusal"
local sys = require "sys"

---@class host.result
---@field file string
---@field name string
---@field class string?
---@field line integer?
---@field repetition integer? from the second on
---@field status "passed"|"failed"|"skipped"
---@field reason string? of a skip
---@field failures host.failure[]
---@field output string
---@field warnings string[]
---@field allowed integer
---@field skipped_cases integer of its sweeps
---@field device string
---@field worker integer its process
---@field started number
---@field seconds number
---@field command string? repeats a failed test

--- Any function may be absent.
---@class host.reporter
---@field opened fun(run: host.run)? the device is known
---@field starting fun(file: host.source, test: host.test)?
---@field result fun(result: host.result)?
---@field passed_step fun(file: host.source, name: string, output: string)? a top level or a fixture
---@field warning fun(text: string)?
---@field status fun(text: string)? what a worker is busy with; empty when that is over
---@field trace fun(event: string)?
---@field pause fun()? something else is about to use the terminal
---@field finish fun(run: host.run?)? may raise a refusal

---@class host.run
---@field options host.options
---@field plan host.plan
---@field reporters host.reporter[]
---@field results host.result[]
---@field counts { passed: integer, failed: integer, skipped: integer, allowed: integer, skipped_cases: integer }
---@field warnings { file: string?, text: string }[] those that belong to no result
---@field unassembled { name: string, reason: string }[] the code that no assembler has judged
---@field devices host.device[]?
---@field device host.device
---@field seconds number
---@field problem string? why the run is not complete
---@field has_matched_kernel boolean? for --capture-kernel
---@field wants_debugger boolean?
---@field is_plain_script boolean?
---@field exit_status integer? of a program that has failed
local Run = {}
Run.__index = Run

---@param event string
function Run:notify(event, ...)
  for _, reporter in ipairs(self.reporters) do
    if reporter[event] then reporter[event](...) end
  end
end

---@param message string
function Run:warn(message)
  local text = "warning: " .. sys.printable(message)
  table.insert(self.warnings, { text = text })
  if self.is_plain_script then io.stderr:write(text, "\n") else self:notify("warning", text) end
end

--- Something that was asked for and did not run is a warning. A strict run is not complete without it.
---@param message string
function Run:doubt(message)
  if self.options.strict and not self.problem then self.problem = message else self:warn(message) end
end

---@return boolean
function Run:is_stopping()
  local fails_fast = self.options.fail_fast == true and not self.options.list
  return self.problem ~= nil or #loop.signals > 0 or fails_fast and self.counts.failed > 0
end

local function failures_of(outcome, options, place)
  local list = table.move(outcome.failures, 1, #outcome.failures, 1, {})
  if outcome.skip and options.no_skips and #list == 0 then list[1] = failures.new("skipped", outcome.skip, place) end
  local last = list[#list]
  if place and last and not last.where and (last.kind == "crash" or last.kind == "timeout") then
    list[#list] = failures.new(last.kind, last.message .. "\nin the test that starts at " .. place)
    list[#list].fixture = last.fixture
  end
  return list
end

---@param visit { worker: host.worker, file: host.source, started: number }
---@param outcome table
---@param name string
---@param test host.test?
function Run:record(visit, outcome, name, test)
  local worker, file, now = visit.worker, visit.file, sys.now()
  local output, warnings = worker.capture:take()
  local details = test or outcome
  local list = failures_of(outcome, self.options, details.line and file.path .. ":" .. details.line)
  local status = list[1] and "failed" or outcome.skip and "skipped" or "passed"
  local result = {
    file = file.path, name = name, class = details.class, line = details.line, repetition = details.repetition,
    status = status, reason = status == "skipped" and outcome.skip or nil, failures = list,
    output = output, warnings = warnings, allowed = outcome.allowed or 0, skipped_cases = outcome.skipped_cases or 0,
    device = format.device_id(worker.device), worker = worker.pid,
    started = outcome.started or visit.started, seconds = outcome.seconds or now - visit.started,
  }
  visit.started = now
  if list[1] then result.command = require("supervisor.rerun").command(self.options, file, test, result) end
  self.counts[status] = self.counts[status] + 1
  failures.add_counts(self.counts, result)
  table.insert(self.results, result)
  self:notify("result", result)
end

--- Notes a step that is not a test and did not fail.
---@param visit host.visit
---@param outcome host.outcome
---@param name string
function Run:pass_over(visit, outcome, name)
  local output, warnings = visit.worker.capture:take()
  for _, text in ipairs(warnings) do table.insert(self.warnings, { file = visit.file.path, text = text }) end
  failures.add_counts(self.counts, outcome)
  self:notify("passed_step", visit.file, name, output)
end

--- Opens the REPL in a worker that has paused at a failure.
---@param worker host.worker
---@param file host.source
---@param paused table the worker's account so far
---@return table outcome the step's
function Run:debug(worker, file, paused)
  self.wants_debugger = nil
  self:notify "pause"
  require("supervisor.prompt").debug(worker, file, paused)
  if worker.exit_reason then return paused end
  local rest = worker:await(self.options.timeout)
  rest.stopped = rest.stopped or paused.stopped
  if #rest.failures >= #paused.failures then -- the same failures, but ours say why a stopped worker was stopped
    table.move(paused.failures, 1, #paused.failures, 1, rest.failures)
  end
  return rest
end

-- `note` has a name and a reason, with a NUL between them.
function Run:note_unassembled(note)
  local name, reason = note:match "^(.-)\0(.*)$"
  for _, known in ipairs(self.unassembled) do
    if known.name == name and known.reason == reason then return end
  end
  table.insert(self.unassembled, { name = name, reason = reason })
end

-- Workers take turns over the GPUs, unless one was named.
function Run:start_worker(number, file)
  local asked, first = self.options.device, self.devices and self.devices[1]
  local worker = Worker.start(self.options, {
    backend = first and first.backend or asked.backend,
    ordinal = asked.ordinal or first and first.backend == "cuda" and (number - 1) % #self.devices or 0,
    has_input = file.is_alone,
    notify = function(event, text)
      if event == "unassembled" then
        self:note_unassembled(text)
      elseif event == "kernel_matched" then
        self.has_matched_kernel = true
      elseif event == "stopped" then
        if text == "finding" then self.wants_debugger = nil end
        self:notify "pause"
      else
        self:notify(event, text)
      end
    end,
  })
  if not first then
    self.devices, self.device = worker.devices, worker.device
    self:notify("opened", self)
  end
  return worker
end

function Run:retire(worker, file)
  local visit, failure = { worker = worker, file = file, started = sys.now() }, worker:shut_down()
  if failure then self:record(visit, { failures = { failure } }, "(exit)") end
end

-- Waits until there is a file to work on, or there will be none.
function Run:take_file(number)
  while not self:is_stopping() do
    local file = (self.devices or number == 1) and self.plan:next_file()
    if file then
      file.workers, file.arriving = file.workers + 1, file.arriving + 1
      if file.state == "new" then file.state = "loading" end
      return file
    end
    if self.devices and not self.plan:is_loading() then return nil end
    loop.wait_for_others()
  end
end

-- Runs files in one worker for as long as it lasts.
function Run:use_worker(number, file)
  local worker <close> = self:start_worker(number, file)
  local next_file = file
  while next_file do
    file = next_file
    Visit.make(self, worker, file)
    file.workers = file.workers - 1
    next_file = not worker.exit_reason and not worker.lost and self:take_file(number)
  end
  if not loop.signals[1] then self:retire(worker, file) end
end

function Run:work(number)
  for file in function() return self:take_file(number) end do self:use_worker(number, file) end
end

local function nothing_found(options)
  if options.name then return ('no test found with the name "%s"; --list shows the names'):format(options.name) end
  if options.pattern then return "no test found that matches; -p takes a Lua pattern, and --list shows the names" end
  return "no test found"
end

local function only_lacks_tests(results)
  for _, result in ipairs(results) do
    if result.failures[1] and result.failures[1].kind ~= "no_tests" then return false end
  end
  return true
end

-- Only a run that has seen every file can tell.
function Run:doubt_choices(doubts)
  local options, _, files_left = self.options, self.plan:left_over()
  if self.problem or files_left > 0 then return end
  for _, message in ipairs(doubts) do self:doubt(message) end
  if options.capture_kernel and not self.has_matched_kernel and not options.list then
    self:warn(('--capture-kernel "%s" matches no kernel that was launched'):format(options.capture_kernel))
  end
  if self.is_plain_script then
    if options.pattern or options.exclude then self:doubt "-p and -x choose a suite's tests, and this is a script" end
  elseif not options.name then
    for _, pattern in ipairs(self.plan:idle_patterns()) do self:doubt(('-p "%s" matches no test'):format(pattern)) end
  end
end

-- With no check at all, the emulator sees what a GPU does.
function Run:warn_of_idle_flags()
  local given = self.options.given
  if self.device.backend == "emu" then
    if self.options.jitter then self:warn "--jitter did nothing: the seed already orders the emulator's warps" end
    return
  end
  if given["--arch"] then self:warn "--arch did nothing: only the emulator takes it" end
  if not given["--checks"] or given["--checks"] == "none" or given["--checks"] == "bounds" then return end
  self:warn(self.options.checks.bounds and "--checks added only bounds: the others need the emulator"
    or "--checks did nothing: a GPU takes only bounds")
end

-- Every reporter gets its turn, and the first one, which has the terminal, the last word.
function Run:finish()
  local refused
  for position = #self.reporters, 1, -1 do
    local finish = self.reporters[position].finish
    refused = finish and refusal.catch(finish, self) or refused
    self.problem = self.problem or refused
  end
  if loop.signals[1] and not refused then return 128 + loop.signals[1] end
  if self.problem then refusal.raise("%s", refused or self.problem) end
  if self.counts.failed > 0 then return self.exit_status or 1 end
  local only_skipped = self.counts.skipped > 0 and self.counts.passed == 0
  return only_skipped and (self.options.skip_status or self.is_plain_script and 77) or 0
end

--- Runs the files and gives the exit status, or raises a refusal.
---@param options host.options
---@param files host.source[]
---@param reporters host.reporter[]
---@param doubts string[]? about the choice of files
---@return integer
function Run.files(options, files, reporters, doubts)
  local started = sys.now()
  local self = setmetatable({
    options = options, plan = Plan.new(options, files), reporters = reporters, wants_debugger = options.debug,
    results = {}, counts = { passed = 0, failed = 0, skipped = 0, allowed = 0, skipped_cases = 0 }, warnings = {},
    unassembled = {},
  }, Run)
  loop.run(options.debug and 1 or options.jobs, function(number)
    local refused = refusal.catch(self.work, self, number)
    self.problem = self.problem or refused
  end)
  if not self.devices then return loop.signals[1] and 128 + loop.signals[1] or refusal.raise("%s", self.problem) end
  if loop.signals[1] then self.problem = "interrupted" end
  if self.plan.found == 0 and only_lacks_tests(self.results) then
    self.problem = self.problem or nothing_found(options)
  end
  self:doubt_choices(doubts or {})
  -- CTest's module lists tests with flags of its own after the user's.
  for _, message in ipairs(options.list and {} or options.overridden) do self:doubt(message) end
  self:warn_of_idle_flags()
  self.seconds = sys.now() - started
  return self:finish()
end

return Run
