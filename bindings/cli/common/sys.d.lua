---@meta sys
-- sys.c, which both the supervisor and the worker have.
local sys = { version = "" }

---@return number seconds monotonic
function sys.now() end

---@return integer cores that this process may use
function sys.cores() end

---@param stream file*
---@return boolean
function sys.is_terminal(stream) end

--- Control characters and broken UTF-8 become \xNN; newlines and tabs stay.
---@param bytes string
---@return string
function sys.printable(bytes) end

---@param seed integer
---@param label string
---@return integer
function sys.seed_for(seed, label) end

---@param path string
---@return "folder"|"file"|"other"|nil
function sys.kind_of(path) end

---@param path string
---@return string?
function sys.real_path(path) end

---@param path string
---@return string[]? names in no order, with . and ..
---@return string problem
function sys.list_folder(path) end

---@param path string
---@return boolean? exists
function sys.make_folder(path) end

---@param path string
---@return boolean
---@return string problem
function sys.is_writable(path) end

--- Whether writing puts a new file there, as it does not for a pipe, a device or a descriptor.
---@param path string
---@return boolean
function sys.is_replaceable(path) end

--- Whole or not at all.
---@param path string
---@param bytes string
---@return boolean
---@return string problem
function sys.write_file(path, bytes) end

--- Without a byte-order mark, and with LF at the end of each line. The mark of UTF-16 is refused.
---@param name string for the problem
---@param bytes string
---@return string|false text
---@return string problem
function sys.decode(name, bytes) end

---@param module string
---@return string? text
function sys.embedded(module) end

---@return string[]
function sys.embedded_modules() end

---@return string[]
function sys.guard_levels() end

--- Those that a rule can name.
---@return string[]
function sys.operations() end

return sys
