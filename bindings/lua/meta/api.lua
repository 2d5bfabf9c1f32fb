---@meta gpuharness

---What `require "gpuharness"` returns. The examples call it `gpu`, and call `gpu.device()` `dev`.
---
---`a[i]` counts from 1, as in Lua. Offsets, `element`, coordinates and ordinals count from 0, as in CUDA. A float with
---an integral value serves as an integer. An unknown key in a table of options is an error.
---@class gpuharness
---@field null gpuharness.scalar The null pointer, as a kernel's argument.
---@field levels table<gpuharness.level_name, gpuharness.level> The transfer guard's levels.
---@field triton gpuharness.triton Reads and writes JAX's Triton calls.
local gpu = {}

---The device that `--device` chose, or another of the same backend. The emulator has two.
---```lua
---print(gpu.device().name)
---```
---@param ordinal? integer
---@return gpuharness.device
function gpu.device(ordinal) end

---All the devices of the chosen backend.
---```lua
---for _, device in ipairs(gpu.devices()) do print(device.ordinal, device.name) end
---```
---@return gpuharness.device[]
function gpu.devices() end

---Typed host memory, from a list of numbers, a string of bytes, or a count. Another array's values are converted, as
---from NumPy's `f32` to `bf16`, and its shape is kept.
---```lua
---local squares = gpu.array("i32", 4, function(i) return i * i end)
---gpu.assert_equal(squares, gpu.array("i32", { 1, 4, 9, 16 }))
---```
---@param type gpuharness.type
---@param contents table|gpuharness.array|string|integer
---@param value? number|fun(i: integer): number After a count: every element's value, or what gives `a[i]`. By default 0.
---@return gpuharness.array
function gpu.array(type, contents, value) end

---An array of random numbers: floats in [-1, 1), 8-bit integers over their whole range, other integers in [0, 100].
---Each call gives new ones. They follow `--seed`, the file and the test, and are the same on every device.
---```lua
---local weights = gpu.random("f32", 1000, { min = 0, max = 0.1 })
---```
---@param type gpuharness.type
---@param count integer
---@param options? { min?: number, max?: number, seed?: integer }
---@return gpuharness.array
function gpu.random(type, count, options) end

---Reads a NumPy file. The array is flat, in C order, and has the file's `shape`.
---```lua
---gpu.save_npy("x.npy", gpu.random("f32", 6), { shape = { 2, 3 } })
---assert(gpu.load_npy("x.npy").shape[2] == 3)
---```
---@param path string
---@return gpuharness.array
function gpu.load_npy(path) end

---Writes a NumPy file, whole or not at all.
---```lua
---gpu.save_npy("result.npy", dev:put("f32", { 1, 2 }):get())
---```
---@param path string
---@param array gpuharness.array
---@param options? { shape?: integer[] } By default the array's own shape, or else one dimension.
function gpu.save_npy(path, array, options) end

---Loads a shared library that is linked with the shared CUDA Runtime. See [Calling a library](libraries.md).
---```lua
---gpu.expect("not_found", function() gpu.library "libabsent.so" end)
---```
---@param path string
---@return gpuharness.library
function gpu.library(path) end

---Calls `fn` under the settings of a [captured](capture.md) launch, with the functions that read its files.
---```lua
---gpu.replay({ version = 1, seed = 7 }, function(saved) assert(saved.restore) end)
---```
---@param setting gpuharness.replay_setting
---@param fn fun(saved: gpuharness.saved)
function gpu.replay(setting, fn) end

---A kernel's argument of a stated type, for a parameter of which only the size is known, or a member of a struct.
---```lua
---local half = gpu.scalar("f16", 0.5)
---```
---@param type gpuharness.type
---@param value number|boolean
---@return gpuharness.scalar
function gpu.scalar(type, value) end

