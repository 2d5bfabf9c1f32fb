"""The Lua reference: one source for docs/lua.md and help(), true to the real API."""

import re
import shutil

from support import HERE, Case

ROOT = HERE.parents[1]
DEFINITIONS = [str(path) for path in (ROOT / "bindings/lua/meta").glob("*.lua")]

SAXPY = """
    __global__ void saxpy(int n, float a, const float *x, float *y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    }
"""
# Where the examples of a stop's methods run.
TILED = """__global__ void tiled(int n, float a, const float *x, float *y) {
    __shared__ float tile[3];
    int i = threadIdx.x;
    tile[i] = x[i];
    if (i < n) y[i] = a * tile[i];
}"""
AT_A_STOP = """local _ <close> = gpu.breakpoint({ file = "tiled.cu", line = 5, thread = 2 }, function(stop)
%send)
local x = dev:put("f32", { 1, 2, 3 })
dev:launch(dev:load("tiled.cu", { options = { "-G" } }):kernel "tiled", { grid = 1, block = 3 }, 3, 2.0, x, x)
"""


class Reference(Case):
    def test_the_page_is_current(self):
        made = self.run_program(str(ROOT / "scripts/lua-reference.lua"), *DEFINITIONS, status=0).stdout
        self.assertTrue(made == (ROOT / "docs/lua.md").read_text(encoding="utf-8"), "run scripts/lua-reference.lua")

    def test_the_definitions_have_the_real_names(self):
        names = {"real": set(), "defined": set()}
        for line in self.run_program(str(HERE / "members.lua"), *DEFINITIONS, status=0).stdout.splitlines():
            side, name = line.split("\t", 1)
            names[side].add(name)
        self.assertIn("gpuharness.buffer\tget", names["real"])
        self.assertEqual(names["real"], names["defined"])

    def test_every_function_has_an_example_that_runs(self):
        sections = re.split(r"^### ", (ROOT / "docs/lua.md").read_text(encoding="utf-8"), flags=re.M)[1:]
        examples = {text.split()[0]: re.search(r"```lua\n(.*?)```", text, re.S)[1] for text in sections}
        examples |= {name: AT_A_STOP % code for name, code in examples.items() if name.startswith("stop:")}
        self.suite("".join(f"_G['test {name}'] = function()\n{code}end\n" for name, code in examples.items()),
                   head='local gpu = require "gpuharness" local dev = gpu.device()\n')
        self.write("saxpy.cu", SAXPY)
        self.write("tiled.cu", TILED)
        self.write("solver.cu", "int main() { return cudaFree(0); }")
        shutil.copy(ROOT / "spec/data/triton/ffi.mlir", self.folder / "dump.mlir")
        shutil.copytree(ROOT / "spec/lua/kernels/triton", self.folder / "cache")
        self.assertEqual(len(self.results("--no-skips", ".", status=0)), len(sections))

    def test_help(self):
        for topic, texts in (
                ("", ["sweep_faults", "batch_pointers"]),
                ("gpu.random", ["gpu.random(type, count, [options]) -> array", '"bf16"', "    local weights"]),
                ("dev.allocator", ["dev:allocator([options])", "redzone?: integer"]),
                ("dev.default_stream", ["stream:gate()", "name: string"]),
                ("dev:alloc('u8', 1).close", [":close()"]),
                ("gpu.triton.read", ["triton.read(path)"]),
                ("'view'", ["array:view(", "buffer:view("]),
                ("print", ["no help for this function"])):
            with self.subTest(topic):
                printed = self.run_program(status=0, input=f"help({topic})").stdout
                for text in texts:
                    self.assertIn(text, printed)
