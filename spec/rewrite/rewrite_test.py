"""Rewritten PTX against the emulator's own bounds check, and against ptxas. $GPUHARNESS is the stand-in's program.

The stand-in and the emulator run rewritten code with no check of their own, so each finding comes from that code.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import Case

HERE = Path(__file__).resolve().parent
GPU = ("--device", "cuda", "--checks", "bounds")

CLOCKED = """
    local gpu = require "gpuharness"
    local dev = gpu.device()
    local out = dev:alloc("i64", 8)
    local module = dev:compile [[__global__ void k(long long *out) { long long start = clock64();
      for (int i = 0; i < 4; i++) __syncthreads();
      if (threadIdx.x % 32 == 0) out[threadIdx.x / 32] = clock64() - start; }]]
    dev:launch(module:kernel "k", { grid = 1, block = 256 }, out)
    print(table.unpack(out:get()))
"""

PROGRAM = """
    #include <cstdio>
    __global__ void grow(int **list) { *list = (int *)malloc(64); }
    __global__ void use(int **list, int *y, int n) {
        (*list)[3] = 1;
        y[n] = 1;
    }
    int main() {
        int **list, *y;
        cudaMalloc(&list, 8), cudaMalloc(&y, 40), cudaMemset(list, 0, 8);
        grow<<<1, 1>>>(list);
        use<<<1, 1>>>(list, y, 1 << 24);
        printf("%d\\n", cudaDeviceSynchronize());
    }
"""

HEAP = """
    local gpu = require "gpuharness"
    local dev = gpu.device()
    local module = dev:compile [[
      __global__ void make(int **row) { *row = new int[8]; }
      __global__ void put(int **row, int at) { (*row)[at] = 7; }
      __global__ void get(int *row, int *out) { *out = row[3]; delete[] row; }]]
    local function launch(name, ...) dev:launch(module:kernel(name), { grid = 1, block = 1 }, ...) end
    local function with_row(body)
      local row, out = dev:alloc("u64", 1), dev:alloc("i32", 1)
      dev:alloc("u8", 1 << 20):free()
      launch("make", row)
      launch("put", row, 3)
      body(row)
      launch("get", gpu.scalar("ptr", row[1]), out)
      gpu.assert_equal(out, { 7 })
    end
    function test_right() with_row(function() end) end
    function test_unseen() with_row(function(row) gpu.expect("oob_read", function() launch("put", row, 4) end) end) end
"""

TRADE = """
    .version 8.0
    .target sm_90a
    .address_size 64
    .entry k(.param .u64 y) %s {
        .reg .b64 address;
        ld.param.u64 address, [y];
        setmaxnreg.dec.sync.aligned.u32 120;
        st.global.u32 [address], 1;
        ret;
    }
"""

WAIT = """
    extern "C" __global__ void k(volatile float *y, volatile int *flag) {
        float v[48];
        _Pragma("unroll") for (int i = 0; i < 48; i++) { v[i] = y[i]; if (i %% 12 == 0) __syncthreads(); }
        %s
        _Pragma("unroll") for (int i = 0; i < 48; i++) { y[48 + i] = v[47 - i]; if (i %% 12 == 0) __syncthreads(); }
    }
"""

REMOTE = """
    .version 8.0
    .target sm_90
    .address_size 64
    .entry k() {
        .shared .b32 word;
        .reg .b32 near;
        .reg .b64 far;
        mapa.shared::cluster.u32 near, word, 1;
        st.shared::cluster.u32 [near], 1;
        cvta.shared.u64 far, word;
        mapa.u64 far, far, 1;
        st.u32 [far], 1;
        ret;
    }
"""

RESERVED = """
    .version 8.0
    .target sm_80
    .address_size 64
    .func scratch() { .reg .b32 at; mov.u32 at, %reserved_smem_offset_1; st.shared.u32 [at], 1; ret; }
    .entry with_scratch() { call scratch; ret; }
    .entry without(.param .u32 where) {
        .shared .b32 first, second;
        .reg .b32 at;
        ld.param.u32 at, [where];
        st.shared.u32 [first], 1;
        st.shared.u32 [second], 1;
        st.shared.u32 [at], 1;
        ret;
    }
