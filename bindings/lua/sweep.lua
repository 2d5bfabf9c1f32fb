-- Running one function many times: over cases, and over every point at which an operation can fail.

---@type table, gpuharness.native, gpuharness.patterns, gpuharness.pending, gpuharness.programs
local gpu, native, pattern, findings, programs = ...
local error, ipairs, math, next, pairs, pcall, select = error, ipairs, math, next, pairs, pcall, select
local setmetatable, table, type = setmetatable, table, type

---What the program that runs the tests adds to a sweep.
---@class gpuharness.sweep_runner
---@field call fun(fn: function, ...): boolean, any, any, string? As pcall; then its frames, and a skip's reason.
---@field raising fun(failure: any, scene: any) The failure that is about to be raised arose in those frames.
---@field skipped fun(skips: string[], total: integer, noun: string) Some of a sweep's calls skipped.
local runner = {
  call = function(fn, ...)
    local ok, failure = pcall(fn, ...)
    return ok, not ok and failure or nil
  end,
  raising = function() end,
}

---@param chosen gpuharness.sweep_runner
function native.run_sweeps_with(chosen) runner = chosen end

---The calls of one sweep. A skip ends only its own call, and the test only if every call skips.
---@class gpuharness.sweep_counts
---@field noun "case"|"round" Also the field that a failure gets.
---@field calls integer
---@field skips string[]
---@field first_skip any As it was raised.
local Counts = {}
Counts.__index = Counts

---@param noun "case"|"round"
---@return gpuharness.sweep_counts
function Counts.new(noun) return setmetatable({ noun = noun, calls = 0, skips = {} }, Counts) end

