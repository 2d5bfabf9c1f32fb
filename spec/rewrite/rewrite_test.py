"""Rewritten PTX against the emulator's own bounds check, and against ptxas. $GPUHARNESS is the stand-in's program.

The stand-in and the emulator run rewritten code with no check of their own, so each finding comes from that code.
"""

import os
import subprocess
from pathlib import Path

from support import Case

HERE = Path(__file__).resolve().parent
GPU = ("--device", "cuda", "--checks", "bounds")

CLOCKED = """
    local gpu = require "gpuharness"
    local dev = gpu.device()
    local out = dev:alloc("i64", 8)
    dev:launch(dev:compile([[__global__ void k(long long *out) { long long start = clock64();
      for (int i = 0; i < 4; i++) __syncthreads();
      if (threadIdx.x % 32 == 0) out[threadIdx.x / 32] = clock64() - start; }]]):kernel "k", { grid = 1, block = 256 }, out)
    print(table.unpack(out:get()))
"""

PROGRAM = """
    #include <cstdio>
    __global__ void grow(int **list) { *list = (int *)malloc(64); }
    __global__ void use(int **list, int *y, int n) {
        if (*list) (*list)[3] = 1;
        y[n] = 1;
    }
    int main() {
        int **list, *y;
        cudaMalloc(&list, 8), cudaMalloc(&y, 40), cudaMemset(list, 0, 8);
        use<<<1, 1>>>(list, y, 1 << 24);
        printf("%d\\n", cudaDeviceSynchronize());
    }
"""


class Rewriting(Case):
    def output(self, *words, **environment):
        before = dict(self.environment)
        self.environment.update(environment)
        done = self.run_program("--seed", "1", *words, status=0)
        self.environment = before
        self.assertNotIn("warning", done.stderr)
        return done.stdout

    def assert_as_the_oracle(self, script, *arguments, arch="sm_80", on_stand_in=False):
        words, emulator = (str(HERE / script), *arguments), ("--device", "emu", "--arch", arch)
        expected = self.output(*emulator, "--checks", "bounds", *words)
        for text in ("oob_read", "oob_write", "finding shared", "finding global"):
            self.assertIn(text, expected)
        if on_stand_in:
            actual = self.output(*GPU, "--jitter", *words)
        else:
            actual = self.output(*emulator, "--checks", "none", *words, GPUHARNESS_REWRITE="1")
        self.assertEqual(actual.split("\n"), expected.split("\n"))

    def test_every_form_with_jitter_for_sm_90(self):
        self.assert_as_the_oracle("forms.lua", arch="sm_90", on_stand_in=True)

    def test_every_form_in_a_debug_build(self):
        self.assert_as_the_oracle("forms.lua", "-G")

    def test_random_kernels(self):
        self.assert_as_the_oracle("random.lua", "12")

    def test_random_kernels_in_a_debug_build(self):
        self.assert_as_the_oracle("random.lua", "3", "-G", arch="sm_90", on_stand_in=True)

    def test_where_the_emulator_is_no_guide(self):
        self.environment["STANDIN_SEED"] = "1"
        self.results(*GPU, "--no-skips", str(HERE / "bounds_spec.lua"), status=0)
        self.assertNotIn("warning", self.console + self.errors)

    def test_the_selftest_and_that_the_stand_in_alone_sees_less(self):
        self.assertIn("write past a slice", self.missing("none"))
        self.assertEqual(self.missing("bounds"), ["write past a local array"])

    def missing(self, checks):
        lines = self.run_program("selftest", "--device", "cuda", "--checks", checks, status=0).stdout.split("\n")
        return [line[:44].strip() for line in lines if " oob_" in line and line.endswith("not detectable")]

    def test_ptxas_takes_tritons_kernels_for_sm_80(self):
        for name in ("matmul_bf16", "sum_rows_under_lock", "transpose"):
            source, rewritten = HERE / f"../lua/kernels/triton/{name}.ptx", self.folder / "rewritten.ptx"
            done = subprocess.run([os.environ["REWRITE_PTX"], source, "jitter"], capture_output=True, check=True)
            self.assertEqual(done.stderr.split()[1:], [b"0", b"0"], "all is checked, and tied")
            self.assertEqual(done.stdout.count(b"\n"), source.read_bytes().count(b"\n"))
            rewritten.write_bytes(done.stdout)
            subprocess.run([os.environ["PTXAS"], "-arch=sm_80", rewritten, "-o", self.folder / "cubin"], check=True)

    def test_jitter_follows_the_seed(self):
        script = self.write("clocked.lua", CLOCKED)
        plain, first, again = (self.output("--device", "cuda", *flags, script) for flags in ((), ["--jitter"], ["--jitter"]))
        other = self.output("--device", "cuda", "--jitter", "--seed", "2", script)
        self.assertEqual(first, again)
        self.assertEqual(len({plain, first, other}), 3)

    def test_a_program_goes_on_and_its_finding_has_a_line(self):
        done = self.run_program("run", *GPU, self.write("far.cu", PROGRAM), status=1)
        self.assertIn("0", done.stdout.split("\n"))
        self.assertRegex(done.stdout + done.stderr, r"(?s)oob_write: 4 bytes at element 16777216.*far.cu:5")

    def test_what_is_not_checked_is_counted_and_keeps_its_zones(self):
        self.write("barrier.cu", """
            __global__ void k(int at, int *y) { __shared__ long long barriers[2]; y[at] = 1;
              asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"((int)__cvta_generic_to_shared(barriers + at))); }
        """)
        self.write("named.cu", '__global__ void k(int at, int *y) { y[at] = 1; } __device__ int __gh_taken;')
        suite = self.suite("""
            local gpu = require "gpuharness"
            local dev = gpu.device()
            local function launch(file, at) dev:launch(dev:load(file):kernel "k", { grid = 1, block = 1 }, at, dev:alloc("i32", 2)) end
            function test_partly() gpu.expect({ kind = "oob_write", space = "shared" }, function() launch("barrier.cu", 1) end) end
            function test_not_at_all() gpu.expect("oob_write", function() launch("named.cu", 2) end) end
        """)
        self.assert_verdicts(self.results(*GPU, suite, status=0), {"test_partly": "skipped", "test_not_at_all": "passed"})
        self.assertRegex(self.console + self.errors, "kernel k has 1 access whose bounds a GPU cannot check")
        self.assertRegex(self.console + self.errors, "kernel k has only redzones: .*named.cu was not rewritten")
