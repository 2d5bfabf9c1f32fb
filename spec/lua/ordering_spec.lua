-- Random programs of streams, events, gates and callbacks, against a model that keeps the whole graph of what precedes
-- what. Each access has a chunk name of its own as its line, so a report says which two raced.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local STREAMS, CELLS, STEPS, PROGRAMS = 3, 6, 24, 300

local Model = {}
Model.__index = Model

function Model.new() return setmetatable({ accesses = {} }, Model) end

local function node_after(...)
  local node = { parents = {} }
  for i = 1, select("#", ...) do node.parents[#node.parents + 1] = select(i, ...) end
  return node
end

local function ancestors(node, found)
  found = found or {}
  for _, parent in ipairs(node.parents) do
    if not found[parent] then
      found[parent] = true
      ancestors(parent, found)
    end
  end
  return found
end

local function is_held(node)
  for earlier in pairs(ancestors(node)) do
    if earlier.is_closed then return true end
  end
  return node.is_closed or false
end

function Model:queue(lane, also)
  lane.tail = node_after(lane.tail, self.host, also)
  return lane.tail
end

function Model:on_host(also)
  self.host = node_after(self.host, also)
  return self.host
end

function Model:access(node, name, memory, first, count, writes)
  table.insert(self.accesses, { node = node, name = name, memory = memory, first = first, last = first + count - 1,
    writes = writes })
end

-- Pairs are keyed "memory a b", both ways round.
function Model:races()
  local pairs_found, memories = {}, {}
  for _, a in ipairs(self.accesses) do a.ancestors = ancestors(a.node) end
  for _, a in ipairs(self.accesses) do
    for _, b in ipairs(self.accesses) do
      local conflict = a.memory == b.memory and (a.writes or b.writes) and a.first <= b.last and b.first <= a.last
      if conflict and a.node ~= b.node and not a.ancestors[b.node] and not b.ancestors[a.node] then
        pairs_found[("%s %s:1 %s:1"):format(a.memory, a.name, b.name)], memories[a.memory] = true, true
      end
    end
  end
  return pairs_found, memories
end

local function at_line(name, code, ...) return assert(load("local a, b, c = ... " .. code, "@" .. name))(...) end

local function pick(list) return list[math.random(#list)] end

local function range()
  local count = math.random(2)
  return math.random(0, CELLS - count), count
end

local steps = {}

function steps.fill(run, lane, name)
  local first, count = range()
  at_line(name, "a:fill(b, 1)", lane.stream, run.buffer:view(first, count))
  run.model:access(run.model:queue(lane), name, "global", first, count, true)
end

function steps.copy(run, lane, name)
  local first, count = range()
  local other, is_upload = math.random(0, CELLS - count), math.random(2) == 1
  at_line(name, is_upload and "a:copy(b, c)" or "a:copy(c, b)", lane.stream, run.buffer:view(first, count),
    run.array:view(other, count))
  local node = run.model:queue(lane)
  run.model:access(node, name, "global", first, count, is_upload)
  run.model:access(node, name, "host", other, count, not is_upload)
end

local function touch(run, name, index, writes)
  at_line(name, writes and "a[b] = 1" or "c = a[b]", run.array, index + 1)
end

function steps.touch(run, _, name)
  local index, writes = math.random(0, CELLS - 1), math.random(2) == 1
  touch(run, name, index, writes)
  run.model:access(run.model:on_host(), name, "host", index, 1, writes)
end

function steps.callback(run, lane, name)
  local index, writes, node = math.random(0, CELLS - 1), math.random(2) == 1, run.model:queue(lane)
  run.model:access(node, name, "host", index, 1, writes)
  run.callbacks[node] = 0
  lane.stream:callback(function()
    assert(not is_held(node), "a callback ran behind a closed gate")
    run:require_callbacks_before(node)
    run.callbacks[node] = run.callbacks[node] + 1
    touch(run, name, index, writes)
  end)
end

function steps.record(run, lane)
  table.insert(run.events, { event = lane.stream:record(), node = run.model:queue(lane) })
end

function steps.wait(run, lane)
  if #run.events == 0 then return end
  local recorded = pick(run.events)
  lane.stream:wait(recorded.event)
  run.model:queue(lane, recorded.node)
end

function steps.wait_for_stream(run, lane)
  local other = pick(run.lanes)
  lane.stream:wait(other.stream)
  run.model:queue(lane, run.model:queue(other))
end

function steps.gate(run, lane)
  table.insert(run.gates, { gate = lane.stream:gate(), node = run.model:queue(lane) })
  lane.tail.is_closed = true
end

function steps.open(run)
  if #run.gates == 0 then return end
  local closed = table.remove(run.gates, math.random(#run.gates))
  closed.gate:open()
  closed.node.is_closed = false
  table.insert(closed.node.parents, run.model:on_host())
end

local function wait_for(run, object, node)
  local ok, raised = pcall(object.sync, object)
  lu.assertEquals(ok or raised.kind, node and is_held(node) and "deadlock" or true)
  if ok then run:require_callbacks_before(run.model:on_host(node)) end
end

function steps.sync(run, lane) wait_for(run, lane.stream, lane.tail) end

function steps.sync_event(run)
  if #run.events == 0 then return end
  local recorded = pick(run.events)
  wait_for(run, recorded.event, recorded.node)
end

local Run = {}
Run.__index = Run

function Run:require_callbacks_before(node)
  for earlier in pairs(ancestors(node)) do assert(self.callbacks[earlier] ~= 0, "an earlier callback has not run") end
end

local function new_run()
  local run = { model = Model.new(), lanes = {}, events = {}, gates = {}, callbacks = {} }
  run.array = gpu.array("i32", CELLS)
  run.buffer = dev:allocator { guard = "none" }:put(gpu.array("i32", CELLS))
  for i = 1, STREAMS do run.lanes[i] = { stream = dev:stream() } end
  return setmetatable(run, Run)
end

-- Mostly ordering, so that many programs have no race at all.
local CHOICES = { "fill", "copy", "touch", "callback", "record", "record", "wait", "wait", "wait_for_stream",
  "wait_for_stream", "wait_for_stream", "gate", "open", "open", "sync", "sync", "sync_event" }

local function check_program(seed)
  math.randomseed(seed)
  local run = new_run()
  for step = 1, STEPS do steps[pick(CHOICES)](run, pick(run.lanes), "step" .. step) end
  while #run.gates > 0 do steps.open(run) end

  local real_pairs, racy_memories = run.model:races()
  local reported = {}
  for _, found in ipairs(gpu.take_findings()) do
    local key = ("%s %s %s"):format(found.space, found.where, found.other.where)
    lu.assertTrue(real_pairs[key], ("program %d: false alarm: %s"):format(seed, found))
    reported[found.space] = true
  end
  lu.assertEquals(reported, racy_memories, "program " .. seed)
  for _, runs in pairs(run.callbacks) do lu.assertEquals(runs, 1) end
  return next(racy_memories) ~= nil
end

TestOrdering = {}

function TestOrdering.testRandomProgramsAgreeWithTheModel()
  local first, racy = gpu.random("u32", 1, { max = 1 << 30 })[1], 0
  for seed = first, first + PROGRAMS - 1 do racy = racy + (check_program(seed) and 1 or 0) end
  lu.assertTrue(racy > PROGRAMS / 10 and racy < PROGRAMS * 9 / 10, "both verdicts must be common; races: " .. racy)
end
