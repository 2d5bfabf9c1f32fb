-- The selftest's side in a worker. It runs as a user's suite does, and gets its two files as arguments.
local defects_source, ptx = ...
local gpu = require "gpuharness"

local dev = gpu.device()
-- The kernels need nothing newer, and a driver older than the toolkit refuses the toolkit's own version.
local module = dev:compile((ptx:gsub("\n%.version %S+", "\n.version 7.0")))

local function kernel(name) return module:kernel(name) end

local function launch(name, shape, ...)
  dev:launch(kernel(name), type(shape) == "table" and shape or { grid = 1, block = shape }, ...)
end

local function run(defect, broken)
  defect.scenario { broken = broken, slip = broken and 1 or 0, gpu = gpu, dev = dev, kernel = kernel, launch = launch }
end

local function add_tests(number, defect)
  _G[("test_twin_%03d"):format(number)] = function() run(defect, false) end
  _G[("test_defect_%03d"):format(number)] = function()
    if defect.needs then gpu.requires(defect.needs) end
    gpu.expect(defect.report, function() run(defect, true) end)
  end
end

for number, defect in ipairs(assert(load(defects_source, "=selftest"))()) do
  if not defect.tries_bounds_check or dev:detects "oob_read" then add_tests(number, defect) end
end
