---@meta

---Which threads a breakpoint or a watchpoint is for. What is left out matches any.
---@class gpuharness.point_options
---@field kernel? string|gpuharness.kernel Namespaces and template arguments may be left out.
---@field block? integer|integer[]
---@field thread? integer|integer[]
---@field optional? boolean It need not be hit.

---@class gpuharness.place
---@field file? string The end of a path.
---@field line? integer Without one, the start of `kernel`.
---@field kernel? string|gpuharness.kernel Namespaces and template arguments may be left out.
---@field block? integer|integer[]
---@field thread? integer|integer[]
---@field optional? boolean It need not be hit.

---A breakpoint or a watchpoint. It lasts until it is closed, or until the test, class or file that set it ends.
---@class gpuharness.point
---@field hits integer How often a thread has stopped at it.
local Point = {}

---Removes it. If it was never hit and is not optional, the test fails with `not_found`.
---```lua
---gpu.breakpoint({ kernel = "saxpy", optional = true }, print):close()
---```
function Point:close() end

---One call in a backtrace.
---@class gpuharness.call
---@field name? string Of the function.
---@field file string
---@field line integer

---A thread of a kernel that stands still. Its methods work only until the kernel goes on. Their examples belong in the
---`fn` of a breakpoint.
---@class gpuharness.stop
---@field reason "breakpoint"|"watchpoint"|"step"|"finding"
---@field kernel string
---@field where? string The line that launched it.
---@field file string
---@field line integer
---@field name? string Of the function.
---@field instruction string The PTX.
---@field block integer[]
---@field thread integer[]
---@field old? number What a watched element was before the store.
---@field new? number What it is now.
---@field finding? gpuharness.report What `--debug` has stopped at.
local Stop = {}

---A PTX register such as `"%r4"`, or in a `-G` build an expression such as `"total"`, `"p->rows[i].x"` or `"&tile"`.
---A struct or an array gives a table, and a pointer its address. Any build has `threadIdx`, `blockIdx`, `blockDim` and
---`gridDim`.
---```lua
---print(stop:get "i", stop:get "x[i]", stop:get "threadIdx".x)
---```
---@param name string
---@param type? gpuharness.type As which to read a register's bits, or a shared variable as one flat array.
---@return any
function Stop:get(name, type) end

---Changes a register, or a number, boolean or pointer that an expression names.
---```lua
---stop:set("y[i]", 0 / 0)
---```
---@param name string
---@param value number|boolean
---@param type? gpuharness.type As for `get`.
function Stop:set(name, value, type) end

---The source variables that have a value here, by name. It needs a `-G` build.
---```lua
---for name, value in pairs(stop:locals()) do print(name, value) end
---```
---@return table<string, any>
function Stop:locals() end

---The function's PTX registers, by name.
---```lua
---for name, value in pairs(stop:registers()) do print(name, value) end
---```
---@return table<string, number|boolean>
function Stop:registers() end

---The kernel's arguments, in any build. A pointer gives its address, an integer is taken as signed, and a struct gives a
---string of its bytes.
---```lua
---local n, a, x, y = table.unpack(stop:arguments())
---```
---@return (number|string)[]
function Stop:arguments() end

---A copy of up to 8 MiB of the memory at a pointer, in any build.
---```lua
---print(stop:read(stop:get "x", "f32", 3))
---```
---@param address integer
---@param type gpuharness.type
---@param count? integer Of elements; 1 by default.
---@return gpuharness.array
function Stop:read(address, type, count) end

---A copy of one of the block's shared variables, in any build.
---```lua
---print(stop:shared("tile", "f32"))
---```
---@param name string
---@param type gpuharness.type
---@return gpuharness.array
function Stop:shared(name, type) end

---The calls that led here, innermost first. Inlined ones count, and those within NVIDIA's headers do not.
---```lua
---for _, call in ipairs(stop:backtrace()) do print(call.name, call.file, call.line) end
---```
---@return gpuharness.call[]
function Stop:backtrace() end

---The text of a line of `file`, by default this one.
---```lua
---print(stop:source(stop.line - 1))
---```
---@param line? integer
---@return string?
function Stop:source(line) end

---Another thread of a block that is running, wherever that stands; or another `call` of the backtrace, from 1.
---```lua
---print(stop:focus { thread = 1 }:get "i")
---```
---@param wanted { block?: integer|integer[], thread?: integer|integer[], call?: integer }
---@return gpuharness.stop
function Stop:focus(wanted) end

---Runs the kernel until this thread reaches another line. Returns this stop, moved there, or nil if the thread exits.
---```lua
---while stop:step() do print(stop.line) end
---```
---@return gpuharness.stop?
function Stop:step() end

---As `step`, but it does not stop within a call.
---```lua
---if stop:next_line() then print(stop:source()) end
---```
---@return gpuharness.stop?
function Stop:next_line() end

---As `step`, but it stops once the call has returned.
---```lua
---if stop:finish() then print(stop.name) end
---```
---@return gpuharness.stop?
function Stop:finish() end
