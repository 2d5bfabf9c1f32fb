---@meta

---A GPU, or one of the emulator's devices.
---@class gpuharness.device
---@field backend "cuda"|"emu"
---@field name string
---@field ordinal integer
---@field capability integer 80 for sm_80.
---@field default_stream gpuharness.stream Serves `launch`, `put`, `get` and indexing.
---@field default_allocator gpuharness.allocator Serves `alloc` and `put`.
local Dev = {}

---A guarded buffer, aligned to 256 bytes. Every byte is 0xFF, and undefined until it is written.
---```lua
---local out = dev:alloc("f32", 1000, "out")
---```
---@param type gpuharness.type
---@param count integer
---@param name? string For reports.
---@return gpuharness.buffer
function Dev:alloc(type, count, name) end

---A guarded copy on this device, made on the default stream. A `ptr` table may hold buffers.
---```lua
---local x = dev:put(gpu.random("f32", 1000), "x")
---local index = dev:put("i32", { 2, 0, 1 }, "index")
---```
---@param source gpuharness.array|gpuharness.buffer
---@param name? string For reports.
---@return gpuharness.buffer
---@overload fun(self, type: gpuharness.type, values: any[]|gpuharness.array, name?: string): gpuharness.buffer
function Dev:put(source, name) end

---An allocator with guards and limits of its own.
---```lua
---local small = dev:allocator { capacity = 1024 }
---gpu.expect("out_of_memory", function() small:alloc("f32", 1000) end)
---```
---@param options? gpuharness.allocator_options
---@return gpuharness.allocator
function Dev:allocator(options) end

---Loads a file of CUDA C++ or PTX; the PTX in a fatbin, object, archive, shared library or program; or on a GPU a
---cubin. A relative path is looked for beside the calling script first. Each call gives a module with fresh variables.
---Code that no GPU would build raises `compile_error`, here or from `module:kernel`.
---```lua
---local module = dev:load("saxpy.cu", { defines = { TILE = 32 } })
---```
---@param path string
---@param options? gpuharness.compile_options
---@return gpuharness.module
function Dev:load(path, options) end

---As `load`, from a text.
---```lua
---local module = dev:compile "__device__ int total; __global__ void count() { atomicAdd(&total, 1); }"
---```
---@param text string
---@param options? gpuharness.compile_options
---@return gpuharness.module
function Dev:compile(text, options) end

---A kernel from Triton's cache, with its block, shared memory and hidden arguments filled in.
---```lua
---local add = dev:load_triton "cache/add.json"
---```
---@param path string A kernel's folder, or its `.json`.
---@return gpuharness.kernel
function Dev:load_triton(path) end

---Dimensions are innermost first. The rules are those of `cuTensorMapEncodeTiled` and `cuTensorMapEncodeIm2col`.
---@class gpuharness.tensor_map_options
---@field shape integer[] One to five sizes, in elements.
---@field strides? integer[] In bytes, from the second dimension on. By default there are no gaps.
---@field box? integer[] The elements that one copy moves. Without it the map is for im2col.
---@field element_strides? integer[] A copy takes every nth element.
---@field type? string By default the buffer's. Also `f32_ftz`, `tf32`, `tf32_ftz`, `b4`, `b4_padded` and `b6_padded`.
---@field swizzle? integer|string 0, 32, 64 or 128; or `128B_atom_32B`, `128B_atom_32B_flip_8B` or `128B_atom_64B`.
---@field interleave? integer|string 0, 16 or 32.
---@field fill? "zero"|"nan" What a copy reads outside the tensor.
---@field l2_promotion? integer|string 0, 64, 128 or 256.
---@field channels? integer For im2col: the channels of a pixel.
---@field pixels? integer For im2col: the pixels of a column.
---@field lower? integer[] For im2col: the lower corner, from the width on.
---@field upper? integer[] For im2col: the upper corner.
---@field in_memory? boolean Gives a buffer that holds the map, for a kernel that takes a pointer to one.

---A `CUtensorMap` of the tensor that starts at `buffer`, as an argument or a struct's member. It keeps the buffer alive.
---It needs sm_90 or later.
---```lua
---if dev.capability >= 90 then
---  local map = dev:tensor_map(dev:alloc("f16", 64 * 256), { shape = { 256, 64 }, box = { 64, 8 }, swizzle = 128 })
---end
---```
---@param buffer gpuharness.buffer
---@param options gpuharness.tensor_map_options
---@return gpuharness.struct|gpuharness.buffer
function Dev:tensor_map(buffer, options) end

---A new stream. It has no order against any other, the default one included.
---```lua
---local upload = dev:stream "upload"
---```
---@param name? string For reports.
---@return gpuharness.stream
function Dev:stream(name) end

---`stream:launch` on the default stream.
---```lua
---local x, y = dev:put(gpu.random("f32", 1000)), dev:put(gpu.random("f32", 1000))
---dev:launch(dev:load("saxpy.cu"):kernel "saxpy", { grid = 4, block = 256 }, 1000, 2.0, x, y)
---```
---@param kernel gpuharness.kernel
---@param shape gpuharness.shape
---@param ... gpuharness.argument
---@return gpuharness.stream
function Dev:launch(kernel, shape, ...) end

---Waits for all of this device's streams.
---```lua
---dev:sync()
---```
function Dev:sync() end

---Whether this device, with the checks in force, can report such a finding.
---```lua
---print(dev:detects "data_race", dev:detects { kind = "oob_write", space = "shared" })
---```
---@param wanted gpuharness.wanted
---@return boolean
function Dev:detects(wanted) end
