"""cuBLAS and cuBLASLt in a program: results against NumPy, findings, and the agreement with NVIDIA's headers."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from run_test import IS_SANITIZED, TOOLS, RunCase, library
from support import BUILD, HERE

SOURCES = HERE / "cublas"
BUILT = Path(tempfile.mkdtemp())
HAS_HEADERS = (TOOLS / "include/cublasLt.h").exists()  # NVIDIA's compiler wheels lack them


def setUpModule():
    if HAS_HEADERS:
        subprocess.run(["c++", "-g", "-fPIC", "-shared", f"-I{TOOLS}/include", SOURCES / "calls.cpp",
                        library("libcudart.so.1?"), library("libcublas.so.1?"), library("libcublasLt.so.1?"),
                        "-o", BUILT / "libcalls.so"], check=True)
        (BUILT / "main.c").write_text("int run(const char *); int main(int n, char **words) { return run(words[1]); }")
        subprocess.run(["cc", "main.c", BUILT / "libcalls.so", "-Wl,--allow-shlib-undefined", "-o", "calls"],
                       cwd=BUILT, check=True)


def tearDownModule():
    shutil.rmtree(BUILT)


def blamed_lines(case):
    lines = (SOURCES / "calls.cpp").read_text().splitlines()
    return [f"calls.cpp:{number}" for number, line in enumerate(lines, 1) if line.endswith(f"// {case}")]


class Results(RunCase):
    def test_against_numpy(self):
        if IS_SANITIZED:
            self.skipTest("a leak check would judge Python")
        self.errors_of(sys.executable, "-B", str(SOURCES / "results.py"), status=0)

    def test_on_the_cuda_backend(self):
        self.program = str(BUILD / "gpuharness-standin")
        self.environment["GPUHARNESS_DEVICE"] = "cuda"
        self.test_against_numpy()


@unittest.skipUnless(HAS_HEADERS, "needs cuBLAS's headers")
class Calls(RunCase):
    def check(self, case, *findings, status=1):
        """Each finding is a kind and a part of its text, and must be at the next line that is marked for the case."""
        done = self.run_program("run", "--json", "report.json", str(BUILT / "calls"), case,
                                status=status if findings else 0)
        self.assertEqual(done.stdout, "")
        self.assertNotIn("warning", done.stderr)
        failures = sorted((failure for test in self.report()["tests"] for failure in test["failures"]),
                          key=lambda failure: int(failure["where"].rpartition(":")[2]))
        self.assertEqual([(failure["kind"], Path(failure["where"]).name) for failure in failures],
                         list(zip([kind for kind, _ in findings], blamed_lines(case), strict=True)), done.stderr)
        for _, part in findings:
            self.assertIn(part, done.stderr)
        self.assertNotRegex(done.stderr, r"PTX\)|%r")

    def test_correct_calls_are_silent(self):
        self.check("correct")

    def test_coverage_does_not_ask_for_the_librarys_lines(self):
        done = self.run_program("run", "--coverage", "lines.info", str(BUILT / "calls"), "correct", status=0)
        self.assertNotIn("left out", done.stdout + done.stderr)

    def test_a_wrong_leading_dimension(self):
        self.check("leading", ("oob_read", "cublasSgemm with m 2, n 2, k 3, leading dimensions 3, 3, 2"),
                   ("oob_write", "past the end"))

    def test_undefined_inputs(self):
        self.check("undefined", *[("uninitialized", "an input of the call is undefined")] * 3,
                   ("uninitialized", "it came from offset 8, in the buffer allocated at"))

    def test_a_bad_batch_pointer(self):
        self.check("batch", ("use_after_free", "cublasSgemmBatched"), ("illegal_address", "cublasSgemmBatched"))

    def test_members_that_overlap(self):
        self.check("overlap", ("data_race", "cublasSgemmStridedBatched"))

    def test_a_result_that_overwrites_a_factor(self):
        calls = "cublasSgemm ", "cublasSgemmBatched", "cublasStrsm"
        self.check("overwrite", *[("data_race", name) for name in calls])

    def test_a_misaligned_member(self):
        self.check("misaligned", ("misaligned", "cublasGemmBatchedEx"))

    def test_streams_that_share_a_workspace(self):
        self.check("shared", *[("stream_race", "cublas_gemm_f32")] * 2)

    def test_destroying_a_handle_during_a_capture(self):
        self.check("interrupted", ("invalid_argument", "cublasDestroy"))

    def test_a_stream_race(self):
        self.check("race", ("stream_race", "cublas_gemm_f32"))

    def test_arguments(self):
        self.check("arguments", *[("invalid_argument", part) for part in (
            "`lda` is 1, but must be at least max(1, m), and m is 2", "`ldb` is 1", "`ldc` is 1", "`k` is -1",
            "7 is no value for `transa`", "`beta` is null", "`alpha` is in device memory", "would overwrite `A`",
            "no product with A of CUDA_R_32F, B of CUDA_R_16F", "multiples of 4", "cublasStrsm: `lda` is 2",
            "cublasSgemmEx: it has no product with A of CUDA_C_32F", "created on device 0", "has been destroyed")])

    def test_workspaces(self):
        self.check("workspaces", *[("invalid_argument", part) for part in (
            "aligned to 256", "257 bytes, but its allocation ends after 256", "aligned to 256", "has been freed")])

    def test_in_a_graph(self):
        self.check("captured")

    def test_descriptors(self):
        self.check("descriptors", *[("invalid_argument", part) for part in (
            "has 4 bytes, not 8", "op(A) is 2 x 3, op(B) is 2 x 3", "BIAS_POINTER", "did not come from",
            "cuBLASLt has no product", "the same order", "a matrix layout that has been destroyed")])

    def test_other_calls_are_refused_by_name(self):
        self.check("other", ("unsupported", "cublasSaxpy"), status=2)

    def test_in_a_scenario(self):
        self.write("a.lua", f"""
            local gpu = require "gpuharness"
            local run = gpu.library("{BUILT}/libcalls.so"):func "int run(const char *)"
            assert(run "correct" == 0)
            gpu.expect({{ kind = "data_race", where = "{blamed_lines("overlap")[0]}" }}, function() run "overlap" end)
        """)
        self.run_program("a.lua", status=0)

    def test_on_the_cuda_backend(self):
        self.program = str(BUILD / "gpuharness-standin")
        self.environment["GPUHARNESS_DEVICE"] = "cuda"
        self.check("correct")
        self.check("captured")
        self.check("overrun", ("oob_write", "past the end"))
        # Which bytes a launch touched is unknown there, so a race is only a doubt.
        done = self.run_program("run", str(BUILT / "calls"), "race", status=0)
        self.assertRegex(done.stderr, "warning: .* read by kernel cublas_gemm_f32 .* with no order")


class Driver(RunCase):
    """A program that would map its own memory if the device could."""

    SOURCE = """#include <cuda.h>
        #include <cuda_runtime_api.h>
        int main(int count, char **words) {
            CUdevice device;
            CUdeviceptr address;
            int can_map = -1, warp = 0;
            if (cudaFree(0) || cuDeviceGet(&device, 0)) return 3;
            cuDeviceGetAttribute(&can_map, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device);
            cuDeviceGetAttribute(&warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device);
            if (can_map || count > 1) cuMemAddressReserve(&address, 1 << 21, 0, 0, 0);
            return warp == 32 ? 0 : 4;
        }"""
    DRIVER = """int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
        int cuDeviceGetAttribute(int *value, int attribute) { *value = attribute == 10 ? 32 : 1; return 0; }
        int cuMemAddressReserve(void) { __builtin_trap(); }"""

    def check(self, refusal):
        self.compile_c("libcuda.so.1", self.DRIVER, "-shared", "-Wl,-soname,libcuda.so.1")
        built = self.compile_c("maps", self.SOURCE, library("libcudart.so.1?"), "libcuda.so.1", "-Wl,-rpath,$ORIGIN")
        self.errors_of(built, status=0)
        self.assertIn(refusal, self.errors_of(built, "regardless", status=2))

    def test_the_emulator_claims_no_virtual_memory(self):
        self.check("cuMemAddressReserve")

    def test_nor_does_a_gpu(self):
        self.program = str(BUILD / "gpuharness-standin")
        self.environment["GPUHARNESS_DEVICE"] = "cuda"
        self.check("virtual memory management")
