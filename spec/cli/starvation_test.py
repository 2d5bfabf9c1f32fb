"""Fails a typical run's host allocations in turn: one for each chain of callers, or all with STARVE_ALL=1."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, DEVICE, PATIENCE, Case

SUITE = """
    function test_right_values()
      local stream, out <close> = dev:stream(), dev:put(gpu.random("i32", 8), "out")
      stream:launch(defects:kernel "iota", { grid = 1, block = 8 }, 8, out):callback(function() end):sync()
      gpu.assert_equal(out, { 0, 1, 2, 3, 4, 5, 6, 7 })
    end
    function test_overrun() overrun() end
"""


class Starvation(Case):
    def run_suite(self, choice=None):
        """Gives the finished process, and the library's log."""
        log = Path(self.folder, f"{choice}.log")
        environment = {**self.environment, "LD_PRELOAD": str(BUILD / "spec/cli/libstarve.so"), "STARVE_LOG": str(log),
                       **({"STARVE": choice} if choice else {})}
        done = subprocess.run([self.program, "test", "--threads", "1", "--json", "/dev/null", "a_spec.lua"],
                              cwd=self.folder, env=environment, timeout=PATIENCE, check=False, encoding="utf-8",
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        lines = log.read_text().splitlines()
        log.unlink()
        return done, lines

    def choices(self):
        # A process's first allocation is NVIDIA's, before main, and their code does not check it.
        census = [line.rpartition(" ") for line in self.run_suite()[1] if line.split()[1] != "1"]
        if os.environ.get("STARVE_ALL"):
            return [choice for choice, _, _ in census]
        return list({callers: choice for choice, _, callers in reversed(census)}.values())

    def test_the_run_is_unchanged_or_says_that_memory_ran_out(self):
        self.suite(SUITE, head=DEVICE)
        self.assert_verdicts(self.results(".", status=1), {"test_right_values": "passed", "test_overrun": "oob_write"})
        usual = self.run_suite("nobody 0")[0].stdout
        choices = self.choices()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            runs = list(pool.map(self.run_suite, choices))
        failed = sum(log == ["failed"] for _, log in runs)
        print(f"{failed} allocations failed in turn")
        self.assertGreater(failed, 300)
        for choice, (done, _) in zip(choices, runs):
            with self.subTest(choice):
                self.assertIn(done.returncode, (1, 2), done.stdout)
                self.assertNotRegex(done.stdout, r"signal|internal error|\b2 passed")
                if done.stdout != usual:
                    self.assertRegex(done.stdout, "(?i)(host|enough|allocate) memory|out_of_memory")
