-- Does one job, in a Lua state of its own. This is the main module of the folder; worker.h is its C side.
--
-- The first job opens the device. Each later one is a file (file.lua) or a REPL session (repl.lua), which runs the
-- user's code in steps (step.lua): the top level, a fixture, a test. The supervisor is sent each step's outcome.
--
-- Invariants:
-- - The runtime lasts as long as the process, and a Lua state as long as one job, so files share no globals.
-- - A test ends by waiting for the device and taking its findings, so none is charged to the next test.
-- - All that a step printed is flushed before its outcome is sent.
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
