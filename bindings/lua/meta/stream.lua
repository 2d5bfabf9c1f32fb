---@meta

---An ordered queue of work. Methods that queue work return the stream, unless they make something.
---@class gpuharness.stream: gpuharness.resource
---@field name string
---@field device gpuharness.device
local Stream = {}

---Queues a kernel.
---```lua
---local x, y = dev:put("f32", { 1, 2 }), dev:put("f32", { 0, 0 })
---dev:stream():launch(dev:load("saxpy.cu"):kernel "saxpy", { grid = 1, block = 2 }, 2, 3.0, x, y):sync()
---gpu.assert_equal(y, { 3, 6 })
---```
---@param kernel gpuharness.kernel
---@param shape gpuharness.shape
---@param ... gpuharness.argument
---@return gpuharness.stream
function Stream:launch(kernel, shape, ...) end

---Queues a copy between buffers and arrays of equal size in bytes.
---```lua
---local host = gpu.array("i32", 2)
---dev:stream():copy(host, dev:put("i32", { 1, 2 })):sync()
---```
---@param to gpuharness.buffer|gpuharness.array
---@param from gpuharness.buffer|gpuharness.array
---@return gpuharness.stream
function Stream:copy(to, from) end

---Queues setting every element.
---```lua
---dev.default_stream:fill(dev:alloc("f32", 100), 0.5)
---```
---@param buffer gpuharness.buffer
---@param value number|gpuharness.buffer
---@return gpuharness.stream
function Stream:fill(buffer, value) end

---Queues a kernel that writes the pointers `base`, `base + stride_bytes`, and so on. One beyond `base` is legal until
---it is used.
---```lua
---local matrices = dev:alloc("f32", 8 * 16)
---local pointers = dev.default_stream:batch_pointers(matrices, 16 * 4, 8)
---assert(pointers[2] == matrices.address + 64)
---```
---@param base gpuharness.buffer
---@param stride_bytes integer
---@param n integer
---@param out? gpuharness.buffer Of type `ptr`. By default a new one.
---@return gpuharness.buffer
function Stream:batch_pointers(base, stride_bytes, n, out) end

---Queues a kernel that writes bytes at any offset from a buffer: a deliberate overrun.
---```lua
---local x = dev:alloc("u8", 16)
---gpu.expect("oob_write", function() dev.default_stream:poke(x, -1, "!") end)
---```
---@param buffer gpuharness.buffer
---@param byte_offset integer
---@param bytes string
---@return gpuharness.stream
function Stream:poke(buffer, byte_offset, bytes) end

---Frees in stream order, as a pool does. A use that is not ordered before it is `use_after_free`.
---```lua
---local scratch = dev:alloc("f32", 16)
---dev:stream():fill(scratch, 0):free(scratch)
---```
---@param buffer gpuharness.buffer
---@return gpuharness.stream
function Stream:free(buffer) end

---Marks the work queued so far.
---```lua
---local filled = dev:stream():fill(dev:alloc("f32", 16), 0):record()
---```
---@return gpuharness.event
function Stream:record() end

---Makes later work wait for an event, or for all that another stream has queued so far.
---```lua
---local producer, consumer, x = dev:stream(), dev:stream(), dev:alloc("i32", 4)
---consumer:wait(producer:fill(x, 1):record()):copy(gpu.array("i32", 4), x)
---```
---@param other gpuharness.event|gpuharness.stream
---@return gpuharness.stream
function Stream:wait(other) end

---Holds later work until the gate is opened. Waiting for held work, or ending the test with some, is `deadlock`.
---```lua
---local stream = dev:stream()
---local gate = stream:gate()
---assert(not stream:record():done())
---gate:open()
---```
---@return gpuharness.gate
function Stream:gate() end

---Queues a host function. It runs on the Lua thread, while the script waits for something, and may not wait itself. It
---fails by raising or by returning `false` or `nil, message`. What is queued behind it is then cancelled, and waiting on
---the stream raises `callback_failed`.
---```lua
---local host, stream = gpu.array("i32", 1), dev:stream()
---stream:copy(host, dev:put("i32", { 7 })):callback(function() assert(host[1] == 7) end):sync()
---```
---@param callback function|gpuharness.callback
---@param options? { on_error?: "log" } With `log`, a failure gives only a warning.
---@return gpuharness.stream
function Stream:callback(callback, options) end

---Launches a JAX Triton call as jaxlib would, under every guard. An autotuned call runs each candidate from the same
---contents, and raises `mismatch` if they disagree.
---```lua
---local x, y, out = dev:put(gpu.random("f32", 300)), dev:put(gpu.random("f32", 300)), dev:alloc("f32", 300)
---dev.default_stream:replay(gpu.triton.read("dump.mlir")[1], x, y, out)
---```
---@param call gpuharness.triton_call
---@param ... gpuharness.buffer|gpuharness.tolerance A buffer for each array parameter, and then perhaps a tolerance.
---@return gpuharness.stream
function Stream:replay(call, ...) end

---Waits for its work, and raises its failure if it has one.
---```lua
---dev:stream():fill(dev:alloc("f32", 16), 0):sync()
---```
---@return gpuharness.stream
function Stream:sync() end

---`true`, or `nil` and the failure that put it in the error state.
---```lua
---assert(dev:stream():status())
---```
---@return true?
---@return gpuharness.report?
function Stream:status() end

---Leaves the error state. Streams are reset between tests too.
---```lua
---local stream = dev:stream():callback(function() return false end)
---gpu.expect("callback_failed", function() stream:sync() end)
---stream:reset()
---```
---@return gpuharness.stream
function Stream:reset() end

---A point in a stream.
---@class gpuharness.event: gpuharness.resource
local Event = {}

---Waits for it.
---```lua
---dev:stream():record():sync()
---```
---@return gpuharness.event
function Event:sync() end

---Whether it has been reached. A true answer orders the host after it, as `sync` does.
---```lua
---local event = dev:stream():record()
---repeat until event:done()
---```
---@return boolean
function Event:done() end

---The milliseconds from an earlier event to this one.
---```lua
---local stream = dev:stream()
---local start = stream:record()
---print(stream:fill(dev:alloc("f32", 1000), 0):record():sync():since(start))
---```
---@param earlier gpuharness.event
---@return number
function Event:since(earlier) end

---@class gpuharness.gate: gpuharness.resource
local Gate = {}

---Lets the work behind it go.
---```lua
---dev:stream():gate():open()
---```
function Gate:open() end

---What `gpu.callback` returns.
---@class gpuharness.callback: gpuharness.resource
---@field state "pending"|"done"|"failed"|"cancelled"
---@field runs integer
---@field error any
