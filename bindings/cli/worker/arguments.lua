-- The words after a file's name are the file's own. These are the ones that were probably meant for the program.
local paths = require "common.paths"
local sys = require "sys"

---@class host.arguments
---@field private words string[]
---@field private text host.outline
---@field private are_read boolean
local Arguments = {}
Arguments.__index = Arguments

-- If one of these flags goes to the script by mistake, CI reads an old report or gets a less strict verdict.
local WEIGHTY_FLAGS = { ["--junit"] = true, ["--json"] = true, ["--strict"] = true }

-- Only a chunk that uses its `...` fails to compile as the body of a function without one.
local function uses_varargs(source)
  return source:find("...", 1, true) and not load("return function() " .. source:gsub("^#[^\n]*", "") .. "\nend")
end

-- A module may read `arg` too. It is filled on first use, which shows whether anything read it.
function Arguments:watch(arg)
  local function reveal()
    self.are_read = true
    return table.move(self.words, 1, #self.words, 1, setmetatable(arg, nil))
  end
  for position = 1, #self.words do arg[position] = nil end
  setmetatable(arg, {
    __index = function(_, key) return reveal()[key] end,
    __newindex = function(_, key, value) reveal()[key] = value end,
    __len = function() return #reveal() end,
    __pairs = function() return next, reveal(), nil end,
  })
end

function Arguments:is_misplaced(word)
  local flag = word:match "^[^=]*"
  if WEIGHTY_FLAGS[flag] then return not self.text.code:find(flag:sub(3), 1, true) end
  return paths.is_named_like_a_spec(word) and sys.kind_of(word) == "file"
end

--- Call it when the file has ended.
---@param is_suite boolean
---@return string? doubt
function Arguments:doubt(is_suite)
  local dropped, has_flag, has_file = {}, false, false
  for _, word in ipairs(self.words) do
    if not self.are_read or is_suite and self:is_misplaced(word) then
      table.insert(dropped, word)
      if word:find "^%-." then has_flag = true end
      if word:lower():find "%.lua$" then has_file = true end
    end
  end
  if not dropped[1] then return nil end
  return ("%s went to the file as its arguments%s%s%s"):format(table.concat(dropped, " "),
    self.are_read and "" or ", which it never read", has_flag and "; flags go before the file's name" or "",
    has_file and "; `gpuharness test` runs several files" or "")
end

--- Call it once `arg` is set, before the file runs.
---@param words string[]
---@param source string decoded
---@param text host.outline
---@return host.arguments
function Arguments.new(words, source, text)
  local self = setmetatable({ words = words, text = text }, Arguments)
  self.are_read = (text.code:find "%f[%w_]arg%f[^%w_]" or uses_varargs(source)) and true or false
  if not self.are_read then self:watch(_G.arg) end
  return self
end

return Arguments
