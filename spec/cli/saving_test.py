"""What the program writes is whole or absent, and a cache that cannot be used costs only time."""

import json
import os

from support import DEVICE, Case

SAVE = "gpu.save_npy('out/file', gpu.array('f32', 1000))"


class Outputs(Case):
    def setUp(self):
        super().setUp()
        self.write("out/file", "old")
        self.file = self.folder / "out/file"

    def assert_untouched(self):
        self.assertEqual((os.listdir(self.file.parent), self.file.read_text()), (["file"], "old"))

    def test_a_write_that_runs_out_of_room_leaves_the_old_file(self):
        self.assertIn("out/file: File too large", self.run_capped("-e", SAVE, status=1, FSIZE=2000).stderr)
        self.assert_untouched()

    def test_a_report_that_runs_out_of_room_leaves_no_old_verdict(self):
        self.suite("for n = 1, 30 do _G['test' .. n] = function() end end")
        for flag in ("--json", "--junit"):
            with self.subTest(flag):
                self.write("out/file", "old")
                done = self.run_capped("test", flag, "out/file", ".", status=2, FSIZE=2000)
                self.assertIn("out/file: File too large", done.stderr)
                self.assertIn("the run did not finish", self.file.read_text())
                self.run_capped("test", flag, "out/file", ".", status=2, FSIZE=10)
                self.assertEqual(os.listdir(self.file.parent), [])

    def test_a_trace_that_runs_out_of_room_leaves_the_old_file(self):
        done = self.run_capped("--trace", "out/file", "-e", "for n = 1, 100 do dev:put('i32', { n }) end", status=2, FSIZE=2000)
        self.assertIn("File too large", done.stderr)
        self.assert_untouched()

    def test_a_reader_of_the_old_file_keeps_it(self):
        with self.file.open() as reader:
            self.run_program("-e", SAVE, status=0)
            self.assertEqual(reader.read(), "old")
        self.assertEqual(self.file.stat().st_size, 128 + 4000)

    def test_links_and_permissions_stay(self):
        self.file.chmod(0o640)
        (self.folder / "link").symlink_to("out/file")
        self.run_program("--json", "link", "-e", "", status=0)
        self.assertEqual(json.loads(self.file.read_text())["passed"], 1)
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o640)

    def test_standard_output_is_added_to(self):
        with self.file.open("a") as log:
            self.run_program("--json", "/dev/stdout", "-e", "", status=0, stdout=log)
        self.assertEqual(json.loads(self.file.read_text().removeprefix("old"))["passed"], 1)

    def test_a_place_that_cannot_be_written_is_named(self):
        for path, cause in (("out", "it is a folder"), ("none/file", "No such file"), ("/dev/full", "No space left")):
            errors = self.run_program("-e", f"gpu.save_npy('{path}', gpu.array('f32', 1))", status=1).stderr
            self.assertRegex(errors, f"cannot write .*{path}: {cause}")


class Cache(Case):
    def setUp(self):
        super().setUp()
        self.cache = self.folder / "cache"
        self.environment["GPUHARNESS_CACHE"] = str(self.cache)
        self.write("k.cu", "__global__ void k(int *x) { *x = 42; }")
        self.write("k.lua", """
            local dev = require("gpuharness").device()
            local x = dev:alloc("i32", 1)
            dev:launch(dev:load("k.cu"):kernel "k", { grid = 1, block = 1 }, x)
            print(x[1])
        """)

    def assert_runs(self, **caps):
        done = self.run_capped("k.lua", status=0, **caps)
        self.assertEqual(done.stdout, "42\n")
        self.assertRegex(done.stderr, r"\APASS [^\n]*\n\Z")

    def entries(self):
        return {path: path.read_bytes() for path in self.cache.rglob("*") if path.is_file() and path.stat().st_size}

    def test_a_full_one(self):
        done = self.run_capped("k.lua", status=0, FSIZE=200)
        self.assertEqual(done.stdout, "42\n")
        self.assertRegex(done.stderr, r"PASS .*; not assembled: k.cu\n")  # the assembler's input has no room either
        self.assertEqual(self.entries(), {})

    def test_one_that_cannot_be_made(self):
        for place in ("/proc/cache", "/dev/null", str(self.folder / "k.cu/cache")):
            self.environment["GPUHARNESS_CACHE"] = place
            self.assert_runs()

    def test_no_home(self):
        for name in ("GPUHARNESS_CACHE", "XDG_CACHE_HOME", "HOME"):
            self.environment.pop(name, None)
        self.assert_runs()

    def test_a_damaged_entry_is_replaced(self):
        self.assert_runs()
        (path, whole), = (entry for entry in self.entries().items() if b".entry" in entry[1])
        self.assertIn(b"42", whole)
        for damage in (lambda: path.write_bytes(whole[:len(whole) // 2]), lambda: path.write_bytes(whole.replace(b"42", b"43")),
                       lambda: path.write_bytes(bytes(len(whole))), lambda: os.mkfifo(path), path.mkdir,
                       lambda: path.symlink_to("/dev/zero")):
            path.unlink()
            damage()
            self.assert_runs()
            self.assertEqual(len(path.read_bytes()), len(whole))
