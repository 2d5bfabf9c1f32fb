"""What the program shows of a mismatch's writer and origin, and of buffers in the REPL."""

import json

from support import Case

SCRIPT = """
local gpu = require "gpuharness"
local dev = gpu.device()
local kernel = dev:compile([[
__global__ void k(float *y, float x) {
    printf("from the kernel\\n");
    float root = sqrtf(x);
    *y = root;
}]]):kernel "k"
local y = dev:alloc("f32", 1)
dev:launch(kernel, { grid = 1, block = 1 }, y, -1)
gpu.assert_equal(y, { 1 })
"""


class Provenance(Case):
    def test_the_report_has_both_and_the_kernel_prints_once(self):
        self.write("nan.lua", SCRIPT)
        result = self.run_program("--device", "emu", "--json", "out.json", "nan.lua", status=1)
        self.assertEqual((result.stdout + result.stderr).count("from the kernel"), 1)
        (failure,) = json.loads((self.folder / "out.json").read_text())["tests"][0]["failures"]
        self.assertEqual((failure["writer"]["line"], failure["origin"]["line"]), (4, 3))

    def test_the_repl_prints_a_buffer_in_rows(self):
        result = self.run_program("--device", "emu", input='dev:put(gpu.array("i32", 10, 7))\n', status=0)
        self.assertIn("\n0:  7  7  7  7  7  7  7  7\n8:  7  7\n", result.stdout)
