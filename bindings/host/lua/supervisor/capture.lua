-- What a test prints and is warned of. Past the limits, the start and the end of the output are kept.
---@class host.capture
---@field head string
---@field tail string
---@field dropped integer
---@field warnings string[]
---@field warning_count integer
local Capture = {}
Capture.__index = Capture

local HEAD_BYTES, TAIL_BYTES, WARNINGS = 16 << 10, 48 << 10, 100

---@return host.capture
function Capture.new()
  return setmetatable({ head = "", tail = "", dropped = 0, warnings = {}, warning_count = 0 }, Capture)
end

---@param bytes string
function Capture:add_output(bytes)
  local room = HEAD_BYTES - #self.head
  local tail = self.tail .. bytes:sub(room + 1)
  self.head, self.tail = self.head .. bytes:sub(1, room), tail:sub(-TAIL_BYTES)
  self.dropped = self.dropped + #tail - #self.tail
end

---@param text string
---@return string? kept what to show for it
function Capture:add_warning(text)
  self.warning_count = self.warning_count + 1
  if self.warning_count > WARNINGS + 1 then return nil end
  if self.warning_count > WARNINGS then text = "warning: this test's later warnings are left out" end
  table.insert(self.warnings, text)
  return text
end

---@return string
function Capture:output()
  return self.head .. (self.dropped > 0 and ("\n[%d bytes left out]\n"):format(self.dropped) or "") .. self.tail
end

return Capture
