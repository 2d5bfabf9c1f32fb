-- The worker's end of the channel.
local harness = require "harness"
local message = require "message"

local link = {}

---@param reply table
function link.send(reply)
  harness.send(message.encode(reply))
end

--- Waits for a command. A request to stop that came too late for the last one does not carry over.
---@return table
function link.receive()
  local text = harness.receive()
  if not text then os.exit(2) end -- the supervisor has gone
  harness.set_stopped(false)
  harness.set_unwinding(false)
  return message.decode(text)
end

return link
