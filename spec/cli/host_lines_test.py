"""A program's findings name the user's own lines, however it was built."""

import re
import subprocess

from capture import SOURCES, compile_object, nvcc
from support import Case

SOURCE = SOURCES / "lines.cu"
MARKS = {mark[1]: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         if (mark := re.search(r"// (ALLOCATE|CASE \d)$", line))}


class HostLines(Case):
    def overruns(self, *command):
        """The places of each case's launch and allocation."""
        self.errors = self.run_program("run", "--json", "report.json", *command, status=1).stderr
        places = {}
        for failure in self.report()["tests"][0]["failures"]:
            places.setdefault(failure["byte_offset"] // 4, set()).add((failure["where"], failure["buffer"]))
        self.assertEqual({case: len(found) for case, found in places.items()}, dict.fromkeys(range(1, 8), 1), places)
        return {case: found.pop() for case, found in places.items()}

    def assert_lines(self, *command):
        for case, (where, buffer) in self.overruns(*command).items():
            line = f"lines.cu:{MARKS[f'CASE {case}']}"
            self.assertTrue(where.endswith(f"/{line}"), (case, where))
            self.assertRegex(buffer, f"^{line}\\b" if case == 6 else f"^lines.cu:{MARKS['ALLOCATE']} < {line}\\b")
        self.assertNotIn("-g", self.errors.split())

    def build(self, level):
        compile_object(SOURCE.name, self.folder / "lines.o", level)
        nvcc("--cudart=shared", self.folder / "lines.o", "-o", self.folder / "lines")

    def test_plain_code_and_its_fallbacks(self):
        self.build("-O0")
        self.assert_lines("./lines")
        for option, place in ("--strip-debug", r"entry\+0x"), ("--strip-all", r"lines\+0x"):
            subprocess.run(["strip", option, self.folder / "lines"], check=True)
            places = [found for case, found in self.overruns("./lines").items() if case <= 5]
            for where, _ in places:
                self.assertRegex(where, f"^{place}")
            self.assertEqual([len(set(column)) for column in zip(*places, strict=True)], [5, 5], places)
            self.assertEqual(len(re.findall(r"-g\b", self.errors)), 1, self.errors)

    def test_optimised_code_and_a_library_that_is_loaded_late(self):
        self.build("-O2")
        self.assert_lines("./lines")
        nvcc("--cudart=shared", "-shared", self.folder / "lines.o", "-o", self.folder / "late.so")
        self.assert_lines("./lines", "./late.so")
