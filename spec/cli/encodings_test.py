"""Files as people save them, and the locales they work in, give the same results as clean ones."""

import json
import subprocess

from support import DEVICE, HERE, Case

MARK = b"\xef\xbb\xbf"

# Each takes a file whose comments hold the word "cafe".
WAYS = {
    "clean": lambda text: text,
    "mark": lambda text: MARK + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "unended": lambda text: text.rstrip(b"\n"),
    "latin": lambda text: text.replace(b"cafe", b"caf\xe9"),
    "all": lambda text: MARK + text.rstrip(b"\n").replace(b"cafe", b"caf\xe9").replace(b"\n", b"\r\n"),
}

HEADER = b"""// cafe
#define STEP \\
    4
__device__ void store(int *out) {
    out[STEP] = 1; // cafe
}
"""

SOURCE = b"""#include "store.H" // cafe
__global__ void k(int *out) {
    store(out);
    out[-1] = __LINE__;
} // cafe
"""

PTX = b""".version 7.0 // cafe
.target sm_75
.address_size 64
.visible .entry k(.param .u64 out) {
    .reg .u64 %out; /* cafe */
    ld.param.u64 %out, [out];
    st.global.u32 [%out+16], 1;
} // cafe
"""

LAUNCH = """
    local gpu = require "gpuharness"
    local dev = gpu.device()
    dev:launch(dev:load(arg[1]):kernel "k", { grid = 1, block = 1 }, dev:alloc("i32", 4, "out"))
    local lines = {}
    for _, found in ipairs(gpu.take_findings()) do
      table.insert(lines, ("%s:%d %d"):format(found.file, found.line, found.element))
    end
    table.sort(lines)
    print(table.concat(lines, "\\n"))
"""

FOLDER = "dé jà vu"


class Sources(Case):
    def findings(self, path):
        printed = self.run_program(self.write("launch.lua", LAUNCH), path, status=0).stdout
        return printed.replace(f"{self.folder}/", "").splitlines()

    def check_cuda(self, way, folder=FOLDER):
        self.write(f"{folder}/store.H", WAYS[way](HEADER))
        path = self.write(f"{folder}/K.CU", WAYS[way](SOURCE))
        self.assertEqual(self.findings(path), [f"{path}:4 -1", f"{folder}/store.H:5 4"])

    def test_cuda_and_its_headers(self):
        self.environment["GPUHARNESS_COMPILER"] = "nvrtc"
        for way in WAYS:
            with self.subTest(way):
                self.check_cuda(way)

    def test_cuda_through_nvcc(self):
        self.environment["GPUHARNESS_COMPILER"] = "nvcc"
        self.check_cuda("all")

    def test_nvcc_in_a_folder_whose_name_is_not_utf_8(self):
        self.environment["GPUHARNESS_COMPILER"] = "nvcc"
        self.write("caf\udce9/store.H", HEADER)
        path = self.write("caf\udce9/k.cu", SOURCE)
        self.assertIn("store.H:5   out[STEP] = 1;", self.run_program(
            "-e", f"dev:launch(dev:load('{path}'):kernel 'k', {{grid = 1, block = 1}}, dev:alloc('i32', 4))", status=1).stderr)

    def test_ptx(self):
        for way, save in WAYS.items():
            with self.subTest(way):
                path = self.write(f"{FOLDER}/K.PTX", save(PTX))
                self.assertEqual(self.findings(path), [f"{path}:7 4"])

    def test_a_report_quotes_the_line_without_its_ending(self):
        self.write("store.H", WAYS["all"](HEADER))
        self.write("k.cu", WAYS["all"](SOURCE))
        errors = self.run_program("-e", "dev:launch(dev:load('k.cu'):kernel 'k', {grid = 1, block = 1}, dev:alloc('i32', 4))",
                                  status=1).stderr
        self.assertIn("k.cu:4   out[-1] = __LINE__;\n", errors)
        self.assertIn("store.H:5   out[STEP] = 1; // caf\\xE9\n", errors)

    def test_scripts_and_what_they_load(self):
        for way, save in WAYS.items():
            with self.subTest(way):
                self.write(f"{FOLDER}/part.lua", save(b"-- cafe\nreturn debug.getinfo(1).currentline .. [[\na\nb]]\n"))
                path = self.write(f"{FOLDER}/MAIN.LUA", save(
                    b"#!/usr/bin/env gpuharness\nprint(require 'part', dofile 'part.lua') -- cafe\nerror 'here'\n"))
                done = self.run_program(path, status=1)
                self.assertEqual(done.stdout, "2a\nb\t2a\nb\n")
                self.assertIn(f"{path}:3: here", done.stderr)

    def test_suites_are_found_in_any_letter_case(self):
        self.write(f"{FOLDER}/NORM_SPEC.LUA", WAYS["all"](b"-- cafe\nfunction test_a() end\n"))
        self.assertEqual(self.results(".", status=0)["test_a"]["line"], 2)

    def test_dumps(self):
        for name in ("ffi.hlo", "ffi.mlir", "legacy.hlo", "legacy.mlir"):
            text = (HERE.parent / "data/triton" / name).read_bytes() + b"// cafe\n"
            calls = {way: json.loads(self.run_program("inspect", "--json", self.write(f"{FOLDER}/{name.upper()}", save(text)),
                                                      status=0).stdout)["calls"] for way, save in WAYS.items()}
            self.assertEqual(calls, dict.fromkeys(WAYS, calls["clean"]), name)

    def test_tritons_cache(self):
        for file in (HERE.parent / "lua/kernels/triton").glob("add.*"):
            self.write(f"{FOLDER}/{file.name}", WAYS["all"](file.read_bytes()))
        self.run_program("-e", f"lu.assertEquals(#dev:load_triton('{FOLDER}').params, 4)", status=0)

    def test_utf_16_is_refused_by_name(self):
        self.write("includes.cu", SOURCE)
        for name, text, words, status in (
                ("a.lua", b"x = 1", ["a.lua"], 1),
                ("b.lua", b"x = 1", ["-e", "require 'b'"], 1),
                ("a.cu", SOURCE, ["-e", "dev:load 'a.cu'"], 1),
                ("store.H", HEADER, ["-e", "dev:load 'includes.cu'"], 1),
                ("a.ptx", PTX, ["-e", "dev:load 'a.ptx'"], 1),
                ("a.mlir", (HERE.parent / "data/triton/ffi.mlir").read_bytes(), ["inspect", "a.mlir"], 2)):
            with self.subTest(name):
                self.write(name, text.decode().encode("utf-16"))
                self.assertRegex(self.run_program(*words, status=status).stderr, f"{name}.*UTF-16")


