-- Patterns: the kind or the fields by which gpu.expect, gpu.allow and dev:detects name a report.

---@type table, gpuharness.native
local gpu, native = ...
local ipairs, next, pairs, table, tostring, type = ipairs, next, pairs, table, tostring, type

---@class gpuharness.patterns
local pattern = {}

---@type table<string, string>
local class_of = {}
---@type string[]
local kind_names = {}
for i, kind in ipairs(native.kinds) do
  class_of[kind.name], kind_names[i] = kind.class, kind.name
end

local FIELD_TYPES = native.field_types
local SPACES = { "global", "shared", "local", "const", "param", "host" }

---Raises an invalid_argument unless `condition` holds.
---@param condition any
---@param format string
---@param ... any
function pattern.require(condition, format, ...)
  if not condition then native.raise("invalid_argument", format:format(...)) end
end

---@param map table
---@return any[] keys In the order of their text.
function pattern.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param value any
---@param what string
---@param names string[]
local function require_one_of(value, what, names)
  for _, name in ipairs(names) do
    if name == value then return end
  end
  pattern.require(false, "%s must be one of %s, but is %q", what, table.concat(names, ", "), tostring(value))
end

---A value as it would be written in a script.
---@param value any
---@param depth? integer
---@return string
function pattern.show(value, depth)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  if depth == 3 then return "{...}" end
  local parts = {}
  for i, item in ipairs(value) do parts[i] = pattern.show(item, (depth or 0) + 1) end
  local listed = #parts
  for _, key in ipairs(pattern.sorted_keys(value)) do
    if type(key) ~= "number" or key < 1 or key > listed then
      parts[#parts + 1] = tostring(key) .. " = " .. pattern.show(value[key], (depth or 0) + 1)
    end
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---Checks what a script has written, and returns it as fields.
---@param wanted any A kind, or a table of fields.
---@return table<string, any>
function pattern.parse(wanted)
  if type(wanted) == "string" then wanted = { kind = wanted } end
  pattern.require(type(wanted) == "table" and next(wanted), "expected a kind or a table of fields, but got %s",
    pattern.show(wanted))
  local fields = {}
  for key, value in pairs(wanted) do
    if not FIELD_TYPES[key] then require_one_of(key, "a field", pattern.sorted_keys(FIELD_TYPES)) end
    if key == "buffer" and type(value) == "userdata" then value = value.name end
    pattern.require(type(value) == FIELD_TYPES[key], "%s must be a %s, but is %s", key, FIELD_TYPES[key],
      pattern.show(value))
    fields[key] = key == "other" and pattern.parse(value) or value
  end
  if fields.kind then require_one_of(fields.kind, "the kind", kind_names) end
  if fields.space then require_one_of(fields.space, "space", SPACES) end
  return fields
end

---@param kind string
---@return boolean
function pattern.is_finding(kind) return class_of[kind] == "finding" end

---The errors that are recorded, and not raised, when a program causes them.
local MISUSES = { invalid_argument = true, invalid_launch = true, transfer_disallowed = true }

---@param kind string
---@return boolean
function pattern.can_be_allowed(kind) return MISUSES[kind] or pattern.is_finding(kind) end

---@param actual any
---@param wanted any
---@return boolean
local function contains(actual, wanted)
  if actual == wanted then return true end
  if type(actual) ~= "table" or type(wanted) ~= "table" then return false end
  for key, value in pairs(wanted) do
    if not contains(actual[key], value) then return false end
  end
  return true
end

---@param path? string
---@param ending string
---@return boolean
local function path_matches(path, ending)
  return path ~= nil and (path == ending or path:sub(-#ending - 1) == "/" .. ending)
end

---Whether the report's own line, or one of the calls that it was inlined through, is that line of that file.
---@param report gpuharness.report
---@param line integer
---@param file? string
---@return boolean
local function has_line(report, line, file)
  for _, place in ipairs { report, table.unpack(report.callers or {}) } do
    if place.line == line and (not file or path_matches(place.file, file)) then return true end
  end
  return false
end

---@param fields table<string, any>
---@param key string
---@param report gpuharness.report
---@return boolean
local function field_matches(fields, key, report)
  if fields.line and (key == "line" or key == "file") then return has_line(report, fields.line, fields.file) end
  local actual, wanted = report[key], fields[key]
  if actual == nil then return false end
  if key == "other" then return pattern.matches(wanted, actual) end
  if key == "message" then return actual:find(wanted, 1, true) ~= nil end
  if key == "file" or key == "where" then return path_matches(actual, wanted) end
  return contains(actual, wanted)
end

---@param fields table<string, any>
---@param report gpuharness.report
---@param ignored? table<string, boolean> Fields that need not match.
---@return boolean
function pattern.matches(fields, report, ignored)
  for key in pairs(fields) do
    if not (ignored and ignored[key] or field_matches(fields, key, report)) then return false end
  end
  return true
end

---Whether a part of a message tells where an access lies, as "x + 100" and "just past the end" do.
---@param text string
---@return boolean
local function names_offset(text)
  for _, wording in ipairs {
    " [+-] %d", "element %-?%d", "offset %-?%d", "just past", "just before", "%d bytes? past", "%d bytes? before",
  } do
    if (" " .. text):find(wording) then return true end
  end
  return false
end

---A field that the pattern names, and in which the accesses that the report stands for differ.
---@param fields table<string, any>
---@param report gpuharness.report
---@return string?
function pattern.varying_field(fields, report)
  for _, key in ipairs { "element", "byte_offset", "block", "thread", "stream" } do
    if fields[key] and native.varies(report, key) then return key end
    local other = fields.other and fields.other[key] and report.other
    if other and (native.varies(report, key) or native.varies(other, key)) then return "other." .. key end
  end
  if fields.other and native.varies(report, "other") then return "other" end
  if fields.message and names_offset(fields.message) and native.varies(report, "byte_offset") then return "offset" end
  return nil
end

---Whether reports of this kind say where in the kernel they arose.
---@param kind? string
---@return boolean
local function has_source(kind)
  if kind == "oob_write" or kind == "oob_read" or kind == "use_after_free" then
    return native.detects_kind("oob_read")
  end
  return class_of[kind] == "error" or gpu.device().backend == "emu"
end

---What the device cannot report about these fields, in words; nil if it can report them.
---@param fields table<string, any>
---@return string?
function pattern.beyond_device(fields)
  local kind = fields.kind
  if kind and not native.detects_kind(kind, fields.space) then
    return fields.space and ("%s in %s memory"):format(kind, fields.space) or kind
  end
  if (fields.line or fields.file or fields.block or fields.thread) and not has_source(kind) then
    return ("the line and thread of %s"):format(kind or "a finding")
  end
  if class_of[kind] == "fault" and (fields.buffer or fields.byte_offset or fields.element) and not has_source(kind) then
    return ("the address of %s"):format(kind)
  end
  local offset = fields.byte_offset or fields.element
  if kind == "oob_write" and offset and offset < -native.reach() then return "oob_write beyond the redzone" end
  return nil
end

---The fields among these that place a finding in its kernel, if the device cannot report them.
---@param fields table<string, any>
---@return table<string, boolean>?
function pattern.unreportable(fields)
  if not fields.kind or has_source(fields.kind) then return nil end
  local unknown = {}
  for _, key in ipairs { "file", "line", "block", "thread" } do unknown[key] = fields[key] and true end
  return next(unknown) and unknown or nil
end

function native.detects(wanted) return pattern.beyond_device(pattern.parse(wanted)) == nil end

native.ipairs_step = ipairs {}

return pattern
