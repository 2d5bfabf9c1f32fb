"""What scripts/gpu-check makes of a program's answers. The program here is a shell script that plays a GPU."""

import subprocess

from manual import ROOT, blocks_checked_by
from support import HERE, PATIENCE, Case

PROGRAM = r"""
    #!/bin/sh
    case "$*" in
      *devices) [ ! -e "$0.absent" ] || { echo "no NVIDIA driver"; exit 2; } ;;
      *selftest) echo "1 missed"; exit 1 ;;
      *capability*) echo true ;;
      *"hopper_results.lua compare"*) echo "attention: mismatch"; exit 1 ;;
      *probes.lua) echo printf_after_polling; echo variable_of_a_library ;;
      *printf_after_polling) printf 'host\ndevice\n' ;;
      *"--checks none"*) printf 'ok 1 - a\nnot ok 2 - b\nok 3 - c\n' ;;
      *"--device emu spec/lua") printf 'ok 1 - a\nok 2 - b\nok 3 - c\nok 4 - d\n' ;;
      *" spec/lua") printf 'ok 1 - a\nnot ok 2 - b\nok 3 - c # SKIP needs oob_read\n'; exit 1 ;;
      *"--device emu"*) printf 'add\t1 2\t3\nmul\t1 2\t1e3\ncvt\t1\t1\n' ;;
      *) printf 'add\t1 2\t3\nmul\t1 2\t1000\n' ;;
    esac
"""


class GpuCheck(Case):
    def check(self, status):
        program = self.folder / self.write("fake", PROGRAM)
        program.chmod(0o755)
        # With no toolkit on the path, the benchmarks compile nothing.
        environment = {"PATH": "/usr/bin:/bin", "CUDA_HOME": str(self.folder), "GPUHARNESS": "./fake"}
        done = subprocess.run([HERE / "../../scripts/gpu-check", "my report"], cwd=self.folder, env=environment,
                              capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return (self.folder / "my report/report.txt").read_text()

    def test_each_failure_is_reported_and_the_rest_go_on(self):
        report = self.check(status=1)
        for step in ("selftest", "driver-printf_after_polling", "driver-new_worker_after_a_fault_or_hang",
                     "specs-gpu", "verdicts-emu", "instructions", "hopper-results"):
            self.assertIn(f"\nFAILED {step} (", report)
        for step in ("driver-variable_of_a_library", "specs-emu", "verdicts-emu-unchecked", "hopper-specs"):
            self.assertIn(f"\nok     {step} (", report)
        for line in ("b: failed on gpu, passed on emu", "d: missing on gpu, passed on emu",
                     "1 agree, 2 differ, 1 skipped on one side", "mul of 1 2: 1000 on gpu, 1e3 on emu",
                     "1 agree, 1 differ, 1 left out on the GPU"):
            self.assertIn(line, report)
        self.assertLess(report.index("c: skipped on one side"), report.index("b: failed on gpu"))
        self.assertLess(max(report.index(f" {step} (") for step in ("specs-gpu", "instructions-gpu", "benchmarks")),
                        report.index(" specs-emu ("))

    def test_a_gpu_that_the_sanitizer_refuses_costs_only_its_row(self):
        self.write("fake", """
            #!/bin/sh
            if [ "$1" = test ]; then echo '"seconds": 2' >"$5"; else echo 1; fi
        """)
        self.write("compute-sanitizer", "#!/bin/sh\necho 'Error: Device not supported'; exit 1\n")
        for name in ("fake", "compute-sanitizer"):
            (self.folder / name).chmod(0o755)
        done = subprocess.run([HERE / "../../scripts/bench", "gpu_suite"], cwd=self.folder, check=True,
                              env={"PATH": f"{self.folder}:/usr/bin:/bin", "GPUHARNESS": "./fake"},
                              capture_output=True, encoding="utf-8", timeout=PATIENCE)
        self.assertRegex(done.stdout, "(?s)guarded suite.*Device not supported\n  skipped")

    def test_the_manuals_command_writes_the_report(self):
        (command,) = blocks_checked_by(self)
        (self.folder / self.write("fake", PROGRAM)).chmod(0o755)
        self.write("fake.absent", "")
        subprocess.run(["sh", "-c", f'"$0"/{command}', ROOT], cwd=self.folder, capture_output=True, timeout=PATIENCE,
                       env={"PATH": "/usr/bin:/bin", "GPUHARNESS": "./fake"}, check=False)
        self.assertIn("no NVIDIA driver", (self.folder / "report/report.txt").read_text())

    def test_without_a_gpu_it_stops_at_once(self):
        self.write("fake.absent", "")
        report = self.check(status=2)
        self.assertIn("no NVIDIA driver", report)
        self.assertNotIn("selftest", report)
