-- Does one job, in a Lua state of its own.
local harness = require "harness"
local link = require "worker.link"

local function open(job)
  if not job.has_input then assert(harness.close_input()) end
  harness.set_boundary(job.boundary)
  local problem = harness.open(job)
  link.send { failures = {}, problem = problem, devices = not problem and harness.devices() or nil }
end

---@return integer status
return function()
  local job = link.receive()
  if job.job == "open" then open(job) else require("worker." .. job.job).run(job) end
  return 0
end
