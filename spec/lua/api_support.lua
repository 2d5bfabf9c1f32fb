-- Helpers for the specs of the Lua API.
local gpu, lu = require "gpuharness", require "luaunit"

local support = { ONE = { grid = 1, block = 1 } }

function support.module() return gpu.device():load "kernels/api.cu" end

function support.kernel(name) return support.module():kernel(name) end

function support.threads(count) return { grid = 1, block = count } end

function support.zeros(type, count, name) return gpu.device():put(gpu.array(type, count), name) end

-- Requires the call to raise an error of this kind, with `text` in its message.
function support.refused(kind, text, fn, ...)
  local ok, raised = pcall(fn, ...)
  lu.assertFalse(ok, "nothing was raised")
  lu.assertEquals(type(raised) == "userdata" and raised.kind or raised, kind)
  lu.assertStrContains(raised.message, text)
  return raised
end

function support.invalid(text, fn, ...) return support.refused("invalid_argument", text, fn, ...) end

function support.kinds(findings)
  local kinds = {}
  for i, finding in ipairs(findings) do kinds[i] = finding.kind end
  return kinds
end

-- "file:line" of the caller, or of a line near it.
function support.here(offset)
  local frame = debug.getinfo(2, "Sl")
  return frame.source:sub(2) .. ":" .. frame.currentline + (offset or 0)
end

return support
