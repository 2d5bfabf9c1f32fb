-- Which tests run, in what order, and which file an idle worker takes next.
local format = require "reports.format"
local refusal = require "common.refusal"
local seeds = require "common.seeds"
local sys = require "sys"

---@class host.test
---@field name string
---@field index integer? in the file's list
---@field class string?
---@field line integer?
---@field repetition integer?

---@class host.file: host.source
---@field rank integer among all the files, by path
---@field state "new"|"loading"|"listed"
---@field repetition integer a plain script's
---@field queue host.test[]
---@field taken integer how many of the queue have been given out
---@field workers integer how many are in the file
---@field arriving integer how many of those have not taken a test yet
---@field has_failed_at_top boolean?
---@field fixtures { suite: boolean?, classes: table<string, boolean> }
---@field blocked table<string|boolean, host.outcome> the set-ups that did not pass, by class; `true` is the suite

---@class host.plan
---@field options host.options
---@field files host.file[]
---@field found integer tests that the patterns chose, in all shards
---@field private matched table<string, boolean> the patterns of -p that some name has matched
local Plan = {}
Plan.__index = Plan

local function shuffle(list, seed)
  math.randomseed(seed)
  for last = #list, 2, -1 do
    local other = math.random(last)
    list[last], list[other] = list[other], list[last]
  end
end

-- Keeps each class together, so that its fixtures run once.
local function shuffle_tests(tests, seed)
  shuffle(tests, seed)
  local groups, by_class = {}, {}
  for _, test in ipairs(tests) do
    local key = test.class or test
    if not by_class[key] then
      by_class[key] = {}
      table.insert(groups, by_class[key])
    end
    table.insert(by_class[key], test)
  end
  local shuffled = {}
  for _, group in ipairs(groups) do table.move(group, 1, #group, #shuffled + 1, shuffled) end
  return shuffled
end

-- Shards on different machines must agree, in whatever order their shells listed the files.
local function rank(files)
  local sorted, places = table.move(files, 1, #files, 1, {}), {}
  for _, file in ipairs(files) do places[file] = sys.real_path(file.path) or file.path end
  table.sort(sorted, function(a, b) return places[a] < places[b] end)
  for position, file in ipairs(sorted) do file.rank = position end
end

---@param options host.options
---@param sources host.source[]
---@return host.plan
function Plan.new(options, sources)
  local files = {}
  for position, source in ipairs(sources) do
    files[position] = setmetatable({
      state = "new", repetition = 1, queue = {}, taken = 0, workers = 0, arriving = 0, blocked = {},
    }, { __index = source })
  end
  rank(files)
  if options.shuffle then shuffle(files, options.seed) end
  return setmetatable({ options = options, files = files, found = 0, matched = {} }, Plan)
end

local function matches_any(patterns, name, matched)
  local any = false
  for _, pattern in ipairs(patterns or {}) do
    local valid, found = pcall(string.find, name, pattern)
    if not valid then refusal.raise('"%s" is not a Lua pattern: %s', pattern, found) end
    if found then any, matched[pattern] = true, true end
  end
  return any
end

---@param name string
---@return boolean
function Plan:is_wanted(name)
  local options = self.options
  if options.name and format.one_line(options.name) ~= format.one_line(name) then return false end
  local is_chosen = not options.pattern or matches_any(options.pattern, name, self.matched)
  return is_chosen and not matches_any(options.exclude, name, {})
end

--- The patterns of -p that have matched no name.
---@return string[]
function Plan:idle_patterns()
  local idle = {}
  for _, pattern in ipairs(self.options.pattern or {}) do
    if not self.matched[pattern] then table.insert(idle, pattern) end
  end
  return idle
end

--- Counts the file's `position`th wanted test, and says whether it is this shard's. Tests are dealt out in turn, and
--- each file starts one shard further on.
---@param file host.file
---@param position integer
---@return boolean
function Plan:claim(file, position)
  self.found = self.found + 1
  return (file.rank + position - 2) % self.options.shard.count + 1 == self.options.shard.index
end

--- Fills the file's queue from the list of all its tests.
---@param file host.file
---@param tests host.test[]
function Plan:choose(file, tests)
  local chosen, position = {}, 0
  for index, test in ipairs(tests) do
    test.index = index
    if self:is_wanted(test.name) then
      position = position + 1
      if self:claim(file, position) then table.insert(chosen, test) end
    end
  end
  if self.options.shuffle then chosen = shuffle_tests(chosen, seeds.of(self.options, file, "(order)")) end
  for _, test in ipairs(chosen) do
    table.insert(file.queue, test)
    for repetition = 2, self.options.repetitions do
      table.insert(file.queue, setmetatable({ repetition = repetition }, { __index = test }))
    end
  end
end

--- A file that no worker is in, else the one with the most tests to spare.
---@return host.file?
function Plan:next_file()
  local busiest, most = nil, 0
  for _, file in ipairs(self.files) do
    local spare = #file.queue - file.taken - file.arriving
    if file.state == "new" or spare > 0 and file.workers == 0 then return file end
    if spare > most then busiest, most = file, spare end
  end
  return busiest
end

--- Whether more tests may yet turn up.
---@return boolean
function Plan:is_loading()
  for _, file in ipairs(self.files) do
    if file.state == "loading" then return true end
  end
  return false
end

--- What a run that ended early did not get to.
---@return integer tests
---@return integer files
function Plan:left_over()
  local tests, files = 0, 0
  for _, file in ipairs(self.files) do
    tests, files = tests + #file.queue - file.taken, files + (file.state == "listed" and 0 or 1)
  end
  return tests, files
end

return Plan
