"""The whole program on the stand-in: start-up errors, cubins and failing CUDA calls."""

import itertools
import json
import os
import subprocess
from pathlib import Path

from support import PATIENCE, PROGRAM, Case

HERE = Path(__file__).resolve().parent
PROBES = str(HERE / "../gpu/probes.lua")
# Failing every call takes minutes under a sanitizer. backend_test.c fails them all.
STRIDE = int(os.environ.get("STANDIN_STRIDE", "17"))
KERNEL = 'extern "C" __global__ void answer(int *out) { *out = 42; }\n'
USE = """local out = dev:alloc("i32", 1)
         dev:launch(dev:load(%r):kernel "answer", { grid = 1, block = 1 }, out)
         print(out[1])"""


class OnTheStandIn(Case):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "standin.log"
        self.environment.update(GPUHARNESS_DEVICE="cuda", STANDIN_LOG=str(self.log))

    def take_log(self):
        text = self.log.read_text() if self.log.exists() else ""
        self.log.unlink(missing_ok=True)
        self.assertNotIn("broken", text)
        return text

    def test_asking_for_the_emulators_checks_chooses_the_emulator(self):
        self.environment["GPUHARNESS_DEVICE"] = "auto"
        for flags, backend in (((), "cuda\n"), (("--checks", "race"), "emu\n")):
            self.assertEqual(self.run_program(*flags, "-e", "print(dev.backend)", status=0).stdout, backend)

    def test_a_fault_is_never_blamed_on_another_kernel_alone(self):
        script = """
            local module = dev:compile "__global__ void innocent(int *) {} __global__ void guilty(int *) { __trap(); }"
            local buffer, one = dev:alloc("i32", 1), { grid = 1, block = 1 }
            local _, fault = pcall(function()
              dev:launch(module:kernel "innocent", one, buffer):launch(module:kernel "guilty", one, buffer):sync()
            end)
            print(fault)"""
        for seed in range(12):
            self.environment["STANDIN_SEED"] = str(seed)
            self.assertIn("guilty", self.run_program("-e", script, status=0).stdout)

    def test_a_timeline_keeps_its_precision_long_after_the_start(self):
        self.environment["STANDIN_CLOCK_JUMP"] = "1000000"  # after which a float of milliseconds has steps of 64
        script = 'local x = dev:alloc("u8", 4096) for i = 1, 20 do dev.default_stream:fill(x, i) end'
        self.run_program("--trace", "trace.json", "-e", script, status=0)
        fills = [event for event in json.loads((self.folder / "trace.json").read_text())["traceEvents"]
                 if event["name"] == "fill"]
        self.assertEqual(len(fills), 20)
        for earlier, later in itertools.pairwise(fills):
            self.assertGreater(earlier["dur"], 0)
            self.assertLess(earlier["ts"] + earlier["dur"] / 2, later["ts"])

    def tearDown(self):
        self.take_log()

    def says(self, *words, status):
        done = self.run_program(*words, status=status)
        return done.stdout + done.stderr


