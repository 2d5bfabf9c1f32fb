-- Running one function many times: over cases, and over every point at which an operation can fail.

---@type table, gpuharness.native, gpuharness.patterns, gpuharness.pending
local gpu, native, pattern, findings = ...
local error, ipairs, math, next, pairs, pcall, select = error, ipairs, math, next, pairs, pcall, select
local table, type = table, type

---@param fn any
---@param name string
local function require_function(fn, name)
  pattern.require(type(fn) == "function", "%s needs a function to call", name)
end

---Raises a failure again, saying in which case or round it arose.
---@param failure any
---@param key string
---@param value any
---@param line string
local function raise_within(failure, key, value, line)
  if native.cause(failure) then
    native.attach(failure, key, value, line)
    for _, part in ipairs(failure.findings or {}) do native.attach(part, key, value, line) end
  elseif type(failure) == "string" then
    failure = failure .. "\n" .. line
  end
  error(failure, 0)
end

function gpu.no_leaks(fn)
  require_function(fn, "no_leaks")
  local watch <close> = native.watch_leaks()
  local results = table.pack(fn())
  findings.raise_if(native.find_leak(watch))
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
  local count = 0
  each_case(cases, function(case)
    count = count + 1
    local from = native.mark()
    local ok, failure = pcall(fn, case)
    if ok then failure = native.check() or findings.as_error(findings.take(from)) end
    if not ok or failure then raise_within(failure, "case", case, "in the case " .. pattern.show(case)) end
  end)
  return count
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

---@param op string
---@param nth integer
---@param times integer|"always"
---@param fn function
---@return boolean fired
local function run_round(op, nth, times, fn)
  local from = native.mark()
  local watch <close> = native.watch_leaks()
  local rule = gpu.inject { op = op, nth = nth, times = times, optional = true }
  local ok, failure = pcall(fn)
  rule:close()
  if ok or is_injected(failure) then
    failure = aftermath(from) or native.find_leak(watch)
    ok = failure == nil
  end
  if ok and native.is_lost() then
    ok, failure = pcall(native.raise, "device_lost", "the function caught a device fault, so no further round can run")
  end
  if not ok then
    local later = times == 1 and "" or " and all later ones"
    local line = ("in the round where %s number %d%s failed"):format(op, nth, later)
    raise_within(failure, "round", nth, rule.fired > 0 and line or "in the round where nothing was made to fail")
  end
  return rule.fired > 0
end

function gpu.sweep_faults(op, fn)
  require_function(fn, "sweep_faults")
  local random = native.random_state()
  local nth = 1
  while run_round(op, nth, 1, fn) do
    native.random_state(random)
    run_round(op, nth, "always", fn)
    native.random_state(random)
    nth = nth + 1
  end
  if nth == 1 then native.warn(("sweep_faults found no %s to fail"):format(op)) end
  return nth - 1
end
