"""Code that no GPU would build or launch fails on the emulator too, whichever assembler is at hand."""

import os
from pathlib import Path

from support import TOOLKIT, Case

ROOT = Path(TOOLKIT or "/usr/local/cuda")
START = 'local gpu = require "gpuharness"; local dev = gpu.device()\n'

# NVIDIA's ptxas 13.0 gives this 128 registers a thread.
GREEDY = """
    __global__ void BOUNDS k(const float *x, float *y, int n) {
      float sums[96] = {};
      for (int i = 0; i < n; i++)
        _Pragma("unroll") for (int j = 0; j < 96; j++) sums[j] = sums[j] * x[i] + j;
      _Pragma("unroll") for (int j = 0; j < 96; j++) y[j * 1024 + threadIdx.x] = sums[j];
    }"""


def ptx(body="", version="7.0", target="sm_80", before="", parameters=""):
    """The body is on line 6."""
    return (f".version {version}\n.target {target}\n.address_size 64\n{before}\n"
            f".visible .entry k({parameters}) {{ .reg .u32 v; .reg .f32 f; .reg .pred p; "
            "mov.u32 v, 1; mov.f32 f, 1.0;\n"
            f"{body}\nret; }}\n")


class AssemblerCase(Case):
    def setUp(self):
        super().setUp()
        self.environment["GPUHARNESS_CACHE"] = str(self.folder / "cache")

    def lua(self, text, status=0, flags=()):
        done = self.run_program(*flags, self.write("a.lua", START + text), status=status)
        return done.stdout + done.stderr

    def launch(self, name, text, status=0, flags=()):
        self.write(name, text)
        return self.lua(f'dev:launch(dev:load("{name}"):kernel "k", {{ grid = 1, block = 1 }})', status, flags)

    def assert_refused(self, text, *parts, name="k.ptx"):
        output = self.launch(name, text, status=1)
        for part in ("compile_error", *parts):
            self.assertIn(part, output)

    def assert_assembled(self, text):
        self.assertNotIn("not assembled", self.launch("k.ptx", text))

    def use_only(self, *patterns):
        """Makes a toolkit of these files of the real one."""
        (self.folder / "toolkit").mkdir()
        for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
            link = self.folder / "toolkit" / path.relative_to(ROOT)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        self.environment["GPUHARNESS_CUDA"] = str(self.folder / "toolkit")

    def use_ptxas(self, script):
        self.use_only()
        os.chmod(self.folder / self.write("toolkit/bin/ptxas", f"#!/bin/sh\n{script}\n"), 0o755)


class Verdicts:
    """What holds for either assembler."""

    def test_ill_formed_ptx_is_refused_at_its_line(self):
        for body in ("mul.u32 v, v, v;", "mov.f32 f, 1;", "add.u32 v, %tid.x, 1;", "shfl.idx.b32 v, v, 0, 31;"):
            self.assert_refused(ptx(body), "k.ptx:6: error: ", body)

    def test_an_instruction_is_held_to_the_target_and_not_to_the_device(self):
        elect = "elect.sync _|p, 1;"
        self.assert_assembled(ptx(elect, "8.0", "sm_90"))
        self.assertIn("requires .target sm_90", self.launch("k.ptx", ptx(elect, "8.0"), 1, ["--arch", "sm_90"]))

    def test_an_error_names_the_source_line_and_its_caller(self):
        self.assert_refused("""
            __device__ __forceinline__ void pick() { asm volatile("{ .reg .pred p; elect.sync _|p, 1; }"); }
            __global__ void k() {
              pick();
            }""", "from k.cu:1   __device__", "inlined at k.cu:3   pick();", "--arch", name="k.cu")

    def test_a_newer_version_runs_and_the_report_says_that_it_was_not_assembled(self):
        self.assertIn("k.ptx was not assembled",
                      self.launch("k.ptx", ptx(version="99.0"), 0, ["--json", "report.json"]))
        self.assertIn(".version 99.0 is newer", str(self.report()))

    def test_an_unknown_target_runs(self):
        self.assertIn("does not know its target sm_990", self.launch("k.ptx", ptx(target="sm_990", version="8.0")))

    def test_what_a_driver_is_spared_or_a_linker_supplies_is_no_error(self):
        self.assert_assembled(ptx('// café "quoted" \\ ??/', before=".extern .func g(); .entry other() { call g; }"))

    def test_shared_memory_that_only_padding_takes_over_the_limit(self):
        arrays = [f".shared .align 32 .b8 {name}[24575]; st.volatile.shared.u8 [{name}], v;" for name in "ab"]
        last = ".shared .align 32 .b8 c[2]; st.volatile.shared.u8 [c], v;"
        self.assert_refused(ptx(" ".join([*arrays, last])), "too much shared data")

    def test_registers_limit_the_block(self):
        self.write("k.cu", GREEDY)
        self.lua("""
            local x, y = dev:put("f32", { 1, 1 }), dev:alloc("f32", 96 * 1024)
            local function launch(threads, bounds, options)
              local module = dev:load("k.cu", { defines = { BOUNDS = bounds }, options = options })
              dev:launch(module:kernel "k", { grid = 1, block = threads }, x, y, 2)
            end
            gpu.expect({ kind = "invalid_launch", message = "registers" }, function() launch(1024, "") end)
            launch(1024, "__launch_bounds__(1024)")
            launch(1024, "", { "-maxrregcount=64" })
            -- 641 * 88 is below 65,536, but cuda_occupancy.h rounds 21 warps up to 24.
            launch(640, "__maxnreg__(88)")
            gpu.expect("invalid_launch", function() launch(641, "__maxnreg__(88)") end)""")