class StartUp(OnTheStandIn):
    def start_on(self, machine, device, status):
        self.environment["STANDIN_MACHINE"] = machine
        chunk = "print(dev.backend, dev.ordinal, dev:put('u8', { 7 })[1])"
        return self.says("--device", device, "-e", chunk, status=status)

    def test_each_error_says_what_to_do(self):
        for machine, advice in {"no_driver": "libcuda.so.1", "old_driver": "supports CUDA 11.4.*update the driver",
                                "stub_driver": "stubs folder", "mismatched_driver": "reboot",
                                "no_device": "nvidia-smi|CUDA_VISIBLE_DEVICES",
                                "busy": "busy.*--device cuda:N"}.items():
            with self.subTest(machine):
                self.assertRegex(self.start_on(machine, "cuda", status=2), advice)

    def test_a_hidden_device_names_the_variable(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = "7"
        self.assertIn('CUDA_VISIBLE_DEVICES="7"', self.start_on("no_device", "cuda", status=2))

    def test_auto_takes_the_emulator_only_if_there_is_no_gpu(self):
        self.assertIn("cuda\t0\t7", self.start_on("healthy", "auto", status=0))
        self.assertIn("emu\t0\t7", self.start_on("no_device", "auto", status=0))
        for machine in ("old_driver", "mismatched_driver", "busy"):
            self.start_on(machine, "auto", status=2)

    def test_a_busy_gpu_is_left_alone_when_another_is_chosen(self):
        self.assertIn("cuda\t1\t7", self.start_on("busy", "cuda:1", status=0))

    def test_without_nvrtc_ptx_still_runs(self):
        self.environment["GPUHARNESS_CUDA"] = str(self.folder)
        self.assertRegex(self.says("-e", USE % self.write("a.cu", KERNEL), status=1), "(?s)needs NVRTC.*pip install")
        self.says(PROBES, "variable_of_a_library", status=0)


class Binaries(OnTheStandIn):
    def test_a_gpu_that_the_compiler_knows_gets_a_cubin(self):
        self.environment["STANDIN_ARCH"] = "90"
        self.assertIn("42\n", self.says("-e", USE % self.write("a.cu", KERNEL), status=0))

    def test_a_cubin_runs_on_its_own_architecture_and_says_so_on_another(self):
        nvcc = [os.environ["NVCC"], "-cubin", "-lineinfo", "-arch=sm_80", self.write("a.cu", KERNEL)]
        subprocess.run(nvcc, cwd=self.folder, check=True)
        self.environment["STANDIN_ARCH"] = "86"
        self.assertIn("42\n", self.says("-e", USE % "a.cubin", status=0))
        self.environment["STANDIN_ARCH"] = "90"
        self.assertRegex(self.says("-e", USE % "a.cubin", status=1), r"(?s)sm_90.*for another architecture: build it")

    def test_the_readmes_scenario_runs_on_a_cubin_and_on_ptx(self):
        for arch in ("90", "91"):
            self.environment["STANDIN_ARCH"] = arch
            self.assertRegex(self.says(str(HERE / "../../scripts/scenarios/overrun.lua"), status=0),
                             r'(?s)oob_write: .*"y".*PASS .*device cuda:0')

    def test_lazy_loading_still_reports_bad_ptx_at_the_load(self):
        self.environment["CUDA_MODULE_LOADING"] = "LAZY"
        self.says(PROBES, "bad_ptx_fails_at_the_load_with_a_log", status=0)


class Rehearsal(OnTheStandIn):
    """What scripts/gpu-check will ask of an H100 can at least be assembled and run."""

    def setUp(self):
        super().setUp()
        self.environment["STANDIN_ARCH"] = "90"

    def test_instructions_are_left_out_by_their_target(self):
        done = self.run_program("--timeout", "0", str(HERE / "../runtime/emu/instructions/dump.lua"), status=0)
        self.assertIn("left out: mul.rn.f32x2 ", done.stderr)
        for kept in ("add.bf16x2", "cvt.rn.tf32.f32", "min.relu.s32", "add.s16"):
            self.assertIn(f"{kept} d, a", done.stdout)

    def test_each_probe_of_the_driver_passes(self):
        names = self.run_program(PROBES, status=0).stdout.split()
        self.assertIn("guard_pages_beside_a_running_kernel", names)
        for name in names:
            with self.subTest(name):
                self.says(PROBES, name, status=0)


class FailingCalls(OnTheStandIn):
    def sweep(self, failure, first, stride=STRIDE):
        reported = 0
        for call in range(first, 10000, stride):
            self.environment.update(STANDIN_FAIL=str(call), STANDIN_FAILURE=failure)
            done = subprocess.run([PROGRAM, "--seed", "1", HERE / "scenario.lua"], env=self.environment,
                                  capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False)
            with self.subTest(call=call, said=done.stderr):
                self.assertIn(done.returncode, (0, 1, 2))
                self.assertNotRegex(done.stderr, "crash|Sanitizer|runtime error|wrong answer|mismatch")
                self.assertRegex(done.stderr if done.returncode else done.stdout,
                                 "cudaError" if done.returncode else "finished")
                self.assertNotIn("broken", self.log.read_text() if self.log.exists() else "")
            if not self.log.exists():
                break
            self.log.unlink()
            reported += done.returncode != 0
        self.assertEqual(done.returncode, 0)
        self.assertGreater(reported, call // stride // 2)

    def test_once(self):
        self.sweep("once", 1)

    def test_for_good(self):
        self.sweep("lasting", 1 + STRIDE // 3)

    def test_with_the_device_lost(self):
        self.sweep("fault", 1 + 2 * STRIDE // 3)

    def test_a_fault_that_pinning_meets_keeps_its_kind(self):
        self.environment["STANDIN_COUNT"] = "cudaHostAlloc"
        self.sweep("fault", 1, stride=1)

    def test_work_that_cannot_be_marked_finishes_before_its_memory_goes(self):
        self.environment["STANDIN_COUNT"] = "cudaEventRecord"
        self.sweep("once", 1, stride=1)