---A kernel's argument of struct type. The buffers in it stay alive with it.
---
---Members by name are laid out and converted by the parameter's C++ type, at the launch. A nested struct is a table, and
---an array is a list. A member that is missing or unknown is `invalid_argument`.
---```lua
---local module = dev:compile "struct P { float *y; char tag; float scale; }; __global__ void k(P p) { *p.y = p.scale; }"
---dev:launch(module:kernel "k", { grid = 1, block = 1 }, gpu.struct { y = dev:alloc("f32", 1), tag = 0, scale = 2 })
---```
---A list of members, each with its type, is laid out as in C, and needs no source.
---```lua
---local slice = gpu.struct { dev:alloc("i32", 8), gpu.scalar("i32", 8) }
---assert(slice.bytes == 16)
---```
---@param members table<string, gpuharness.argument|table>|(gpuharness.scalar|gpuharness.buffer|gpuharness.struct|boolean)[]
---@return gpuharness.struct
function gpu.struct(members) end

---A host callback whose outcome can be read, to give to `stream:callback`.
---```lua
---local callback = gpu.callback(function() print "reached" end)
---dev:stream():callback(callback):sync()
---assert(callback.state == "done" and callback.runs == 1)
---```
---@param fn function
---@param options? { on_error?: "log" }
---@return gpuharness.callback
function gpu.callback(fn, options) end

---Sets the transfer guard's global value, until the test ends.
---```lua
---gpu.set_transfer_guard { device_to_host = "disallow" }
---```
---@param setting gpuharness.guard_setting
function gpu.set_transfer_guard(setting) end

---Overrides the transfer guard during `fn`, or until the result is closed. The innermost override wins. It belongs to
---its coroutine, and a coroutine without one follows the main one.
---```lua
---local x = dev:put("i32", { 1 })
---local guard <close> = gpu.transfer_guard "disallow"
---gpu.expect("transfer_disallowed", function() return x[1] end)
---```
---@param setting gpuharness.guard_setting
---@param fn? function
---@return gpuharness.guard_scope
function gpu.transfer_guard(setting, fn) end

---Returns the logged transfers, oldest first, and forgets them.
---```lua
---gpu.transfer_guard("log_explicit", function() dev:put("i32", { 1, 2 }) end)
---assert(gpu.transfer_log()[1].bytes == 8)
---```
---@return { direction: string, explicit: boolean, bytes: integer, where: string }[]
function gpu.transfer_log() end

---Makes some of the scenario's operations go wrong, from now on. A rule that never fires fails the test.
---```lua
---local rule <close> = gpu.inject { op = "alloc", nth = 2 }
---dev:alloc("u8", 1)
---gpu.expect("out_of_memory", function() dev:alloc("u8", 1) end)
---```
---@param options gpuharness.rule_options
---@return gpuharness.rule
function gpu.inject(options) end

---Calls `fn` with its first such operation failing, then its second, until none is left; each fails once, and then
---lastingly. `fn` may recover or let the injected error out. Any other error, finding or leak is raised with its
---`round`. Returns the number of fault points. A round that skips is treated as a case of `gpu.sweep` is.
---```lua
---local points = gpu.sweep_faults("alloc", function()
---  local a <close> = dev:alloc("f32", 16)
---  local b <close> = dev:alloc("f32", 16)
---end)
---assert(points == 2)
---```
---@param op gpuharness.op
---@param fn function
---@return integer
function gpu.sweep_faults(op, fn) end

---Calls `fn`, and raises `leak` if a buffer allocated in it was not freed or closed. Being collected does not count.
---```lua
---gpu.no_leaks(function() dev:alloc("f32", 16):free() end)
---```
---@param fn function
---@return any
function gpu.no_leaks(fn) end