class WithPtxas(Verdicts, AssemblerCase):
    def test_a_version_that_never_existed_or_predates_the_target(self):
        self.assert_refused(ptx(version="7.9"), "Unsupported .version 7.9")
        self.assert_refused(ptx(version="6.0"), "does not support .target sm_80")

    def test_old_ptx_keeps_its_old_instructions(self):
        self.assert_assembled(ptx("shfl.idx.b32 v, v, 0, 31;", "6.0", "sm_60"))

    def test_inline_assembly_that_does_not_parse_names_its_source_line(self):
        self.assert_refused('__global__ void k() {\nasm volatile("mov.u32 nowhere, 1;"); }', "from k.cu:2", name="k.cu")

    def test_only_the_kernel_in_use_is_assembled_and_only_once(self):
        self.use_ptxas(f'cd "{self.folder}"; "{ROOT}/bin/ptxas" "$@" 2>last; status=$?\n'
                       "cat last; echo run >>log; cat last >>log; exit $status")
        others = " ".join(f".entry other{i}() {{ ret; }}" for i in range(300))
        for _ in range(2):
            self.assert_assembled(ptx(before=others))
            log = (self.folder / "log").read_text()
            self.assertEqual((log.count("run\n"), log.count("Compiling entry function")), (2, 1))
        self.assert_refused(ptx(before=others + " .entry bad() { .reg .u32 v; mul.u32 v, v, v; }"), "'mul'")

    def test_a_broken_assembler_blames_no_code_and_is_asked_again(self):
        self.use_ptxas(f'test -e "{self.folder}/mended" || kill -9 $$\nexec "{ROOT}/bin/ptxas" "$@"')
        self.assertIn("killed by signal 9", self.launch("k.ptx", ptx("mov.f32 f, 1;")))
        self.write("mended", "")
        self.assert_refused(ptx("mov.f32 f, 1;"))

    def test_assembling_does_not_count_towards_the_timeout(self):
        self.use_ptxas(f'sleep 3; exec "{ROOT}/bin/ptxas" "$@"')
        self.launch("k.ptx", ptx(), 0, ["--timeout", "2"])


class WithOnlyNvrtc(Verdicts, AssemblerCase):
    def setUp(self):
        super().setUp()
        self.use_only("lib*/libnvrtc*")

    def test_old_ptx_is_not_held_to_a_newer_version(self):
        self.assertIn("needs ptxas", self.launch("k.ptx", ptx("shfl.idx.b32 v, v, 0, 31;", "6.3", "sm_75")))


class WithoutAnAssembler(AssemblerCase):
    def setUp(self):
        super().setUp()
        self.use_only()

    def test_sizes_at_the_limit_run_with_a_warning(self):
        text = ptx(".shared .b8 own[49152];", before=".const .b8 c[65536]; .entry other() { .shared .b8 s[49152]; }")
        self.assertIn("neither ptxas nor NVRTC was found", self.launch("k.ptx", text))
        self.launch("k.ptx", ptx(".shared .b8 own[49153];", "8.0", "sm_90a"))

    def test_sizes_over_the_limit_fail(self):
        helper = ".shared .b8 s[49000]; .func helper() { st.shared.u8 [s], 1; }"
        self.assert_refused(ptx(".shared .b8 own[153]; call helper;", before=helper), "49153 bytes of static shared")
        self.assert_refused(ptx(before=".const .b8 a[65536]; .const .b8 b;"), "65537 bytes of constant memory")
        self.assert_refused(ptx(parameters=".param .b8 big[4353]"), "4353 bytes of parameters")