"""

# For a stricter alignment than 16, ptxas puts `first` at 16 and `second` at that alignment.
DYNAMIC = """
    .version 8.0
    .target sm_80
    .address_size 64
    .extern .shared .align 16 .b8 first[];
    .extern .shared .align ALIGNMENT .b8 second[];
    .entry k(.param .u32 offset) {
        .shared .b32 fixed;
        .reg .b32 by, a, b;
        ld.param.u32 by, [offset];
        st.shared.u32 [fixed], 1;
        mov.u32 a, first; add.s32 a, a, by; st.shared.u32 [a], 1;
        mov.u32 b, second; add.s32 b, b, by; st.shared.u32 [b], 1;
        ret;
    }
"""


class Rewriting(Case):
    def output(self, *words, **environment):
        before = dict(self.environment)
        self.environment.update(environment)
        done = self.run_program(*(() if "--seed" in words else ("--seed", "1")), *words, status=0)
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
        plain, checked = self.verdicts_of_selftest("none"), self.verdicts_of_selftest("bounds")
        self.assertEqual((plain["read past the end"], checked["read past the end"]), ("not detectable", "caught"))
        self.assertEqual(checked["write past a local array"], "not detectable")
        self.assertEqual([checked[what] for what in checked.keys() - plain.keys()], ["caught"] * 5)

    def verdicts_of_selftest(self, checks):
        output = self.run_program("selftest", "--device", "cuda", "--checks", checks, status=0).stdout
        return dict(re.findall(r"(?m)^  (\S.*?)  +\w+ +(caught|not detectable)$", output))

    def rewritten(self, source):
        """The text, and each kernel's numbers of unchecked and untied accesses."""
        done = subprocess.run([os.environ["REWRITE_PTX"], source, "jitter"], capture_output=True, check=True, text=True)
        return done.stdout, [tuple(map(int, line.split()[1:])) for line in done.stderr.splitlines()]

    def test_tritons_kernels_are_wholly_tied_and_keep_their_lines(self):
        for name in ("matmul_bf16", "sum_rows_under_lock", "transpose"):
            source = HERE / f"../lua/kernels/triton/{name}.ptx"
            text, counts = self.rewritten(source)
            self.assertEqual((counts, text.count("\n")), ([(0, 0)], source.read_text().count("\n")))

    def test_the_sweep_on_a_sample(self):
        # The last gives its registers away with setmaxnreg, and keeps too few for a call.
        names = ("lua/slice_spec.lua", "lua/kernels/triton/transpose.ptx",
                 "architectures/triton/specialised_product_100.ptx")
        words = [sys.executable, HERE / "sweep.py", Path(self.program).parent, *(HERE.parent / name for name in names)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"^\d+ findings agree, \d+ kernels accepted, \d+ modules accepted, \d+ tests ")

    def test_registers_are_traded_only_under_the_directives_that_the_kernel_came_with(self):
        # With `.maxntid` alone ptxas ignores the trade. A new `.maxnreg` would bring it to life, never to end.
        for directives, trades in ((".maxntid 384", False), (".maxntid 384 .minnctapersm 1", True)):
            self.write("trade.ptx", TRADE % directives)
            log = self.folder / f"{trades}.log"
            self.output(*GPU, "-e", 'dev:load("trade.ptx"):kernel "k"', STANDIN_ARCH="90", STANDIN_JIT_LOG=str(log))
            original, rewritten = (text for text in log.read_text().split("== ") if "'k'" in text)
            self.assertEqual(("ignored" in original, "ignored" in rewritten), (not trades, False))
            self.assertEqual("Used 168 " in rewritten, trades)

    def test_as_many_blocks_fit_as_before_if_they_may_wait_for_each_other(self):
        # Registers are given out in eights. A kernel that waits for nothing shows that the checks would take more.
        for wait, stays in (("while (!*flag);", True), ("", False)):
            self.write("wait.cu", WAIT % wait)
            log = self.folder / f"{stays}.log"
            self.output(*GPU, "-e", 'dev:load("wait.cu"):kernel "k"', STANDIN_JIT_LOG=str(log))
            original, rewritten = (-(-int(re.search(r"Used (\d+)", text)[1]) // 8)
                                   for text in log.read_text().split("== ") if "'k'" in text)
            self.assertEqual(rewritten <= original, stays, log.read_text())

    def test_a_module_that_the_driver_refuses_is_tried_with_more_registers_and_then_with_standard_calls(self):
        def attempt(refusals, wait):
            self.write("wait.cu", WAIT % wait)
            log = self.folder / f"{refusals}{bool(wait)}.log"
            self.output(*GPU, "-e", """gpu.expect({ kind = "oob_write", element = 95, line = 5 }, function()
                local y, flag = dev:put(gpu.array("f32", 95)), dev:put("i32", { 1 })
                dev:launch(dev:load("wait.cu"):kernel "k", { grid = 1, block = 1 }, y, flag)
            end)""", STANDIN_JIT_LOG=str(log), STANDIN_REFUSALS=str(refusals))
            reports = [text for text in log.read_text().split("== ") if "'k'" in text]
            original, rewritten = (-(-int(re.search(r"Used (\d+)", text)[1]) // 8) for text in reports)
            # Only under the standard convention does a callee save registers, in a frame of its own.
            return rewritten > original, bool(re.search(r"properties for __gh_check\s+[1-9]", reports[1]))

        self.assertEqual(attempt(1, ""), (True, False))
        self.assertEqual(attempt(1, "while (!*flag);"), (False, False))
        self.assertEqual(attempt(2, "while (!*flag);"), (False, True))
        self.environment["STANDIN_REFUSALS"] = "3"
        done = self.run_program(*GPU, "-e", """dev:launch(dev:compile("__global__ void k() {}"):kernel "k",
            { grid = 1, block = 1 })""", status=0)
        self.assertRegex(done.stderr, "(?s)kernel k has only redzones: .*Register allocation failed")

    def test_jitter_follows_the_seed(self):
        script = self.write("clocked.lua", CLOCKED)
        plain, first, again, other = (self.output("--device", "cuda", *flags.split(), script)
                                      for flags in ("", "--jitter", "--jitter", "--jitter --seed 2"))
        self.assertEqual(first, again)
        self.assertEqual(len({plain, first, other}), 3)

    def test_a_program_goes_on_and_its_finding_has_a_line(self):
        done = self.run_program("run", *GPU, self.write("far.cu", PROGRAM), status=1)
        self.assertIn("0", done.stdout.split("\n"))
        self.assertRegex(done.stdout + done.stderr, r"(?s)oob_write: 4 bytes at element 16777216.*far.cu:5")
        self.assertEqual((done.stdout + done.stderr).count("oob_write:"), 1)
        self.assertRegex(done.stderr, "kernel use has 1 access that is checked only within redzones")
        suite = self.suite("""
            local gpu = require "gpuharness"
            gpu.allow { kind = "oob_write" }
            function test_unseen() gpu.expect("oob_read", function() gpu.run { "far.cu" } end) end
        """)
        self.assert_verdicts(self.results(*GPU, suite, status=0), {"test_unseen": "skipped"})

    def test_the_heap_gives_no_false_alarm_and_no_false_verdict(self):
        suite = self.suite(HEAP)
        self.assert_verdicts(self.results(*GPU, suite, status=0), {"test_right": "passed", "test_unseen": "skipped"})

    def test_another_blocks_shared_memory_is_counted(self):
        (self.folder / "remote.ptx").write_text(REMOTE)
        self.assertEqual(self.rewritten(self.folder / "remote.ptx")[1][0][0], 2)

    def test_reserved_shared_memory_costs_only_the_kernels_that_use_it(self):
        self.assertEqual(self.rewritten(self.folder / self.write("reserved.ptx", RESERVED))[1], [(1, 0), (0, 0)])

    def test_names_of_dynamic_shared_memory_that_may_lie_apart_have_their_own_bounds(self):
        for alignment, bounds in (("16", ["first", "first"]), ("256", ["first", "second"])):
            text, _ = self.rewritten(self.folder / self.write("dynamic.ptx", DYNAMIC.replace("ALIGNMENT", alignment)))
            self.assertEqual(re.findall(r"%__gh_lowest\d, (first|second);", text), bounds)

    def test_what_is_not_checked_is_counted_and_keeps_its_zones(self):
        self.write("barrier.cu", """
            __global__ void k(int at, int *y) { __shared__ long long barriers[2]; y[at] = 1;
              asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"((int)__cvta_generic_to_shared(barriers + at))); }
        """)
        self.write("named.cu", '__global__ void k(int at, int *y) { y[at] = 1; } __device__ int __gh_taken;')
        suite = self.suite("""
            local gpu = require "gpuharness"
            local dev = gpu.device()
            local function launch(file, at)
              dev:launch(dev:load(file):kernel "k", { grid = 1, block = 1 }, at, dev:alloc("i32", 2))
            end
            function test_partly()
              gpu.expect({ kind = "oob_write", space = "shared" }, function() launch("barrier.cu", 1) end)
            end
            function test_not_at_all() gpu.expect("oob_write", function() launch("named.cu", 2) end) end
            function test_both() for _ = 1, 2 do launch("barrier.cu", 0) launch("named.cu", 0) end end
        """)
        self.assert_verdicts(self.results(*GPU, suite, status=0),
                             {"test_partly": "skipped", "test_not_at_all": "passed", "test_both": "passed"})
        self.assertRegex(self.console + self.errors, "kernel k has 1 access whose bounds a GPU cannot check")
        self.assertRegex(self.console + self.errors, "kernel k has only redzones: .*named.cu was not rewritten")
        self.assertEqual(re.findall("in all, (.*)", self.console + self.errors),
                         ["the bounds check left out 1 whole kernel, and 1 access in 1 kernel"])

    def test_a_fatbins_ptx_is_checked_and_newer_machine_code_is_named(self):
        self.write("k.cu", "__global__ void k(int *y) { *y = y[1]; }")
        self.environment["STANDIN_ARCH"] = "90"
        script = """gpu.expect("oob_read", function()
            dev:launch(dev:load("k.fatbin"):kernel "k", { grid = 1, block = 1 }, dev:alloc("i32", 1))
        end)"""
        for ptx, machine, warns in (("80", "90", True), ("90", "90a", True), ("90", "90", False)):
            targets = (f"-gencode=arch=compute_{ptx},code=compute_{ptx}",
                       f"-gencode=arch=compute_{machine},code=sm_{machine}")
            words = [os.environ["NVCC"], "-fatbin", "--no-compress", *targets, "k.cu"]
            subprocess.run(words, cwd=self.folder, check=True)
            errors = self.run_program(*GPU, "-e", script, status=0).stderr
            warning = f"PTX for sm_{ptx}, which may differ from its machine code for sm_{machine};"
            self.assertEqual(warning in errors, warns, errors)

    def test_a_grids_barrier_is_the_drivers(self):
        self.write("grid.cu", """
            #include <cooperative_groups.h>
            __global__ void k(int *y, int at) { cooperative_groups::this_grid().sync(); y[at] = 1; }
        """)
        self.output(*GPU, "-e", """gpu.expect({ kind = "oob_write", element = 1 << 24 }, function()
            local shape = { grid = 2, block = 1, cooperative = true }
            dev:launch(dev:load("grid.cu"):kernel "k", shape, dev:alloc("i32", 2), 1 << 24)
        end)""")
