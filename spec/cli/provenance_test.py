"""What the program shows of a mismatch's writer and origin, and of buffers in the REPL."""

import json

from support import Case, Terminal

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

    def test_a_terminal_gets_a_buffer_in_rows(self):
        terminal = Terminal(self)
        terminal.expect("> ")
        self.assertIn("\n0:  7  7  7  7  7  7  7  7\n8:  7  7\n", terminal.enter('dev:put(gpu.array("i32", 10, 7))'))

    def test_a_pipe_gets_rows_only_for_a_shape(self):
        text = 'a = gpu.array("i32", 10, 7)\ndev:put(a)\n'
        text += 'gpu.save_npy("a.npy", a, { shape = { 2, 5 } })\ngpu.load_npy "a.npy"\n'
        self.assertRegex(self.run_program(input=text, status=0).stdout, r"^buffer.*\narray.*\n.*\n(\d:(  7){5}\n){2}$")
