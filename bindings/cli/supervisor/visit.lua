-- One worker's turn at one file: the top level, fixtures, and tests until none is left or the worker is spent.
local failures = require "common.failures"
local paths = require "common.paths"
local seeds = require "common.seeds"
local sys = require "sys"

---@class host.visit
---@field run host.run
---@field worker host.worker
---@field file host.file
---@field started number when the latest step began
---@field class string? the class that is set up
local Visit = {}
Visit.__index = Visit

local TOP_LEVEL = seeds.TOP_LEVEL
local BATCH = 200

local function passed(outcome)
  return #outcome.failures == 0 and not outcome.skip
end

-- Gives the worker's answer, after any visit to the debugger on the way.
function Visit:await()
  local outcome = self.worker:await(self.run.options.timeout)
  if outcome.debug and not self.worker.exit_reason then outcome = self.run:debug(self.worker, self.file, outcome) end
  if outcome.stopped then self.worker:kill() end
  return outcome
end

function Visit:request(command, label, repetition)
  command.seed, command.debug = seeds.of(self.run.options, self.file, label, repetition), self.run.wants_debugger
  self.started = sys.now()
  self.worker:send(command)
  return self:await()
end

-- Adds how the worker fared in closing the file's Lua state.
function Visit:await_idle(outcome)
  if not self.worker.exit_reason then failures.merge(outcome, self:await()) end
end

function Visit:record(outcome, name, test)
  self.run:record(self, outcome, name, test)
end

-- Records a step that is not a test only if it failed. Nothing else is expected of clean-up on a lost device.
function Visit:record_failures(outcome, name, was_lost)
  local kept = {}
  for _, failure in ipairs(outcome.failures) do
    if not (was_lost and failure.kind == "device_lost") then table.insert(kept, failure) end
  end
  outcome.failures, outcome.skip = kept, nil
  if kept[1] then self:record(outcome, name) else self.run:pass_over(self, outcome, name) end
end

-- A set-up that fails or skips does the same to each test that needs it, in every worker.
function Visit:set_up(class)
  local name = class and class .. ".setupClass" or "setupSuite"
  local outcome = self:request({ step = "set_up", class = class }, name)
  if passed(outcome) then
    self.run:pass_over(self, outcome, name)
    return true
  end
  for _, failure in ipairs(outcome.failures) do failure.fixture = name end
  self.file.blocked[class or true] = outcome
  return false
end

function Visit:tear_down(class)
  if self.worker.exit_reason then return end
  local name, was_lost = class and class .. ".teardownClass" or "teardownSuite", self.worker.lost
  self:record_failures(self:request({ step = "tear_down", class = class }, name), name, was_lost)
end

function Visit:leave_class()
  if self.class then self:tear_down(self.class) end
  self.class = nil
end