---Stops each matching thread before it runs that line, and calls `fn`; an error in that fails the launch. Without `fn`
---it opens the REPL. On a GPU it skips the test. See [the debugger](explaining.md#the-debugger).
---```lua
---local saxpy, x = dev:load("saxpy.cu", { options = { "-G" } }):kernel "saxpy", dev:put("f32", { 1, 2, 3 })
---local _ <close> = gpu.breakpoint({ kernel = saxpy, thread = 2 }, function(stop) print(stop:get "a") end)
---dev:launch(saxpy, { grid = 1, block = 3 }, 3, 2.0, x, x)
---```
---@param place gpuharness.place|string A table, or `"scan.cu:12"`.
---@param fn? fun(stop: gpuharness.stop)
---@return gpuharness.point
function gpu.breakpoint(place, fn) end

---The same, just after each store of a kernel to the element at `offset`, from 0. One that has no `fn` and is left
---open only warns if it is never hit.
---```lua
---local y = dev:put("f32", { 1, 2, 3 })
---local _ <close> = gpu.watch(y, 2, function(stop) print(stop.line, stop.old, stop.new) end)
---dev:launch(dev:load("saxpy.cu"):kernel "saxpy", { grid = 1, block = 3 }, 3, 2.0, y, y)
---```
---@param buffer gpuharness.buffer
---@param offset integer
---@param fn? fun(stop: gpuharness.stop)
---@param options? gpuharness.point_options
---@return gpuharness.point
function gpu.watch(buffer, offset, fn, options) end

---@class gpuharness.command
---@field [integer] string|number The program or a `.cu` file with a `main`, then its arguments.
---@field env? table<string, string|number|boolean> Changes to its environment. `false` removes a variable.
---@field cwd? string The folder that it runs in.
---@field stdin? string Its standard input. By default that is empty.
---@field defines? table<string, string|number|boolean> Macros for a `.cu` file.
---@field options? string|string[] nvcc's flags for a `.cu` file.
---@field status? integer|"any" The exit status that it should have. By default 0.

---What a program has done.
---@class gpuharness.run
---@field status integer
---@field stdout string
---@field stderr string

---Runs a CUDA program under the rules, allowances and guards that are open. Its findings are the test's, and its fault
---is raised. So is `program_failed`, for a signal or another status than `status`.
---```lua
---local run = gpu.run { "solver.cu", "--small", status = "any" }
---print(run.status, run.stdout)
---```
---@param command gpuharness.command
---@return gpuharness.run
function gpu.run(command) end

---Calls `fn` for each case, checks after each, and raises the first failure with its `case`. Returns the number of
---cases. A case that skips is named in a warning, and the sweep goes on; if all skip, so does the test.
---```lua
---gpu.sweep({ n = gpu.edge_sizes(8), type = { "f16", "f32" } }, function(case)
---  dev.default_stream:fill(dev:alloc(case.type, case.n), 1)
---end)
---```
---@param cases table A list of cases, or lists by name for every combination, with the names in alphabetical order.
---@param fn fun(case: table)
---@return integer
function gpu.sweep(cases, fn) end

---The sizes at and beside the powers of two and `max`, ascending.
---```lua
---print(table.concat(gpu.edge_sizes(100, { multiple = 4 }), " "))
---```
---@param max integer
---@param options? { multiple?: integer }
---@return integer[]
function gpu.edge_sizes(max, options) end

---Waits, checks every zone, and raises the findings so far, if there are any. The end of a test does the same.
---```lua
---dev.default_stream:fill(dev:alloc("i32", 4), 7)
---gpu.check()
---```
function gpu.check() end

---Waits, checks every zone, and hands over the findings so far. They no longer fail the test.
---```lua
---dev.default_stream:poke(dev:alloc("u8", 4, "x"), 4, "!")
---assert(gpu.take_findings()[1].buffer == "x")
---```
---@return gpuharness.report[]
function gpu.take_findings() end

---Calls `fn`, waits, checks, and returns the error or finding that matches, or raises `not_found`. It consumes the
---matches and, unless in strict mode, the other findings of the same operations; anything else still fails the test. If
---the device cannot detect what is wanted, it skips the test instead.
---```lua
---local x = dev:alloc("i32", 4, "x")
---gpu.expect({ kind = "oob_write", element = 4 }, function() dev.default_stream:poke(x, 16, "oops") end)
---```
---@param wanted gpuharness.wanted
---@param fn function
---@return gpuharness.report
function gpu.expect(wanted, fn) end

---Accepts known findings during `fn`, or until the result is closed. It never skips, and the report counts them. One
---that stands for several elements, blocks, threads or streams is not accepted if `wanted` names one of those.
---```lua
---local known <close> = gpu.allow { kind = "oob_write", buffer = "padded" }
---dev.default_stream:poke(dev:alloc("u8", 4, "padded"), 4, "!")
---```
---@param wanted gpuharness.wanted
---@param fn? function
---@return gpuharness.resource
function gpu.allow(wanted, fn) end

---Strict mode, during `fn` or until the result is closed, as `--strict` sets it for a whole run. A doubt about the work
---queued meanwhile is a finding or an error instead of a warning, and `gpu.expect` consumes only its matches.
---```lua
---local strict <close> = gpu.strict()
---gpu.assert_close({ 1, 2 }, { 1, 2 })
---```
---@param fn? function
---@return gpuharness.resource
function gpu.strict(fn) end

---Skips the test unless the device, with the checks in force, detects all of these findings, and can run all of
---these architectures and kernels.
---```lua
---gpu.requires("data_race", "uninitialized")
---gpu.requires { arch = "sm_80" }
---```
---@param ... gpuharness.wanted|gpuharness.kernel|{ arch: string }
function gpu.requires(...) end

---Waits for the device, and raises `mismatch` unless `|actual - expected| <= atol + rtol * |expected|` everywhere.
---A table is rounded to `actual`'s float type first. It is a doubt if the default `atol` hides a wrong first digit, or
---if two arrays differ in `shape`.
---```lua
---gpu.assert_close(dev:put("f16", { 0.1, 0.2 }), { 0.1, 0.2 })
---```
---@param actual gpuharness.buffer|gpuharness.array|number[]|number
---@param expected gpuharness.buffer|gpuharness.array|number[]|number
---@param options? gpuharness.tolerance
function gpu.assert_close(actual, expected, options) end

---Waits for the device, and raises `mismatch` unless all elements are equal. Different shapes are a doubt.
---```lua
---gpu.assert_equal(dev:put("i32", { 1, 2 }), { 1, 2 })
---```
---@param actual gpuharness.buffer|gpuharness.array|number[]|number
---@param expected gpuharness.buffer|gpuharness.array|number[]|number
---@param options? { equal_nan?: boolean, shape?: integer[] }
function gpu.assert_equal(actual, expected, options) end

---Sets how much overwritten or freed data the emulator may keep, to explain a mismatch. In a test it holds for that test,
---and at the top level for the file.
---```lua
---gpu.history(256 << 20)
---```
---@param bytes? integer With 0 no history is kept. By default 512 KiB, and an eighth of the device memory in use.
function gpu.history(bytes) end

---The elements as text, in rows and columns: up to 24 rows, and the columns that fit a line. It reads them as `print`
---does, with no check. Without a shape, a row has eight and is labelled by its offset.
---```lua
---local text = gpu.show(dev:put("i32", { 1, 2, 3, 4, 5, 6 }), { shape = { 2, 3 }, from = { 0, 1 } })
---```
---@param view gpuharness.buffer|gpuharness.array
---@param options? gpuharness.show_options
---@return string
function gpu.show(view, options) end

---@class gpuharness.show_options
---@field shape? integer[] By default the array's own. The last two sizes are the rows and columns.
---@field from? integer[] The coordinates of the first element to show, from 0.

---@class gpuharness.tolerance
---@field rtol? number By `actual`'s type: f64 1e-12, f32 1e-5, f16 2e-3, bf16 1.6e-2.
---@field atol? number By default `rtol` times the root mean square of `expected`'s finite values, less any mask.
---@field equal_nan? boolean Whether a NaN matches a NaN.
---@field shape? integer[] For reporting coordinates, and a map of the errors.

---An object that holds something. It works with `<close>`.
---@class gpuharness.resource
local Resource = {}

---Lets go of it now rather than at collection. Closing twice does nothing. A buffer is freed, and a gate opens.
---```lua
---dev:alloc("f32", 16):close()
---```
function Resource:close() end

return gpu
