---@meta

---An element's type.
---@alias gpuharness.type "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"|"f16"|"bf16"|"f8e4m3"|"f8e5m2"|"f8e8m0"|"f6e2m3"|"f6e3m2"|"f4e2m1"|"f32"|"f64"|"ptr"

---Typed host memory. `#a` is its length, and `a[i]` reads or sets an element.
---@class gpuharness.array: gpuharness.resource
---@field [integer] number
---@field type gpuharness.type
---@field bytes integer
---@field shape? integer[] From a NumPy file.
local Array = {}

---The elements as a list.
---```lua
---print(table.concat(gpu.array("i32", 3, 7):totable(), " "))
---```
---@return number[]
function Array:totable() end

---The bytes, as a string.
---```lua
---assert(gpu.array("u8", { 104, 105 }):raw() == "hi")
---```
---@return string
function Array:raw() end

---The same memory, from an offset.
---```lua
---assert(gpu.array("f32", { 0, 1 }):view(1, 1, "u32")[1] == 0x3F800000)
---```
---@param offset integer In this array's elements, from 0.
---@param count? integer In the view's elements. By default all the rest.
---@param type? gpuharness.type
---@return gpuharness.array
function Array:view(offset, count, type) end

---Device memory. `#buffer` is its length. `buffer[i]` reads or sets one element, on the default stream, which is an
---implicit transfer.
---@class gpuharness.buffer: gpuharness.resource
---@field [integer] number
---@field type gpuharness.type
---@field bytes integer
---@field address integer
---@field name string
---@field device gpuharness.device
local Buffer = {}

---A copy in a new host array. It runs on the default stream, and waits for that alone.
---```lua
---local values = dev:put("i32", { 1, 2, 3 }):get():totable()
---```
---@return gpuharness.array
function Buffer:get() end

---The same memory, from an offset. A view keeps its buffer alive, and is not a bound for kernels.
---```lua
---local row = dev:put("i32", { 1, 2, 3, 4 }):view(2, 2)
---gpu.assert_equal(row, { 3, 4 })
---```
---@param offset integer In this buffer's elements, from 0.
---@param count? integer In the view's elements. By default all the rest.
---@param type? gpuharness.type
---@return gpuharness.buffer
function Buffer:view(offset, count, type) end

---Like `view`, but a bound: a kernel's access through it that leaves it is `oob_read` or `oob_write`, with the slice's
---name and offsets. That needs the emulator's bounds check; elsewhere it is only a view, with a warning.
---```lua
---local scores = dev:put("i32", { 1, 2, 3, 4 }, "workspace"):slice(1, 2, "scores")
---gpu.assert_equal(scores, { 2, 3 })
---```
---@param offset integer In elements, from 0.
---@param count integer
---@param name? string By default such as `workspace[1:3]`.
---@return gpuharness.buffer
function Buffer:slice(offset, count, name) end

---Makes it fresh again, so that an old right answer cannot hide a missing write.
---```lua
---local out = dev:put("f32", { 1, 2 })
---out:invalidate()
---```
---@return gpuharness.buffer
function Buffer:invalidate() end

---The last store to an element: its `kernel`, `file`, `line`, `block`, `thread` and `where`, or only `where` for a copy
---or a fill. Nil if nothing has written it. It raises `unsupported` if that cannot be known, and on a GPU skips the test.
---```lua
---local y = dev:alloc("f32", 4)
---dev.default_stream:fill(y:view(0, 2), 1)
---assert(y:writer(1).where and not y:writer(2))
---```
---@param offset integer In elements, from 0.
---@return gpuharness.report?
function Buffer:writer(offset) end

---Lets queued work finish, checks the zones and frees the memory. Using the buffer afterwards raises `use_after_free`.
---```lua
---dev:alloc("f32", 16):free()
---```
function Buffer:free() end

---@class gpuharness.allocator: gpuharness.resource
local Allocator = {}

---As `dev:alloc`.
---```lua
---local paged = dev:allocator({ guard = "pages" }):alloc("f32", 1000, "paged")
---```
---@param type gpuharness.type
---@param count integer
---@param name? string
---@return gpuharness.buffer
function Allocator:alloc(type, count, name) end

---As `dev:put`.
---```lua
---local x = dev:allocator({ redzone = 256 }):put("i32", { 1, 2 }, "x")
---```
---@param source gpuharness.array|gpuharness.buffer
---@param name? string
---@return gpuharness.buffer
---@overload fun(self, type: gpuharness.type, values: any[]|gpuharness.array, name?: string): gpuharness.buffer
function Allocator:put(source, name) end

---What it holds. Zones are not counted.
---```lua
---print(dev.default_allocator:stats().peak_bytes)
---```
---@return { live_buffers: integer, live_bytes: integer, peak_bytes: integer }
function Allocator:stats() end

---@class gpuharness.allocator_options
---@field redzone? integer The least bytes on each side. 1 MiB, or 4 KiB where exact bounds are checked.
---@field pattern? integer One byte. By default each allocation has a pattern of its own, a NaN in the float types.
---@field guard? "redzone"|"none"|"pages"|"pages_front" Pages are unmapped memory right behind or before the buffer.
---@field limit? integer The most bytes in one request.
---@field capacity? integer The most live bytes.
