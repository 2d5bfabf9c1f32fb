-- Looking at the script's part of the call stack.
local frames = {}

-- Asking for level N takes N steps, and a runaway recursion has 200,000 levels.
local DEEPEST = 200

local BOUNDARY = "=gpuharness.host.worker.step"

--- Iterates over the script's frames in the current step, innermost first. Each level is as the caller's loop sees it.
---@return fun(): integer?, debuginfo?
function frames.each()
  local level, has_begun = 1, false
  return function()
    while level < DEEPEST do
      level = level + 1
      local info = debug.getinfo(level, "Slf")
      if not info or has_begun and info.source == BOUNDARY then return nil end
      if info.currentline > 0 and not info.source:find "^=gpuharness" then
        has_begun = true
        return level - 1, info
      end
    end
  end
end

--- "file:line" for each of the script's frames.
---@return string[]
function frames.places()
  local places = {}
  for _, info in frames.each() do
    places[#places + 1] = (info.source:match "^@(.*)" or info.short_src) .. ":" .. info.currentline
  end
  return places
end

--- The variables of some frames: their names in order, and their values.
---@class host.variables
---@field names string[]
---@field values table<string, any>

local function add(variables, seen, name, value)
  if seen[name] or name == "_ENV" or name == "__at_end" or not name:find "^[%a_]" then return end
  seen[name], variables.values[name] = true, value
  table.insert(variables.names, name)
end

--- The locals and upvalues of the script's frames. An inner one hides an outer one of the same name.
---@return host.variables
function frames.variables()
  local variables, seen = { names = {}, values = {} }, {}
  for level, info in frames.each() do
    local count = 0
    while debug.getlocal(level, count + 1) do count = count + 1 end
    for index = count, 1, -1 do add(variables, seen, debug.getlocal(level, index)) end
    for index = 1, debug.getinfo(info.func, "u").nups do add(variables, seen, debug.getupvalue(info.func, index)) end
  end
  table.sort(variables.names)
  return variables
end

--- The script's frames at an error.
---@class host.scene
---@field places string[]?
---@field variables host.variables?

local kept_error, kept_scene

--- Notes where an error first arose, for code that has caught it and is about to raise it again.
---@param value any
---@param scene host.scene?
function frames.keep_scene(value, scene)
  kept_error, kept_scene = value, scene
end

--- Call it from an error handler.
---@param value any the error
---@param wants_variables boolean
---@return host.scene
function frames.scene_of(value, wants_variables)
  local scene = rawequal(value, kept_error) and kept_scene or {}
  kept_error, kept_scene = nil, nil
  scene.places = scene.places or frames.places()
  scene.variables = scene.variables or wants_variables and frames.variables() or nil
  return scene
end

---@type table<function, fun(variables: host.variables)>
local watched = {}

local function on_return()
  local keep = watched[debug.getinfo(2, "f").func]
  if keep then keep(frames.variables()) end
end

--- Until the result is closed, passes `keep` the variables that `fn` has as it returns. This slows every call.
---@param fn function
---@param keep fun(variables: host.variables)
---@return table
function frames.watch_return(fn, keep)
  local outer = watched[fn]
  watched[fn] = keep
  debug.sethook(on_return, "r")
  return setmetatable({}, {
    __close = function()
      watched[fn] = outer
      if not next(watched) then debug.sethook() end
    end,
  })
end

return frames