class Locales(Case):
    """Turkish has a decimal comma, and a capital I whose small letter is not i."""

    BODY = """
        function TestIsFound() gpu.assert_close(gpu.array("f32", { 1.5 }), { 2.25 }) end
        function test_overrun() overrun() end
        function test_literals()
          local k = dev:compile [[__global__ void k(float *x) { *x += 0.25f; printf("%.2f\\n", *x); }]]:kernel "k"
          local x = dev:put("f32", { 1.5 })
          dev:launch(k, { grid = 1, block = 1 }, x)
          error(tostring(x))
        end
    """

    def setUp(self):
        super().setUp()
        subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", self.folder / "tr_TR"], check=True)
        self.environment["LOCPATH"] = str(self.folder)

    def run_suite(self, locale, first_line=""):
        self.environment["LC_ALL"] = locale
        self.suite(self.BODY, head=first_line + DEVICE, name="I_SPEC.LUA")
        tests = self.results("--timeout", "30.5", "--trace", "trace.json", "--junit", "report.xml", ".", status=1)
        self.assertTrue(json.loads((self.folder / "trace.json").read_text()))
        self.assertNotRegex((self.folder / "report.xml").read_text(), r'time="\d+,')
        return {name: ([failure["text"] for failure in test["failures"]], test["output"]) for name, test in tests.items()}

    def test_the_environments_and_a_scripts_own(self):
        expected = self.run_suite("C")
        self.assertIn("is 1.5, expected 2.25", expected["TestIsFound"][0][0])
        self.assertEqual(expected["test_literals"][1], "1.75\n")
        self.assertEqual(self.run_suite("tr_TR"), expected)
        self.assertEqual(self.run_suite("missing"), expected)
        self.assertEqual(self.run_suite("tr_TR", "assert(os.setlocale '') "), expected)
