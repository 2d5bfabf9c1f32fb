---@meta

---Loaded code, with variables of its own.
---@class gpuharness.module: gpuharness.resource
local Module = {}

---A kernel, by its mangled name or a C++ expression such as `ns::scale<float, 4>`. Static kernels are found too. A
---template is instantiated on demand, and shares the module's variables.
---```lua
---local saxpy = dev:load("saxpy.cu"):kernel "saxpy"
---```
---@param name string
---@return gpuharness.kernel
function Module:kernel(name) end

---The names of its kernels.
---```lua
---print(table.concat(dev:load("saxpy.cu"):kernels(), "\n"))
---```
---@return string[]
function Module:kernels() end

---A `__device__` or `__constant__` variable, as a buffer.
---```lua
---local module = dev:compile "__device__ int total; __global__ void count() { atomicAdd(&total, 1); }"
---dev:launch(module:kernel "count", { grid = 2, block = 32 })
---assert(module:global("total", "i32")[1] == 64)
---```
---@param name string
---@param type gpuharness.type
---@return gpuharness.buffer
function Module:global(name, type) end

---@class gpuharness.compile_options
---@field defines? table<string, string|number|boolean> Macros.
---@field include? string|string[] Folders to search for headers.
---@field options? string[] Flags, spelt as for nvcc.
---@field kernels? string[] Template instances to make in one go.

---@class gpuharness.kernel: gpuharness.resource
---@field name string
---@field params { type: string, size: integer, name?: string, declared?: string }[] `declared` is the C++ type.

---@class gpuharness.shape
---@field grid integer|integer[] A number, or `{x, y, z}`.
---@field block? integer|integer[] By default the size that the kernel requires.
---@field shared? integer Bytes of dynamic shared memory. Above 48 KiB it is opted into.
---@field cooperative? boolean
---@field cluster? integer|integer[] The blocks of a cluster, which must divide the grid. By default the kernel's own.
---@field programmatic? boolean It may start before the launch ahead of it has ended, as `griddepcontrol` allows.

---Arguments are checked at the call. A number or boolean takes the parameter's type if it fits. A pointer takes a
---buffer, `gpu.null` or a scalar; a host array or another device's buffer is copied, which is an implicit transfer. A
---struct takes a `gpu.struct`, or a string of its bytes.
---@alias gpuharness.argument number|boolean|string|gpuharness.buffer|gpuharness.array|gpuharness.scalar|gpuharness.struct
---| gpuharness.named_struct|gpuharness.triton_descriptor

---What `gpu.scalar` returns.
---@class gpuharness.scalar
---@field type gpuharness.type
---@field value number

---What `gpu.struct` returns for a list of members.
---@class gpuharness.struct: gpuharness.resource
---@field bytes integer Its size.

---What `gpu.struct` returns for members by name. It has no size, since each parameter that gets it lays it out.
---@class gpuharness.named_struct: gpuharness.resource
