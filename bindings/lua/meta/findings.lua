---@meta

---An error, which is raised, or a finding, which is recorded while the script goes on. A field that is not known is
---nil. `tostring` gives the whole report.
---@class gpuharness.report
---@field kind string Such as `oob_write` or `invalid_argument`.
---@field message string
---@field where? string The script's line.
---@field buffer? string The buffer's or variable's name.
---@field byte_offset? integer Of the lowest element hit, from the start of the allocation. It may be negative.
---@field element? integer The same, in elements.
---@field space? "global"|"shared"|"local"|"const"|"param"|"host"
---@field kernel? string
---@field file? string The kernel's source.
---@field line? integer
---@field callers? { file: string, line: integer }[] The calls through which `line` was inlined, innermost first.
---@field block? integer[] Three coordinates.
---@field thread? integer[] Three coordinates.
---@field count? integer How many accesses or elements it stands for.
---@field stream? string The stream's name, in a report about order.
---@field config? string The autotuning candidate.
---@field other? gpuharness.report A race's second access, or the origin of an undefined value.
---@field writer? gpuharness.report In a mismatch: the last store to `element`, as `buffer:writer` gives it.
---@field origin? gpuharness.report In a mismatch: the line that made its first wrong NaN or infinity, or that loaded it.
---@field unexplained? string In a mismatch: why its writer or its origin is not known.
---@field findings? gpuharness.report[] All that `gpu.check` raised at once.
---@field case? table From `gpu.sweep`.
---@field round? integer From `gpu.sweep_faults`.

---A report's kind, or values that its fields must have.
---@alias gpuharness.wanted string|table<string, any>

---@alias gpuharness.op "alloc"|"copy"|"fill"|"launch"|"callback"|"load"|"stream"|"sync"

---@class gpuharness.rule_options
---@field op gpuharness.op `put` is an alloc and a copy; `get` is a copy.
---@field name? string A Lua pattern on the kernel's or buffer's name.
---@field nth? integer The first match on which it fires. By default 1.
---@field times? integer|"always" How many in a row. By default 1, or always with a `probability`.
---@field probability? number Follows the seed.
---@field effect? "error"|"drop"|"delay"|"flip"|"trap" By default an error.
---@field ms? number How late a delayed operation starts.
---@field byte_offset? integer Where a flip happens. By default it follows the seed.
---@field bit? integer Which bit, from 0 to 7.
---@field optional? boolean Whether it may never fire.

---What `gpu.inject` returns. Closing it ends it.
---@class gpuharness.rule: gpuharness.resource
---@field fired integer
