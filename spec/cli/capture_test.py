"""--capture saves a launch as a scenario that gives the same finding alone."""

import shutil
import tempfile
from pathlib import Path

from capture import SOURCES, nvcc
from support import BUILD, HERE, Case

SAME = ("kind", "kernel", "file", "line", "quote", "buffer", "byte_offset", "space", "block", "thread")
START = 'local gpu = require "gpuharness"\nlocal dev = gpu.device()\n'


class CaptureCase(Case):
    def findings(self, *words, cwd="."):
        self.errors = self.run_program(*words[:-1], "--json", str(self.folder / "report.json"), *words[-1].split(),
                                       status=1, cwd=cwd).stderr
        return [{key: failure.get(key) for key in SAME} for failure in self.report()["tests"][0]["failures"]]

    def replay(self, folder):
        """Moves a capture, and runs it from a third place."""
        moved = Path(tempfile.mkdtemp(dir=self.folder)) / "moved"
        shutil.move(self.folder / folder, moved)
        return self.findings("test", str(moved / "scenario.lua"), cwd="/")


class Programs(CaptureCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.source, cls.built = Path(folder.name) / "launches.cu", Path(folder.name) / "launches"
        shutil.copy(SOURCES / "launches.cu", cls.source)
        nvcc("--cudart=shared", "-g", "-lineinfo", cls.source, "-o", cls.built)

    def capture(self, case):
        return self.findings("run", "--capture", "saved", f"{self.built} {case}")

    def test_each_kind_of_data(self):
        for case, folder, kind, offset in [
            ("before", "before", "oob_write", 44), ("interior", "interior", "oob_write", 64),
            ("by_value", "by_value", "oob_write", 44), ("wide", "wide", "oob_write", 84),
            ("walk", "walk", "oob_write", 560), ("variables", "variables", "oob_write", 100),
            ("undefined", "undefined", "uninitialized", None), ("follow", "follow", "use_after_free", None),
            ("freed", "stray", "use_after_free", None), ("wild", "stray", "illegal_address", None),
            ("managed", "before", "oob_write", 52), ("shared", "shared", "oob_write", 32),
            ("peer", "stray", "illegal_address", None), ("spin", "spin", "deadlock", None),
            ("fault", "fault", "trap", None), ("named", "ns_named_int_9", "oob_write", 36),
            ("registered", "before", "oob_write", 32),
        ]:
            with self.subTest(case):
                original = self.capture(case)
                self.assertIn(f"saved/{folder}/scenario.lua", self.errors)
                first = next(finding for finding in original if finding["kind"] == kind)
                self.assertIn(offset, (None, first["byte_offset"]))
                self.assertEqual(self.replay(f"saved/{folder}"), original)

    def test_a_free_on_a_stream_becomes_a_plain_one(self):
        for findings in self.capture("freed_in_order"), self.replay("saved/stray"):
            self.assertEqual([finding["kind"] for finding in findings], ["use_after_free"])

    def test_on_the_stand_in(self):
        self.program, self.environment["GPUHARNESS_DEVICE"] = OnTheStandIn.program, "cuda"
        for case, folder in ("managed", "before"), ("variables", "variables"), ("walk", "walk"), ("freed", "stray"):
            with self.subTest(case):
                original, = self.capture(case)
                again, = self.replay(f"saved/{folder}")
                same = ["kind"] if case == "freed" else ["kind", "buffer", "byte_offset"]
                self.assertEqual([again[key] for key in same], [original[key] for key in same])

    def test_what_takes_two_operations_is_said_not_to_be_captured(self):
        for case, kind in ("race", "stream_race"), ("early_free", "use_after_free"):
            self.capture(case)
            self.assertRegex(self.errors, f"the {kind} at .* was not captured: it takes two operations")

    def test_a_gpu_does_not_say_that_peer_access_was_missing(self):
        self.program, self.environment["GPUHARNESS_DEVICE"] = OnTheStandIn.program, "cuda"
        self.environment["STANDIN_DEVICES"] = "2"
        self.capture("peer")
        self.assertIn("may not repeat the illegal_address: another device's", self.errors)
        self.assertNotIn("captured stray", self.errors)

    def test_a_fault_on_a_gpu_names_no_call(self):
        self.program, self.environment["GPUHARNESS_DEVICE"] = OnTheStandIn.program, "cuda"
        self.assertIn("(cudaErrorIllegalAddress)", self.run_program("run", self.built, "wild", status=1).stderr)

    def test_a_pattern_that_matches_nothing(self):
        for pattern, is_idle in ("^none", True), ("^bef", False):
            done = self.run_program("run", "--capture", "saved", "--capture-kernel", pattern, self.built, "before",
                                    status=1)
            self.assertEqual("matches no kernel" in done.stderr, is_idle)

    def test_the_source_may_go(self):
        original = self.capture("before")
        self.addCleanup(self.source.rename(self.source.with_suffix(".gone")).rename, self.source)
        self.assertIn("index[0]++", original[0]["quote"])
        self.assertEqual(self.replay("saved/before"), original)

    def test_nothing_that_is_there_is_lost(self):
        self.write("saved/before/scenario.lua", "mine")
        self.write("saved/before-2", "mine too")
        self.assertEqual(self.capture("before"), self.replay("saved/before-3"))
        self.assertEqual((self.folder / "saved/before/scenario.lua").read_text(), "mine")
        self.assertEqual((self.folder / "saved/before-2").read_text(), "mine too")

    def test_clean_launches_are_saved_only_on_request(self):
        self.run_program("run", "--capture", "saved", self.built, "clean", status=0)
        self.assertEqual(list((self.folder / "saved").iterdir()), [])
        done = self.run_program("run", "--capture", "saved", "--capture-kernel", "^cl", self.built, "clean", status=0)
        self.assertIn("only 10 launches of clean", done.stderr)
        self.assertEqual(len(list((self.folder / "saved").iterdir())), 10)
        self.run_program("saved/clean-3/scenario.lua", status=0)
        data, = (self.folder / "saved/clean-3").glob("*.npy")
        self.run_program("-e", START + f'assert(gpu.load_npy("{data}"):view(0, 1, "i32")[1] == 10)', status=0)

    def test_a_folder_that_cannot_be_made(self):
        self.write("file", "")
        done = self.run_program("run", "--capture", "file/below", self.built, "before", status=2)
        self.assertIn("cannot save captures in", done.stderr)


class Scenarios(CaptureCase):
    def assert_replays(self, kernel, rest, *flags):
        self.write("a.lua", START + f"local k = dev:compile [[{kernel}]]:kernel 'k'\n" + rest)
        original = self.findings("test", "--capture", "saved", *flags, "a.lua")
        self.assertEqual(self.replay("saved/k"), original)
        return original[0]

    def test_names_stay_text(self):
        name = r'"\"]]\n--[[\r\\ \0011 \255 ..os.exit(7)..\"/../x"'
        self.assert_replays('extern "C" __global__ void k(int *x, int *y, float f) { x[int(f)] = *y; }',
                            f'dev:launch(k, {{ grid = 1, block = 1 }}, dev:alloc("i32", 1, {name}), '
                            'dev:put("i32", { 1 }, "end"), 2.5)')

    def test_a_slice_is_still_a_bound(self):
        finding = self.assert_replays("__global__ void k(int *x) { x[2] = 1; }",
                                      'dev:launch(k, { grid = 1, block = 1 }, dev:alloc("i32", 9):slice(2, 2, "part"))')
        self.assertEqual((finding["buffer"], finding["byte_offset"]), ("part", 8))

    def test_the_seed(self):
        kernel = "__global__ void k(int *n, int *x) { if (atomicAdd(n, 1) == 0) x[1 + blockIdx.x] = 1; }"
        launch = 'dev:launch(k, { grid = 30, block = 1 }, dev:put("i32", { 0 }), dev:alloc("i32", 1))'
        offsets = {self.assert_replays(kernel, launch, "--seed", seed)["byte_offset"] for seed in "123"}
        self.assertGreater(len(offsets), 1)

    def test_strictness(self):
        finding = self.assert_replays("__global__ void k(int *x, int d) { if (7 / d > 1) *x = 1; }",
                                      'dev:launch(k, { grid = 1, block = 1 }, dev:alloc("i32", 1), 0)', "--strict")
        self.assertEqual(finding["kind"], "invalid_operation")

    def test_the_architecture_and_its_attributes(self):
        kernel = """#include <cooperative_groups.h>
            __global__ void k(int *x) { x[cooperative_groups::this_cluster().num_blocks()] = 1; }"""
        launch = 'dev:launch(k, { grid = 2, block = 1, cluster = 2, shared = 200000 }, dev:alloc("i32", 1))'
        self.assertEqual(self.assert_replays(kernel, launch, "--arch", "sm_90")["byte_offset"], 8)

    def test_a_launch_that_is_too_large(self):
        self.write("a.lua", START + """dev:launch(dev:compile "__global__ void k(char *x) { x[-1] = 1; }":kernel "k",
                                                  { grid = 1, block = 1 }, dev:alloc("u8", 1 << 31))""")
        done = self.run_program("--capture", "saved", "a.lua", status=1)
        self.assertIn("was not captured: it reaches more than 1024 MiB", done.stderr)
        self.assertEqual(list((self.folder / "saved").iterdir()), [])


class OnTheStandIn(CaptureCase):
    """A GPU's verdict comes later than the launch, and has no line."""

    program = str(BUILD / "gpuharness-standin")

    def test_a_late_finding_and_a_late_fault_find_their_launch(self):
        self.environment["GPUHARNESS_DEVICE"] = "cuda"
        self.write("a.lua", START + """
            local k = dev:compile "__global__ void k(int *n, int *x) { if (++*n == 3) x[1]=1; if (*n == 6) __trap(); }"
            local n, x = dev:put("i32", { 0 }, "n"), dev:alloc("i32", 1, "x")
            for _ = 1, 8 do dev:launch(k:kernel "k", { grid = 1, block = 1 }, n, x) end
        """)
        self.findings("test", "--capture", "saved", "a.lua")
        self.assertEqual(sorted(path.name for path in (self.folder / "saved").iterdir()), ["k", "k-2"])
        self.assertEqual([[each["kind"] for each in self.replay(f"saved/{name}")] for name in ("k", "k-2")],
                         [["oob_write"], ["trap"]])


class Format(CaptureCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(HERE / "../data/capture-1", self.folder / "old")

    def edit(self, old, new):
        path = self.folder / "old/scenario.lua"
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def test_version_1_stays_readable(self):
        self.assertEqual([(each["kind"], each["line"], each["byte_offset"]) for each in self.replay("old")],
                         [("oob_write", 7, 148), ("uninitialized", 8, 12)])

    def test_a_later_version_is_refused(self):
        self.edit("version = 1", "version = 1000, novelty = true")
        self.assertIn("format version 1000", self.run_program("old/scenario.lua", status=1).stderr)

    def test_data_of_another_size_is_refused(self):
        self.edit('"i32", 12,', '"i32", 13,')
        self.assertIn("has 48 bytes", self.run_program("old/scenario.lua", status=1).stderr)
