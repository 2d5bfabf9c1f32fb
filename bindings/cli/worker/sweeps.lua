-- The runner's side of gpu.sweep and gpu.sweep_faults: their failing frames, and the cases that skip.
local Step = require "worker.step"
local frames = require "worker.frames"
local harness = require "harness"
local luaunit = require "worker.luaunit"

local sweeps = {}

local SKIPS_SHOWN = 5

local function call(fn, ...)
  local scene
  local wants_variables = Step.current ~= nil and Step.current.on_failure ~= nil
  -- A finding is raised once the case has returned.
  local _ <close> = wants_variables and frames.watch_return(fn, function(variables)
    scene = { variables = variables }
  end) or nil
  local returned, value = xpcall(fn, function(value)
    scene = frames.scene_of(value, wants_variables)
    if type(value) == "userdata" then scene.places = nil end -- the API's errors have their own place
    return value
  end, ...)
  if returned then return true, nil, scene end
  local meaning, message = luaunit.interpret(value)
  if meaning == "success" then return true end
  return false, value, scene, harness.to_skip(value) or meaning == "skip" and message or nil
end

local function describe(skips, total, noun)
  local lines = { ("the sweep skipped %d of the %d %ss that it tried"):format(#skips, total, noun) }
  table.move(skips, 1, math.min(#skips, SKIPS_SHOWN), 2, lines)
  if #skips > SKIPS_SHOWN then lines[#lines + 1] = ("and %d more"):format(#skips - SKIPS_SHOWN) end
  return table.concat(lines, "\n")
end

---@param no_skips boolean?
function sweeps.install(no_skips)
  harness.run_sweeps_with {
    call = call,
    raising = frames.keep_scene,
    skipped = function(skips, total, noun)
      local step, message, where = Step.current or Step.new(), describe(skips, total, noun), frames.places()[1]
      if no_skips then return step:fail("skipped", message, where) end
      step.skipped_cases = (step.skipped_cases or 0) + #skips
      harness.warn(("warning: %s%s"):format(where and where .. ": " or "", (message:gsub("\n", "\n  "))))
    end,
  }
end

return sweeps
