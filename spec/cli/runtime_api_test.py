"""A program's kernels, devices and errors, through the Runtime API. The programs check what the calls return."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from capture import KEPT
from support import BUILD, HERE, TOOLKIT, Case

SOURCES = HERE / "runtime_api"
NVCC = str(Path(TOOLKIT) / "bin/nvcc") if TOOLKIT else "nvcc"
STAND_IN = BUILD / "gpuharness-standin"
BUILT = Path(KEPT or tempfile.mkdtemp())

# The builds differ in how they pack their code.
BUILDS = {
    "calls": ["-arch=compute_80", "calls.cu"],
    "library.so": ["-arch=sm_90", "-compress-mode=speed", "-shared", "-Xcompiler=-fPIC",
                   "library.cu"],
    "machine_code": ["-gencode=arch=compute_90,code=sm_90", "-compress-mode=none", "-DMAIN", "library.cu"],
    "linked": ["-arch=sm_80", "-rdc=true", "linked_main.cu", "linked_other.cu"],
    "bare.o": ["-gencode=arch=compute_80,code=sm_80", "-dc", "-DMAIN", "library.cu"],
    "partly_bare": ["-arch=sm_80", "-rdc=true", "linked_other.cu", BUILT / "bare.o"],
    "nested": ["-arch=compute_80", "-rdc=true", "-DNESTED", "library.cu"],
    "properties": ["-D_GNU_SOURCE", "properties.c"],
}


def setUpModule():
    # NVIDIA's wheels have the library under no name that the linker looks for.
    toolkit = Path(shutil.which(NVCC)).resolve().parent.parent
    if not (BUILT / "libcudart.so").exists():
        (BUILT / "libcudart.so").symlink_to(next(toolkit.glob("lib*/libcudart.so.1[2-9]")))
    for name, words in BUILDS.items():
        if not (BUILT / name).exists():
            subprocess.run([NVCC, "-g", "-lineinfo", "--cudart=shared", f"-L{BUILT}", f"-L{toolkit}/lib", *words,
                            "-o", BUILT / name], cwd=SOURCES, check=True)


def tearDownModule():
    if not KEPT:
        shutil.rmtree(BUILT)


def line_of(name, text):
    return next(number for number, line in enumerate((SOURCES / name).read_text().splitlines(), 1) if text in line)


class Programs:
    """What holds on both devices."""

    def check(self, name, *words, findings=(), status=None, flags=()):
        """`findings` has a kind and a part of the message for each. The program's own checks must pass."""
        status = status or int(bool(findings))
        done = self.run_program("run", "--json", "report.json", *flags, str(BUILT / name), *words, status=status)
        self.assertNotRegex(done.stdout, r"\.cu?:\d+: ")
        self.failures = [failure for test in self.report()["tests"] for failure in test["failures"]]
        self.assertEqual([failure["kind"] for failure in self.failures], [kind for kind, _ in findings], done.stderr)
        for failure, (_, part) in zip(self.failures, findings, strict=True):
            self.assertIn(part, failure["message"])
        return done

    def test_each_way_to_launch(self):
        self.assertEqual(self.check("calls", "launches").stdout, "thread 0 of 9\n")

    def test_attributes_and_occupancy(self):
        self.check("calls", "attributes")

    def test_settings_last_until_a_reset(self):
        self.check("calls", "settings")

    def test_each_device_has_its_own_variables(self):
        self.check("calls", "devices")

    def test_threads(self):
        self.check("calls", "threads")

    def test_a_library_starts_afresh_each_time_it_is_opened(self):
        self.environment["LIBRARY"] = str(BUILT / "library.so")
        done = self.check("calls", "libraries")
        self.assertEqual("pass --arch sm_90" in done.stderr, self.environment["GPUHARNESS_DEVICE"] == "emu")

    def test_calls_before_and_after_main(self):
        self.environment["USE_GLOBAL"] = "1"
        self.assertEqual(self.check("calls", "attributes").stdout, "at exit 6\n")

    def test_a_buffer_has_the_elements_of_its_parameter(self):
        self.check("calls", "overrun", findings=[("oob_write", "(1 x i32")])

    def test_children_are_checked(self):
        self.check("calls", "children", findings=[("oob_write", "past the end")] * 2)

    def test_bad_launches_fail_and_are_findings(self):
        self.check("calls", "bad_launches", findings=[
            ("invalid_launch", "the grid's size in x is 0"),
            ("invalid_launch", "2048 threads"),
            ("invalid_launch", "the kernel's limit of 64"),
            ("invalid_launch", "cudaFuncAttributeMaxDynamicSharedMemorySize"),
            ("invalid_launch", "must be resident"),
            ("invalid_argument", "not a __global__ function"),
            ("invalid_argument", "`args` has no pointer"),
            ("invalid_argument", "no <<<...>>>"),
        ])
        self.assertRegex(self.failures[0]["where"], f"calls.cu:{line_of('calls.cu', 'put<<<0, 1>>>')}$")

    def test_bad_settings_fail_and_are_findings(self):
        self.check("calls", "bad_settings", findings=[("invalid_argument", f"cuda{name}: ") for name in (
            "SetDevice", "GetDevice", "SetDeviceFlags", "DeviceGetAttribute", "FuncSetAttribute", "MemcpyFromSymbol",
            "DeviceSetLimit")])

    def test_faults_stick(self):
        self.check("calls", "host_pointer", findings=[("illegal_address", "")])
        self.assertIn("n == 1", self.check("calls", "assertion", findings=[("device_assert", "")]).stderr)

    def test_other_calls_are_refused_by_name(self):
        self.check("calls", "refused", status=2,
                   findings=[("unsupported", "cudaIpcCloseMemHandle"), ("unsupported", "cuMemMap")])

    def test_relocatable_units_are_linked(self):
        self.assertEqual(self.check("linked").stdout, "main 1\nother 2 1\n")


class Emulator(Programs, Case):
    def test_properties_in_both_versions(self):
        self.check("properties")

    def test_clusters(self):
        self.check("calls", "clusters", flags=["--arch", "sm_90"],
                   findings=[("invalid_launch", "NonPortableClusterSizeAllowed"), ("invalid_launch", "no multiple")])

    def test_linked_units_keep_their_lines(self):
        self.check("linked", "overrun", findings=[("oob_write", "past the end")])
        self.assertEqual((Path(self.failures[0]["file"]).name, self.failures[0]["line"]),
                         ("linked_other.cu", line_of("linked_other.cu", "out[index] = 1")))

    def test_the_device_runtime_matters_only_to_a_kernel_that_calls_it(self):
        self.assertNotIn("warning", self.check("nested").stderr)
        self.check("nested", "launch", status=2, findings=[("unsupported", "cudaCDP2")])

    def test_a_linked_unit_without_ptx_is_refused_with_the_cure(self):
        done = self.run_program("run", str(BUILT / "partly_bare"), status=2)
        self.assertRegex(done.stderr, r"(?s)for the kernel .*advance.*-arch=sm_80.*for the variable .*total")

    def test_machine_code_is_refused_with_the_cure(self):
        self.assertIn("-arch=sm_90", self.run_program("run", str(BUILT / "machine_code"), status=2).stderr)


@unittest.skipUnless(STAND_IN.exists(), "the stand-in has not been built")
class StandIn(Programs, Case):
    program = str(STAND_IN)

    def setUp(self):
        super().setUp()
        self.environment.update(GPUHARNESS_DEVICE="cuda", STANDIN_ARCH="90")

    def test_machine_code_runs(self):
        self.check("machine_code")
