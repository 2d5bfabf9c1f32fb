-- gpu.replay: the frame of a scenario that --capture has written, and the reader of its files.

---@type table, gpuharness.native, gpuharness.patterns
local gpu, native, pattern = ...
local ipairs, math, pairs, setmetatable = ipairs, math, pairs, setmetatable
local tonumber, tostring, type = tonumber, tostring, type

---Raises a bad_format unless `condition` holds.
---@param condition any
---@param format string
---@param ... any
local function require_sound(condition, format, ...)
  if not condition then native.raise("bad_format", format:format(...)) end
end

---@param options any
---@param what string
---@param types table<string, string> The keys that it may have, each with the names of its Lua types.
local function check_options(options, what, types)
  pattern.require(type(options) == "table", "%s must be a table", what)
  for key, value in pairs(options) do
    pattern.require(types[key], "%s has no key %q", what, tostring(key))
    pattern.require(types[key]:find(math.type(value) or type(value), 1, true), "%s must be %s", key, types[key])
  end
end

---Calls `fn` with each row of a list of rows, or of a file of integers.
---@param rows? string|any[][]
---@param columns integer
---@param fn function
local function each_row(rows, columns, fn)
  if type(rows) == "string" then
    local file <close> = gpu.load_npy(rows)
    require_sound(file.type == "i64" and file.shape[2] == columns, "%s must have rows of %d i64", rows, columns)
    for i = 1, #file, columns do fn(file[i], file[i + 1], file[i + columns - 1]) end
    return
  end
  for _, row in ipairs(rows or {}) do
    pattern.require(type(row) == "table" and #row == columns, "each row must be a list of %d values", columns)
    fn(row[1], row[2], row[columns])
  end
end

---@param value any
---@return boolean
local function is_buffer(value)
  return type(value) == "userdata" and value.device ~= nil and value.address ~= nil
end

---The saved bytes, with each pointer aimed at its new target.
---@param contents gpuharness.saved_contents
---@return gpuharness.array
local function load_bytes(contents)
  check_options(contents, "the contents",
    { data = "a string", pointers = "a string or a table", targets = "a table", undefined = "a string or a table" })
  pattern.require(contents.data, "the contents lack `data`")
  local bytes = gpu.load_npy(contents.data):view(0, nil, "u8")
  each_row(contents.pointers, 3, function(offset, target, distance)
    target = contents.targets and contents.targets[target] or target
    require_sound(is_buffer(target) and math.type(distance) == "integer", "%s: a pointer has no target", contents.data)
    -- A view, unlike a number, tells the harness what the table leads to.
    local view = distance >= 0 and distance < target.bytes and target:view(0, nil, "u8"):view(distance)
    bytes:view(offset, 1, "ptr")[1] = view or target.address + distance
  end)
  return bytes
end

local saved = {}

function saved.restore(buffer, contents)
  pattern.require(is_buffer(buffer), "argument 1 of restore must be a buffer")
  local bytes, into = load_bytes(contents), buffer:view(0, nil, "u8")
  require_sound(#bytes == #into, "%s has %d bytes, but %q has %d", contents.data, #bytes, buffer.name, #into)
  buffer.device.default_stream:copy(into, bytes)
  each_row(contents.undefined, 2, function(offset, size) into:view(offset, size):invalidate() end)
end

function saved.bytes(contents)
  return load_bytes(contents):raw()
end

-- Only exact bounds see an access through a bare address. Elsewhere, passing the freed buffer itself is the error.
function saved.stale(buffer, distance)
  pattern.require(is_buffer(buffer) and math.type(distance) == "integer", "stale takes a buffer and a byte offset")
  if not buffer.device:detects { kind = "use_after_free", line = 1 } then return buffer end
  return gpu.scalar("ptr", buffer.address + distance)
end

function gpu.replay(setting, fn)
  -- The version comes first, since a later one may have other keys.
  local version = type(setting) == "table" and setting.version
  pattern.require(math.type(version) == "integer" and version > 0, "argument 1 of replay must have a `version`")
  if version > native.capture_version then
    native.raise("unsupported", ("this capture has format version %d, and this gpuharness reads up to %d; update it")
      :format(version, native.capture_version))
  end
  check_options(setting, "the setting",
    { version = "an integer", arch = "a string", seed = "an integer", strict = "a boolean" })
  local arch = setting.arch and tonumber(setting.arch:match "^sm_([1-9]%d%d?)[af]?$" or "")
  pattern.require(arch or not setting.arch, 'arch must be a name such as "sm_80"')
  pattern.require(type(fn) == "function", "argument 2 of replay must be a function")

  local old_seed, old_arch = native.exchange_replay(setting.seed or 0, arch or 0)
  local _ <close> = setmetatable({}, { __close = function() native.exchange_replay(old_seed, old_arch) end })
  local _ <close> = setting.strict and gpu.strict() or nil
  fn { restore = saved.restore, bytes = saved.bytes, stale = saved.stale }
end
