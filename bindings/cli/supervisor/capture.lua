-- What a worker prints and is warned of, test by test. Past the limits, the start and the end of the output are kept.
--
-- A worker may be several tests ahead of its supervisor, so it writes a boundary to its output before each reply.
local stdout = require "common.stdout"

---@class host.capture
---@field boundary string
---@field echoes boolean? whether output goes straight to standard output
---@field private unsorted string what has been read and not yet added, from `at` on
---@field private at integer
---@field private head string
---@field private tail string
---@field private shown string?
---@field private dropped integer
---@field private warnings string[]
local Capture = {}
Capture.__index = Capture

local HEAD_BYTES, TAIL_BYTES, WARNINGS = 16 << 10, 48 << 10, 100

---@return host.capture
function Capture.new()
  local boundary = string.pack("<Bjj", 0, math.random(0), math.random(0))
  return setmetatable({ boundary = boundary, unsorted = "", at = 1, head = "", tail = "", dropped = 0, warnings = {} },
    Capture)
end

-- Adds the unsorted bytes before position `stop` to the current test's.
function Capture:add_up_to(stop)
  if stop == self.at then return end
  local bytes, room = self.unsorted:sub(self.at, stop - 1), HEAD_BYTES - #self.head
  self.at = stop
  if self.echoes then return stdout.write(bytes) end
  local tail = self.tail .. bytes:sub(room + 1)
  self.head, self.tail = self.head .. bytes:sub(1, room), tail:sub(-TAIL_BYTES)
  self.dropped = self.dropped + #tail - #self.tail
end

--- Takes bytes from the pipe.
---@param bytes string
function Capture:feed(bytes)
  self.unsorted, self.at = self.unsorted:sub(self.at) .. bytes, 1
  local maybe_boundary = math.max(1, #self.unsorted - #self.boundary + 2)
  self:add_up_to(self.unsorted:find(self.boundary, 1, true) or self.unsorted:find("\0", maybe_boundary, true)
    or #self.unsorted + 1)
end

--- Adds all up to the next boundary, for a reply that has come; or all that is left, for a worker that has ended.
function Capture:pass_boundary()
  local first, last = self.unsorted:find(self.boundary, self.at, true)
  self:add_up_to(first or #self.unsorted + 1)
  self.at = last and last + 1 or self.at
end

---@param text string
---@return string? kept what to show for it
function Capture:add_warning(text)
  if #self.warnings > WARNINGS then return nil end
  if #self.warnings == WARNINGS then text = "warning: this test's later warnings are left out" end
  table.insert(self.warnings, text)
  return text
end

---@return string
function Capture:output()
  return self.head .. (self.dropped > 0 and ("\n[%d bytes left out]\n"):format(self.dropped) or "") .. self.tail
end

--- What the current test has printed since the last call.
---@return string
function Capture:take_unshown()
  local output, shown = self:output(), self.shown or ""
  self.shown = output
  return output:sub(1, #shown) == shown and output:sub(#shown + 1) or output
end

--- Hands over the current test's share.
---@return string output
---@return string[] warnings
function Capture:take()
  local output, warnings = self:output(), self.warnings
  self.head, self.tail, self.dropped, self.warnings, self.shown = "", "", 0, {}, nil
  return output, warnings
end

return Capture