---@param raised any
---@param reason string
---@param line string
function Counts:add_skip(raised, reason, line)
  self.first_skip = self.first_skip or raised
  self.skips[#self.skips + 1] = line .. ": " .. reason
end

function Counts:tell_skips()
  if self.skips[1] then runner.skipped(self.skips, self.calls, self.noun) end
end

function Counts:finish()
  if #self.skips == self.calls then error(self.first_skip, 0) end
  self:tell_skips()
end

---@param fn any
---@param name string
local function require_function(fn, name)
  pattern.require(type(fn) == "function", "%s needs a function to call", name)
end

---Raises a failure again, saying in which case or round it arose.
---@param failure any
---@param counts gpuharness.sweep_counts
---@param value any
---@param line string
---@param scene any
local function raise_within(failure, counts, value, line, scene)
  local key = counts.noun
  counts:tell_skips()
  if native.cause(failure) then
    native.attach(failure, key, value, line)
    for _, part in ipairs(failure.findings or {}) do native.attach(part, key, value, line) end
  elseif type(failure) == "string" then
    failure = failure .. "\n" .. line
  end
  runner.raising(failure, scene)
  error(failure, 0)
end

function gpu.no_leaks(fn)
  require_function(fn, "no_leaks")
  local watch <close> = native.watch_leaks()
  local runs <close> = programs.watch(false)
  local results = table.pack(fn())
  findings.raise_if(native.find_leak(watch))
  findings.raise_if(findings.as_error(runs.leaks))
  return table.unpack(results, 1, results.n)
end

---Calls `visit` with every combination; the first key changes most slowly.
---@param axes table<string, any[]>
---@param keys string[]
---@param chosen table
---@param depth integer
---@param visit fun(case: table)
local function combine(axes, keys, chosen, depth, visit)
  local key = keys[depth]
  if key == nil then
    local case = {}
    for name, value in pairs(chosen) do case[name] = value end
    return visit(case)
  end
  for _, value in ipairs(axes[key]) do
    chosen[key] = value
    combine(axes, keys, chosen, depth + 1, visit)
  end
end

---@param value any
---@return boolean
local function is_full_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in pairs(value) do count = count + 1 end
  for i = 1, count do
    if value[i] == nil then return false end
  end
  return count > 0
end

---@param cases any
---@param visit fun(case: table)
local function each_case(cases, visit)
  pattern.require(type(cases) == "table" and next(cases), "sweep needs at least one case")
  if is_full_list(cases) then
    for _, case in ipairs(cases) do visit(case) end
    return
  end
  local keys = pattern.sorted_keys(cases)
  for _, key in ipairs(keys) do
    pattern.require(type(key) == "string", "the cases must be a list without gaps, or have names as keys")
    pattern.require(is_full_list(cases[key]), "the values of %s must be a list with at least one", key)
  end
  combine(cases, keys, {}, 1, visit)
end

function gpu.sweep(cases, fn)
  require_function(fn, "sweep")
  local counts = Counts.new "case"
  each_case(cases, function(case)
    counts.calls = counts.calls + 1
    local from = native.mark()
    local ok, failure, scene, skip = runner.call(fn, case)
    if skip then counts:add_skip(failure, skip, "in the case " .. pattern.show(case)) end
    if ok or skip then
      failure = native.check() or findings.as_error(findings.take(from))
      ok = failure == nil
    end
    if not ok then raise_within(failure, counts, case, "in the case " .. pattern.show(case), scene) end
  end)
  counts:finish()
  return counts.calls
end

---@param value any
---@param what string
---@return integer
local function positive_integer(value, what)
  local integer = type(value) == "number" and math.tointeger(value) or 0
  pattern.require(integer > 0, "%s must be an integer of 1 or more, but is %s", what, pattern.show(value))
  return integer
end

function gpu.edge_sizes(max, options)
  max = positive_integer(max, "the largest size")
  pattern.require(options == nil or type(options) == "table", "the options must be a table")
  for key in pairs(options or {}) do
    pattern.require(key == "multiple", "an option must be one of multiple, but is %s", pattern.show(key))
  end
  local step = positive_integer(options and options.multiple or 1, "multiple")
  local sizes, seen = {}, {}
  ---@param edge integer
  local function add_around(edge)
    local below = edge // step * step
    for _, size in ipairs { below == edge and below - step or below, below, below + step } do
      if size > 0 and size <= max and not seen[size] then sizes[#sizes + 1], seen[size] = size, true end
    end
  end
  for exponent = 0, 62 do add_around(1 << exponent) end
  add_around(max)
  table.sort(sizes)
  return sizes
end

---@param failure any
---@return boolean?
local function is_injected(failure) return (select(2, native.cause(failure))) end

---What is wrong after a round, apart from the injected failures themselves.
---@param from integer
---@return gpuharness.report?
local function aftermath(from)
  local failure = native.check()
  while is_injected(failure) do failure = native.check() end
  native.reset_streams()
  findings.remove(function(report, operation) return operation >= from and is_injected(report) end)
  return failure or findings.as_error(findings.take(from))
end

---What the programs of one round have leaked.
---@class gpuharness.round
---@field nth integer
---@field line string
---@field leaks gpuharness.report[]

---@param op string
---@param nth integer
---@param times integer|"always"
---@param fn function
---@param counts gpuharness.sweep_counts
---@param rounds gpuharness.round[] Gets this one.
---@return boolean fired
local function run_round(op, nth, times, fn, counts, rounds)
  counts.calls = counts.calls + 1
  local from = native.mark()
  local watch <close> = native.watch_leaks()
  local runs <close> = programs.watch(true)
  local rule = gpu.inject { op = op, nth = nth, times = times, optional = true }
  local ok, failure, scene, skip = runner.call(fn)
  rule:close()
  local line = rule.fired == 0 and "in the round where nothing was made to fail"
    or ("in the round where %s number %d%s failed"):format(op, nth, times == 1 and "" or " and all later ones")
  if skip then counts:add_skip(failure, skip, line) end
  if ok or skip or is_injected(failure) then
    -- A skip leaves before the function has freed anything.
    failure = aftermath(from) or not skip and native.find_leak(watch) or nil
    ok = failure == nil
  end
  if ok and native.is_lost() then
    ok, failure = pcall(native.raise, "device_lost", "the function caught a device fault, so no further round can run")
  end
  if not ok then raise_within(failure, counts, nth, line, scene) end
  rounds[#rounds + 1] = { nth = nth, line = line, leaks = runs.leaks }
  return rule.fired > 0
end

---@param leaks gpuharness.report[]
---@return table<string, integer>
local function count_by_line(leaks)
  local totals = {}
  for _, leak in ipairs(leaks) do totals[leak.where or ""] = (totals[leak.where or ""] or 0) + leak.count end
  return totals
end

---Many programs leave their memory to the exit. So a round may leak what the last one does, in which nothing failed.
---@param rounds gpuharness.round[]
---@param counts gpuharness.sweep_counts
local function refuse_new_leaks(rounds, counts)
  local usual = count_by_line(rounds[#rounds].leaks)
  for _, round in ipairs(rounds) do
    local totals, new = count_by_line(round.leaks), {}
    for _, leak in ipairs(round.leaks) do
      local line = leak.where or ""
      if totals[line] > (usual[line] or 0) then new[#new + 1] = leak end
    end
    if new[1] then raise_within(findings.as_error(new), counts, round.nth, round.line) end
  end
end

local UNREPEATABLE = "sweep_faults reached %s number %d in one round but not in the next, so it may have missed some\n"
  .. "  Each round must do the same until its fault: does one use up an input, or leave something behind?"

function gpu.sweep_faults(op, fn)
  require_function(fn, "sweep_faults")
  local random = native.random_state()
  local counts = Counts.new "round"
  local nth, rounds = 1, {}
  while run_round(op, nth, 1, fn, counts, rounds) do
    native.random_state(random)
    if not run_round(op, nth, "always", fn, counts, rounds) then native.warn(UNREPEATABLE:format(op, nth)) end
    native.random_state(random)
    nth = nth + 1
  end
  refuse_new_leaks(rounds, counts)
  counts:finish()
  if nth == 1 then native.warn(("sweep_faults found no %s to fail"):format(op)) end
  return nth - 1
end
