---@meta

---`put`, `get` and `copy` are explicit transfers. `buffer[i]`, and arguments copied for a launch, are implicit. `log`
---and `disallow` act on implicit transfers alone; the `_explicit` levels act on both.
---@alias gpuharness.level_name "allow"|"log"|"disallow"|"log_explicit"|"disallow_explicit"

---One level for all directions, or levels by direction.
---@alias gpuharness.guard_setting gpuharness.level|gpuharness.level_name|gpuharness.guard_directions

---@class gpuharness.guard_directions
---@field host_to_device? gpuharness.level|gpuharness.level_name
---@field device_to_device? gpuharness.level|gpuharness.level_name Between two devices.
---@field device_to_host? gpuharness.level|gpuharness.level_name

---One of `gpu.levels`.
---@class gpuharness.level
---@field name gpuharness.level_name
local Level = {}

---What the level does with a transfer.
---```lua
---assert(gpu.levels.disallow:action(true) == "allow")
---```
---@param explicit? boolean
---@return "allow"|"log"|"disallow"
function Level:action(explicit) end

---What `gpu.transfer_guard` returns. Closing it ends the override.
---@class gpuharness.guard_scope: gpuharness.resource
