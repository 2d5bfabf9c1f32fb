-- The GPUs that CTest's scheduler has allotted to this run, as resources of the type `gpus`.
local process = require "process"
local refusal = require "common.refusal"

local ctest = {}

local COUNT, VISIBLE = "CTEST_RESOURCE_GROUP_COUNT", "CUDA_VISIBLE_DEVICES"
local MOST_GROUPS = 1024

-- Each GPU once, though several groups may have slots on it.
local function allotted_ordinals()
  local count = tonumber(os.getenv(COUNT):match "^%d+$")
  if not count or count > MOST_GROUPS then
    refusal.raise('%s takes a whole number up to %d, not "%s"', COUNT, MOST_GROUPS, os.getenv(COUNT))
  end
  local ordinals, seen = {}, {}
  for group = 0, count - 1 do
    local variable = ("CTEST_RESOURCE_GROUP_%d_GPUS"):format(group)
    for allotment in (os.getenv(variable) or ""):gmatch "[^;]+" do
      local ordinal = tonumber(allotment:match "^id:(%d%d?%d?%d?),")
        or refusal.raise('%s is "%s": the resource file must number the GPUs from 0', variable, allotment)
      if ordinal and not seen[ordinal] then
        table.insert(ordinals, ordinal)
        seen[ordinal] = true
      end
    end
  end
  return ordinals
end

-- Where a scheduler such as Slurm has already narrowed the choice, ordinals count within it, as CUDA's do.
local function among_visible(ordinals, visible)
  local entries, chosen = {}, {}
  for entry in visible:gmatch "[^,]+" do table.insert(entries, entry) end
  for position, ordinal in ipairs(ordinals) do
    chosen[position] = entries[ordinal + 1] or refusal.raise(
      'CTest allotted GPU %d, but %s="%s" has no such entry: number the visible GPUs from 0 in the resource file',
      ordinal, VISIBLE, visible)
  end
  return chosen
end

--- Hides all other GPUs from the workers. A run that was allotted one does not fall back to the emulator.
---@param options host.options
function ctest.keep_to_allotted_gpus(options)
  local ordinals = options.device.backend ~= "emu" and allotted_ordinals() or {}
  if not ordinals[1] then return end
  local visible = os.getenv(VISIBLE)
  process.set_variable(VISIBLE, table.concat(visible and among_visible(ordinals, visible) or ordinals, ","))
  process.set_variable(COUNT, nil) -- so that a gpuharness which a script starts does not narrow them again
  options.device.backend = "cuda"
end

return ctest
