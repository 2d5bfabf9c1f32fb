"""gpuharness selftest"""

import re
import shutil
import subprocess

from support import PATIENCE, PROGRAM, Case

FINDINGS = {"oob_write", "oob_read", "stream_race", "use_after_free", "uninitialized", "data_race",
            "barrier_divergence", "bad_warp_mask", "illegal_address", "misaligned", "device_assert", "trap"}


def kinds_with(verdict, output):
    return set(re.findall(rf"(?m)^  \S.* (\w+) +{verdict}$", output))


class Selftest(Case):
    def test_the_program_alone_catches_every_kind(self):
        shutil.copy(PROGRAM, self.folder / "gpuharness")
        done = subprocess.run(["./gpuharness", "selftest", "--device", "emu"], cwd=self.folder, env={},
                              capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertLessEqual(FINDINGS, kinds_with("caught", done.stdout))
        self.assertRegex(done.stdout, r"\n\d+ caught, 0 missed, 0 not detectable\n$")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["gpuharness"])

    def test_the_program_needs_only_the_c_library(self):
        dynamic = subprocess.run(["readelf", "--dynamic", PROGRAM], capture_output=True, text=True, check=True).stdout
        needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", dynamic))
        if "libasan" in needed:
            self.skipTest("a sanitizer brings libraries of its own")
        self.assertIn("libc", needed)
        self.assertLessEqual(needed, {"libc", "libm", "libdl", "librt", "libpthread", "ld-linux-x86-64"})

    def test_guards_alone_say_what_they_cannot_detect(self):
        output = self.run_program("selftest", "--checks", "none", status=0).stdout
        self.assertEqual(kinds_with("not detectable", output),
                         {"oob_write", "oob_read", "uninitialized", "data_race", "barrier_divergence", "bad_warp_mask"})
        self.assertLessEqual({"oob_write", "stream_race", "illegal_address"}, kinds_with("caught", output))

    def test_a_correct_twin_that_fails_is_a_false_alarm(self):
        output = self.run_program("selftest", "--transfer-guard", "disallow_explicit", status=1).stdout
        self.assertRegex(output, r"write just past the end +oob_write +false alarm\n +transfer_disallowed: ")
        self.assertRegex(output, r"\d+ false alarms\n$")

    def test_an_operand_is_refused(self):
        self.assertIn("takes no operand", self.run_program("selftest", "now", status=2).stderr)
