-- A step's seed follows --seed, the file's name and the step's, and nothing else. Recorded seeds depend on this.
local paths = require "common.paths"
local sys = require "sys"

local seeds = { TOP_LEVEL = "(top level)" }

local file_seeds = {}

---@param options host.options
---@param file host.source
---@param step string
---@param repetition integer?
---@return integer
function seeds.of(options, file, step, repetition)
  file_seeds[file] = file_seeds[file] or sys.seed_for(options.seed, paths.base_name(file.path))
  local seed = sys.seed_for(file_seeds[file], step)
  return (repetition or 1) > 1 and sys.seed_for(seed, tostring(repetition)) or seed
end

return seeds
