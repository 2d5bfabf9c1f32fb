-- Every function and method, called with every kind of wrong value and with closed handles. Nothing crashes, each
-- failure is an error object, and a call succeeds only if its arguments have the types that the reference gives.
local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local signatures = require "signatures"
local dev = gpu.device()

local triton_bytes = gpu.triton.encode(gpu.triton.read("../data/triton/scalars.bin")[1])

local function objects()
  local stream, module = dev:stream(), support.module()
  local gate, allocator = stream:gate(), dev:allocator { redzone = 16 }
  gate:open()
  return {
    dev, stream, module, module:kernel "count_up", gate, stream:record(), gpu.array("i32", 2),
    allocator:put("i32", { 0, 0 }), allocator:put("ptr", { 0, 0 }):view(1), allocator,
    gpu.callback(function() end), gpu.struct { gpu.null }, gpu.null, gpu.triton.decode(triton_bytes),
    gpu.levels.allow, gpu.inject { op = "load", nth = 1 << 60, optional = true }, (select(2, pcall(gpu.array))),
  }
end

local function closed_objects()
  local list = objects()
  for _, object in ipairs(list) do
    if object.close then object:close() object:close() end
  end
  return list
end

local function values()
  local list = { false, -1, 1, 0 / 0, math.mininteger, "i32", "\0", {}, { 1 }, { grid = 1 }, function() end, io.stdout }
  for _, group in ipairs { objects(), closed_objects() } do table.move(group, 1, #group, #list + 1, list) end
  return list
end

-- A gate that stayed shut, or a transfer guard that stayed on, would keep later calls from getting far.
local UNDONE = { gate = true, transfer_guard = true, watch = true }

local accepted

-- What only the emulator can do skips the test on a GPU.
local function is_skip(raised) return debug.getmetatable(raised).__name == "gpuharness.skip" end

local function try(name, fn, ...)
  if name == "compile" and select(2, ...) == "i32" then return end -- both compilers would take their time over it
  local ok, raised = pcall(fn, ...)
  local objection = ok and signatures.objection(fn, ...)
  if objection then accepted[objection] = true end
  if ok and UNDONE[name] and (type(raised) == "userdata" or name == "watch") then raised:close() end
  if ok or type(raised) == "userdata" and (is_skip(raised) or raised.kind) then return end
  lu.fail(("%s raised no error object: %s"):format(name, raised))
end

local function try_arguments(name, fn, wrong, ...)
  local fixed = select("#", ...)
  local arguments = { ... }
  try(name, fn, ...)
  for _, first in ipairs(wrong) do
    for _, second in ipairs { first, 1, "i32", {} } do
      arguments[fixed + 1], arguments[fixed + 2], arguments[fixed + 3] = first, second, second
      for count = 1, 3 do try(name, fn, table.unpack(arguments, 1, fixed + count)) end
    end
  end
end

-- Whatever these calls happen to queue is not the point.
local function clean_up() repeat until pcall(gpu.take_findings) end

TestMisuse = {}

function TestMisuse.setUp() accepted = {} end
function TestMisuse.tearDown() lu.assertEquals(accepted, {}, "bad calls succeeded") end

function TestMisuse.testTheJudgeKnowsABadCall()
  local stream, closed = dev:stream(), dev:stream()
  closed:close()
  lu.assertNil(signatures.objection(stream.wait, stream, stream))
  lu.assertStrContains(signatures.objection(stream.wait, stream, dev), "other")
  lu.assertStrContains(signatures.objection(stream.wait, stream, closed), "other")
  lu.assertStrContains(signatures.objection(stream.wait, stream), "other")
  lu.assertStrContains(signatures.objection(stream.wait, 1, stream), "self")
  lu.assertStrContains(signatures.objection(gpu.random, "i32", 0.5), "count")
  lu.assertStrContains(signatures.objection(gpu.random, "i33", 1), "type")
end

function TestMisuse.testMethodsFieldsAndOperators()
  for _, make in ipairs { objects, closed_objects } do
    for position, sample in ipairs(make()) do
      local metatable = debug.getmetatable(sample)
      for _, name in ipairs(metatable.__members) do try(name, metatable.__index, sample, name) end
      for _, name in ipairs { "__index", "__newindex" } do try_arguments(name, metatable[name], values(), sample) end
      lu.assertIsString(tostring(sample))
      for name, method in pairs(metatable.__methods) do
        try_arguments(name, method, values(), make()[position])
        for _, wrong_self in ipairs(values()) do try(name, method, wrong_self) end
        clean_up()
      end
    end
  end
end

function TestMisuse.testFunctions()
  for _, library in ipairs { gpu, gpu.triton } do
    for name, fn in pairs(library) do
      if type(fn) == "function" then try_arguments(name, fn, values()) end
      gpu.set_transfer_guard "allow"
      clean_up()
    end
  end
  try_arguments("save_npy", gpu.save_npy, values(), "/dev/null")
end
