---@meta

---A shared library of the user's. Its CUDA calls share the scenario's devices, rules and gates.
---@class gpuharness.library
local Library = {}

---One of its functions, as a Lua function. A C++ one is found by its qualified name and its parameters.
---```lua
---local function scale(library, x)
---  return library:func "int scale(float *x, int n, float factor, cudaStream_t stream)"(x, #x, 2, nil)
---end
---```
---@param prototype string As in the header.
---@return function
function Library:func(prototype) end

---What a capture has saved of a buffer or a struct. Each string is the name of a NumPy file.
---@class gpuharness.saved_contents
---@field data string The bytes.
---@field pointers? string|any[][] Rows of a byte offset, the buffer pointed to, and a byte offset in that.
---@field targets? gpuharness.buffer[] The buffers that a file of `pointers` numbers, from 1.
---@field undefined? string|integer[][] Rows of a byte offset and a size.

---@class gpuharness.saved
---@field restore fun(buffer: gpuharness.buffer, contents: gpuharness.saved_contents) Fills a buffer.
---@field bytes fun(contents: gpuharness.saved_contents): string A struct argument.
---@field stale fun(buffer: gpuharness.buffer, offset: integer): gpuharness.argument A pointer that is about to dangle.

---@class gpuharness.replay_setting
---@field version integer Of the capture's format.
---@field arch? string What the emulator is meanwhile, such as `"sm_90"`.
---@field seed? integer The order of blocks and warps in each launch.
---@field strict? boolean
