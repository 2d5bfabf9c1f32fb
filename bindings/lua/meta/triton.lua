---@meta

---`gpu.triton`.
---@class gpuharness.triton
local Triton = {}

---The calls in a raw blob, or in an HLO or StableHLO dump.
---```lua
---for _, call in ipairs(gpu.triton.read "dump.mlir") do print(call.name, call.kernel_name) end
---```
---@param path string
---@return gpuharness.triton_call[]
function Triton.read(path) end

---One call, from its compressed bytes.
---```lua
---local bytes = gpu.triton.encode(gpu.triton.read("dump.mlir")[1])
---print(gpu.triton.decode(bytes).num_warps)
---```
---@param bytes string
---@return gpuharness.triton_call
function Triton.decode(bytes) end

---The compressed bytes of a call, or of a table with a call's fields.
---```lua
---local bytes = gpu.triton.encode(gpu.triton.read("dump.mlir")[1])
---```
---@param call gpuharness.triton_call|table
---@return string
function Triton.encode(call) end

---As for Python's `TensorDescriptor`, the innermost dimension is the last.
---@class gpuharness.triton_descriptor_options
---@field shape integer[]
---@field strides? integer[] In elements. By default there are no gaps.
---@field padding? "zero"|"nan"
---@field round_f32_to_tf32? boolean

---The argument for a kernel from `dev:load_triton` that takes a tensor descriptor. The kernel gives the block's shape.
---```lua
---local a = gpu.triton.descriptor(dev:alloc("f16", 64 * 256), { shape = { 64, 256 } })
---```
---@param buffer gpuharness.buffer
---@param options gpuharness.triton_descriptor_options
---@return gpuharness.triton_descriptor
function Triton.descriptor(buffer, options) end

---What `gpu.triton.descriptor` returns. It keeps its buffer alive.
---@class gpuharness.triton_descriptor: gpuharness.resource

---A Triton kernel call, as JAX stores it. An autotuned call's fields are its first candidate's.
---@class gpuharness.triton_call: gpuharness.resource
---@field name string
---@field metadata string Any bytes.
---@field kernel_name string
---@field ptx string
---@field ttir string
---@field compute_capability integer
---@field grid integer[] Three sizes.
---@field num_warps integer
---@field num_ctas integer
---@field shared integer Bytes of shared memory.
---@field global_scratch_size integer Bytes for each block.
---@field global_scratch_align integer
---@field parameters table[] Each is `{type = "array", bytes_to_zero, ptr_divisibility}`, `{type, value}`, or
---`{type = "tensor_descriptor", shape, strides, block_shape, elem_type, swizzle, oob_fill}`.
---@field configs gpuharness.triton_call[] An autotuned call's candidates; otherwise the call alone.
---@field description? string A candidate's.