-- `first`, and the tests after it that need no fixture in between. With several workers, only `first`.
function Visit:batch_from(first)
  local file, options, batch = self.file, self.run.options, {}
  local test = first
  while test do
    if test.class ~= first.class and (self.class or file.fixtures.classes[test.class]) then break end
    local seed = seeds.of(options, file, test.name, test.repetition)
    batch[#batch + 1] = { index = test.index, name = test.name, seed = seed }
    test = options.jobs == 1 and #batch < BATCH and file.queue[file.taken + #batch]
  end
  return batch
end

-- The worker ends a batch early if a test fails, skips or loses the device, and marks the last outcome.
function Visit:run_batch(test)
  local file, worker = self.file, self.worker
  self.started = sys.now()
  worker:send { step = "tests", tests = self:batch_from(test), debug = self.run.wants_debugger }
  while true do
    self.run:notify("starting", file, test)
    local outcome = self:await()
    self:record(outcome, test.name, test)
    if outcome.is_last or worker.exit_reason then return end
    file.taken = file.taken + 1
    test = file.queue[file.taken]
    worker:let_replies_gather()
  end
end

function Visit:run_from(test)
  local file, class = self.file, test.class
  local needs_set_up = file.fixtures.classes[class] and self.class ~= class
  if needs_set_up and not (file.blocked[true] or file.blocked[class]) and self:set_up(class) then self.class = class end
  local blocked = file.blocked[true] or file.blocked[class]
  if blocked then return self:record({ failures = blocked.failures, skip = blocked.skip }, test.name, test) end
  self:run_batch(test)
end

-- Takes at least one test, so that a file whose set-up spends every worker still comes to an end.
function Visit:run_tests()
  local file, worker = self.file, self.worker
  local function next_test()
    return not self.run:is_stopping() and file.queue[file.taken + 1] or nil
  end
  local is_set_up = next_test() and file.fixtures.suite and not file.blocked[true] and self:set_up()
  file.arriving = file.arriving - 1
  repeat
    local test = next_test()
    if not test then break end
    if self.class and self.class ~= test.class then
      self:leave_class()
    else
      file.taken = file.taken + 1
      self:run_from(test)
    end
  until worker.exit_reason or worker.lost
  self:leave_class()
  if is_set_up then self:tear_down() end
end

function Visit:finish_suite()
  if self.worker.exit_reason then return end
  local was_lost = self.worker.lost
  local outcome = self:request({ step = "finish" }, "(end of file)")
  self:await_idle(outcome)
  self:record_failures(outcome, "(end of file)", was_lost)
end

-- Gives one outcome to all the tests that no worker has taken.
function Visit:record_the_rest(outcome)
  local file = self.file
  while file.taken < #file.queue do
    file.taken = file.taken + 1
    self:record(outcome, file.queue[file.taken].name, file.queue[file.taken])
  end
end

-- Each worker runs the top level anew; once is enough to hear of it.
function Visit:record_top_level(outcome, is_first)
  local is_news = is_first or outcome.failures[1] and not self.file.has_failed_at_top
  if not is_news then return self.worker.capture:take() end
  self.file.has_failed_at_top = outcome.failures[1] ~= nil
  self:record_failures(outcome, TOP_LEVEL)
end

function Visit:accept_list(outcome)
  local file = self.file
  file.state, file.fixtures = "listed", outcome.fixtures
  self.run.plan:choose(file, outcome.tests)
  if self.run.options.list then self:record_the_rest { failures = {} } end
end

-- The file turned out to have no list of tests: it is a plain script or a module, or it skipped or failed to load.
function Visit:accept_ending(outcome)
  local file, plan = self.file, self.run.plan
  local is_script = outcome.role == "script" or not outcome.role and file.is_alone
  local name = is_script and paths.base_name(file.path) or TOP_LEVEL
  file.state, self.run.is_plain_script = "listed", is_script and file.is_alone
  self.run.exit_status = not outcome.stopped and outcome.exit_status ~= 0 and outcome.exit_status or nil
  local is_chosen = (is_script and (file.is_alone or plan:is_wanted(name)) or outcome.skip) and plan:claim(file, 1)
  if not is_chosen then return self:record_failures(outcome, name) end
  outcome.repetition = file.repetition > 1 and file.repetition or nil
  self:record(outcome, name)
  if is_script and file.repetition < self.run.options.repetitions then
    file.state, file.repetition = "new", file.repetition + 1
  end
end

-- The file had loaded before, but not this time. Its tests cannot pass, nor count as skipped.
function Visit:abandon_file(outcome)
  local file = self.file
  table.insert(outcome.failures, 1, failures.new("not_run", "the file did not load again in a new worker"))
  outcome.skip = nil
  if self.run:is_stopping() or file.taken == #file.queue then return self:record(outcome, TOP_LEVEL) end
  self:record_the_rest(outcome)
end

function Visit:load(is_first)
  local file = self.file
  local outcome = self:request({
    job = file.steering and "program" or "file", steering = file.steering,
    path = file.path, source = file.source, chunk_name = file.chunk_name, arguments = file.arguments,
    is_alone = file.is_alone, has_usual_names = file.has_usual_names, is_first = is_first,
    transfer_guard = self.run.options.transfer_guard, no_skips = self.run.options.no_skips,
  }, TOP_LEVEL, file.repetition)
  if self.worker.exit_reason then outcome.tests = nil end
  if not outcome.tests then self:await_idle(outcome) end
  return outcome
end

--- The caller has counted the worker among the file's `workers` and `arriving`.
---@param run host.run
---@param worker host.worker
---@param file host.file
function Visit.make(run, worker, file)
  local self = setmetatable({ run = run, worker = worker, file = file }, Visit)
  local is_first = file.state == "loading"
  local outcome = self:load(is_first)
  if not outcome.tests then
    file.arriving = file.arriving - 1
    if is_first then self:accept_ending(outcome) else self:abandon_file(outcome) end
    return
  end
  self:record_top_level(outcome, is_first)
  if is_first then self:accept_list(outcome) end
  self:run_tests()
  self:finish_suite()
end

return Visit
