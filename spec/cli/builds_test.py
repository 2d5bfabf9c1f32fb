"""dev:load takes the PTX from what the user's own build has made."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import TOOLKIT, Case

ROOT = Path(TOOLKIT or "/usr/local/cuda")

START = """
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()
local function run(module, name)
  local out = dev:put("i32", { 0 })
  dev:launch(module:kernel(name), { grid = 1, block = 1 }, out)
  return out[1]
end
local function refused(kind, text, fn, ...)
  local ok, raised = pcall(fn, ...)
  lu.assertFalse(ok)
  lu.assertEquals(raised.kind, kind)
  lu.assertStrContains(raised.message, text)
end
"""

# Two units that define the same names.
UNIT = """
static __device__ int count = NUMBER;
static __global__ void own(int *p) { *p = NUMBER; }
namespace { __global__ void hidden(int *p) { *p = -NUMBER; } }
template <int N> __global__ void common(int *p) { for (int i = *p; i > 0; i--) p[i] = 0; *p = N; }
__global__ void NAME(int *p) { *p = count++; }
void keep(int *p, decltype(NAME) *, char (*)[NUMBER]) {
  own<<<1, 1>>>(p), hidden<<<1, 1>>>(p), common<7><<<1, 1>>>(p);
}
"""

TARGET = """
__global__ void target(int *p) {
#ifdef __CUDA_ARCH__
  *p = __CUDA_ARCH__;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  ++*p;
#endif
}
"""


def nvcc(folder, *words):
    subprocess.run([ROOT / "bin/nvcc", f"-L{ROOT}/lib", "-w", *words], cwd=folder, check=True)


class BuildCase(Case):
    def lua(self, text, *flags):
        self.run_program(*flags, self.write("a.lua", START + text), status=0)

    def build(self, source, *flags):
        nvcc(self.folder, self.write("k.cu", source), *flags)


class TwoUnits(BuildCase):
    @classmethod
    def setUpClass(cls):
        made = tempfile.TemporaryDirectory()
        cls.addClassCleanup(made.cleanup)
        cls.made = Path(made.name)
        for number, name, flags in ((1, "first", ["-lineinfo"]), (2, "second", [])):
            (cls.made / f"{name}.cu").write_text(UNIT)
            nvcc(cls.made, "-c", "-arch=sm_80", "-Xcompiler=-fPIC", f"-DNUMBER={number}", f"-DNAME={name}", *flags,
                 f"{name}.cu", "-o", f"{name}_with_a_long_name.o")
        objects = sorted(path.name for path in cls.made.glob("*.o"))
        (cls.made / "main.c").write_text("int main(void) { return 0; }\n")
        subprocess.run(["ar", "rcs", "both.a", "main.c", *objects], cwd=cls.made, check=True)
        subprocess.run(["ar", "rcsT", "thin.a", *objects], cwd=cls.made, check=True)
        nvcc(cls.made, "-shared", *objects, "-o", "both.so")
        nvcc(cls.made, "main.c", *objects, "-o", "program")
        subprocess.run(["strip", "program"], cwd=cls.made, check=True)

    def setUp(self):
        super().setUp()
        shutil.copytree(self.made, self.folder, dirs_exist_ok=True)

    def test_each_unit_keeps_its_own_kernels_and_variables(self):
        self.lua("""
            for file, other in pairs { ["both.a"] = "second_with_a_long_name.o", ["both.so"] = "2", program = "2" } do
              local module = dev:load(file)
              lu.assertItemsEquals(module:kernels(), { "first", "second", "own", "hidden", "hidden", "common<7>" })
              lu.assertEquals({ run(module, "first"), run(module, "second"), run(module, "first") }, { 1, 2, 2 })
              lu.assertEquals(run(module, "common<7>"), 7)
              refused("invalid_argument", "own(int*)@first.cu", run, module, "own")
              refused("invalid_argument", "hidden(int*)@" .. other, run, module, "hidden")
              lu.assertEquals({ run(module, "own@first.cu"), run(module, "own(int*)@" .. other) }, { 1, 2 })
              lu.assertEquals(run(module, "hidden@" .. other), -2)
              refused("invalid_argument", "count@first.cu", module.global, module, "count", "i32")
              module:global("count@" .. other, "i32")[1] = 40
              lu.assertEquals({ run(module, "second"), module:global("count@first.cu", "i32")[1] }, { 40, 3 })
              refused("invalid_argument", "nearest: second", run, module, "secnod")
              lu.assertNotStrContains(select(2, pcall(run, module, "secnod")).message, "without PTX")
            end""")

    def test_findings_name_the_source_line_or_else_the_ptx(self):
        self.lua("""
            local module, out = dev:load "both.so", dev:put("i32", { 2 })
            local function overrun(name)
              out[1] = 2
              return gpu.expect("oob_write", function()
                dev:launch(module:kernel(name), { grid = 1, block = 1 }, out)
              end)
            end
            lu.assertStrContains(tostring(overrun "common<7>@first.cu"), "first.cu:5   template <int N>")
            lu.assertStrMatches(tostring(overrun "common<7>@2"), ".*both.so %(PTX of unit 2%):%d+   st%.global.*")""")

    def test_what_cannot_be_read_is_refused(self):
        self.write("short.so", (self.folder / "both.so").read_bytes()[:5000])
        self.write("short.a", (self.folder / "both.a").read_bytes()[:5000])
        self.lua("""
            refused("bad_format", "cut short", dev.load, dev, "short.so")
            refused("bad_format", "cut short", dev.load, dev, "short.a")
            refused("unsupported", "thin archive", dev.load, dev, "thin.a")
            refused("bad_format", "no device code", dev.load, dev, "/bin/sh")""")

    def test_inspect_lists_the_kernels_of_every_unit(self):
        kernels = json.loads(self.run_program("inspect", "--json", "program", status=0).stdout)["kernels"]
        self.assertEqual({kernel["name"] for kernel in kernels}, {"first", "second", "own", "hidden", "common<7>"})


class Flags(BuildCase):
    def test_every_compression_mode(self):
        self.build(TARGET, "-ptx", "-arch=sm_80")
        for mode in ("none", "speed", "balance", "size"):
            nvcc(self.folder, "-fatbin", "-arch=sm_80", f"-compress-mode={mode}", "k.ptx", "-o", mode)
            self.lua(f'lu.assertEquals(run(dev:load "{mode}", "target"), 800)')

    def test_the_newest_ptx_that_the_device_runs_or_else_the_oldest(self):
        self.build(TARGET, "-fatbin", *(f"-gencode=arch=compute_{arch},code=compute_{arch}"
                                        for arch in ("90a", "80", "90", "86")))
        for device, expected in ((75, 800), (80, 800), (89, 860), (90, 901), (100, 900)):
            self.lua(f'lu.assertEquals(run(dev:load "k.fatbin", "target"), {expected})', "--arch", f"sm_{device}")

    def test_machine_code_alone_names_the_flag(self):
        self.build(TARGET, "-c", "-gencode=arch=compute_86,code=sm_86", "-o", "bare.o")
        self.build("__global__ void other() {}", "-c")
        subprocess.run(["ar", "rcs", "mixed.a", "bare.o", "k.o"], cwd=self.folder, check=True)
        self.lua("""
            refused("unsupported", "-gencode arch=compute_86,code=compute_86", dev.load, dev, "bare.o")
            refused("invalid_argument", "code=compute_86", run, dev:load "mixed.a", "target")""")

    def test_relocatable_code_runs_unless_it_needs_another_unit(self):
        self.build("""
            extern __device__ int bias, twice(int);
            __global__ void alone(int *p) { *p = 5; printf(""); }
            __global__ void calls(int *p) { *p = twice(1); }
            __global__ void reads(int *p) { *p = bias; }""", "-dc", "-arch=sm_80", "-include", "stdio.h")
        self.lua("""
            local module = dev:load "k.o"
            lu.assertEquals(run(module, "alone"), 5)
            refused("unsupported", "uses twice(int) from another translation unit", run, module, "calls")
            refused("unsupported", "-rdc", run, module, "reads")""")

    def test_relocatable_units_are_linked(self):
        self.write("both.h", """
            extern __device__ int bias;
            __device__ int twice(int);
            template <class T> __device__ T tickets;
            static __device__ int own = NUMBER;
            static __global__ void mine(int *p) { *p = own++ + 100 * ++tickets<int>; }
            void keep(char (*)[NUMBER]) { mine<<<1, 1>>>(0); }""")
        self.write("user.cu", """
            __global__ void calls(int *p) { *p = twice(bias); }
            __global__ void far(int *p) { *p = twice(p[1]); }""")
        self.write("lib.cu", "__device__ int bias = 4;\n__device__ int twice(int x) { return 2 * x + bias++; }\n")
        for number, name in enumerate(("user", "lib"), 1):
            nvcc(self.folder, "-dc", "-arch=sm_80", "-lineinfo", "-include=both.h", f"-DNUMBER={number}", f"{name}.cu")
        shutil.copy(self.folder / "lib.o", self.folder / "again.o")
        self.write("main.c", "int main(void) {}")
        nvcc(self.folder, "-arch=sm_80", "main.c", "user.o", "lib.o", "-o", "program")
        for archive in (["both.a", "user.o", "lib.o"], ["clash.a", "user.o", "lib.o", "again.o"]):
            subprocess.run(["ar", "rc", *archive], cwd=self.folder, check=True)
        self.lua("""
            for _, file in ipairs { "both.a", "program" } do
              local module = dev:load(file)
              lu.assertEquals({ run(module, "calls"), module:global("bias", "i32")[1] }, { 12, 5 })
              lu.assertEquals({ run(module, "mine@user.cu"), run(module, "mine@lib.cu") }, { 101, 202 })
              lu.assertEquals(module:global("tickets<int>", "i32")[1], 2)
              lu.assertEquals(module:global("own@lib.cu", "i32")[1], 3)
              refused("invalid_argument", "own@user.cu", module.global, module, "own", "i32")
              local finding = gpu.expect({ kind = "oob_read", line = 2 }, function() run(module, "far") end)
              lu.assertStrContains(finding.file, "user.cu")
            end
            refused("unsupported", "a second time", run, dev:load "clash.a", "calls")""")

    def test_the_builds_limit_on_registers_holds(self):
        source = """__global__ void k(const float *x, float *y) {
            float sums[96] = {};
            for (int i = 0; i < x[0]; i++) _Pragma("unroll") for (int j = 0; j < 96; j++) sums[j] = sums[j] * x[i] + j;
            _Pragma("unroll") for (int j = 0; j < 96; j++) y[j * 1024 + threadIdx.x] = sums[j]; }"""
        self.build(source, "-fatbin", "-arch=sm_80")
        self.build(source, "-fatbin", "-arch=sm_80", "-maxrregcount=64", "-o", "limited")
        self.lua("""
            local function launch(file)
              dev:launch(dev:load(file):kernel "k", { grid = 1, block = 1024 },
                dev:put("f32", { 1 }), dev:alloc("f32", 98304))
            end
            launch "limited"
            refused("invalid_launch", "registers", launch, "k.fatbin")""")
