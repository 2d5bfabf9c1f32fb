"""`gpuharness inspect`, and the encoder against Google's protoc."""

import json
import shutil
import subprocess
import unittest
import zlib

from support import HERE, Case

CALLS = HERE.parent / "data/triton"
CACHE = HERE.parent / "lua/kernels/triton"


class Inspect(Case):
    def inspect(self, *words, status=0):
        done = self.run_program("inspect", *map(str, words), status=status)
        return done.stderr if status else done.stdout

    def encode(self, name, fields):
        code = f"local file <close> = io.open('{name}', 'wb') file:write(gpu.triton.encode {{ {fields} }})"
        self.run_program("-e", code, status=0)
        return name

    def test_a_dump_shows_types_and_shapes_without_a_device(self):
        self.environment["GPUHARNESS_DEVICE"] = "cuda:99"
        text = self.inspect(CALLS / "ffi.mlir")
        for line in ['call 1 "add", at line 3', "grid 2 x 1 x 1, 4 warps", "n: i32 = 300", "f32 = 0.1\n",
                     "out: array of f32 [3 x 100], operand, multiple of 16, first 1200 bytes zeroed",
                     r'metadata "\x00\xFF\x1B[31m"']:
            self.assertIn(line, text)

    def test_json(self):
        (call,) = json.loads(self.inspect("--json", "--call", 2, CALLS / "legacy.hlo"))["calls"]
        self.assertEqual((call["name"], call["metadata_hex"], call["grid"]),
                         ("every scalar", "00ff1b5b33316d", [1, 1, 1]))
        self.assertEqual(call["parameters"][0]["shape"], [7])
        self.assertEqual([parameter["value"] for parameter in call["parameters"][1:6]],
                         [True, -7, 2**32 - 1, -(2**40), str(2**63)])
        (tuned,) = json.loads(self.inspect(CALLS / "tuned.bin", "--json"))["calls"]
        self.assertEqual([config["description"] for config in tuned["configs"]], ["masked", "one too many"])

    def test_a_tensor_descriptor_stands_for_a_buffer(self):
        dump = CALLS / "descriptor.mlir"
        self.assertIn("tensor_descriptor of f32 [3 x 100], in blocks of 2 x 32, operand", self.inspect(dump))
        self.assertIn('buffers[2] = dev:alloc("f16", 300', self.inspect("--scenario", dump))
        source, result = json.loads(self.inspect("--json", dump))["calls"][0]["parameters"]
        self.assertEqual((source["shape"], result["shape"]), ([3, 100], [300]))
        self.assertEqual(source["descriptor"], {"elem_type": 7, "swizzle": 3, "oob_fill": 0, "shape": [3, 100],
                                                "strides": [100, 1], "block_shape": [2, 32]})

        read = f"gpu.triton.read([[{dump}]])[1]"
        again = self.encode("a.bin", f"kernel_name = 'k', ptx = '', grid = 1, parameters = {read}.parameters")
        self.assertEqual(json.loads(self.inspect("--json", again))["calls"][0]["parameters"][0]["descriptor"],
                         source["descriptor"])
        replay = f"dev.default_stream:replay({read}, dev:alloc('f32', 300), dev:alloc('f16', 300))"
        self.assertRegex(self.run_program("-e", replay, status=1).stderr, "unsupported.*parameter 1.*need sm_90")

    def test_a_tensor_descriptor_has_one_rank(self):
        # A call whose one parameter is a descriptor with a size, but no stride.
        self.write("a.bin", zlib.compress(bytes.fromhex("0a0b 0a00 2a07 4a05 0a03 1a0109")))
        self.assertIn("not 1, 0 and 0", self.inspect("a.bin", status=2))
        for fields, cause in [("shape = { 1 }", "same length"), ("shape = { 1, 1, 1, 1, 1, 1 }", "may have 5")]:
            code = f"gpu.triton.encode {{ kernel_name = 'k', ptx = '', grid = 1, parameters = {{ {{ {fields}, "
            self.assertIn(cause, self.run_program("-e", code + "type = 'tensor_descriptor' } } }", status=1).stderr)

    def test_ptx_comes_out_as_it_went_in(self):
        self.assertEqual(self.inspect("--ptx", CALLS / "scalars.bin"), (CACHE / "scalars.ptx").read_text())
        self.assertEqual(self.inspect("--ptx", "--config", 2, CALLS / "tuned.bin"),
                         (CACHE / "add_one_too_many.ptx").read_text())
        self.assertIn("// --call 2 --config 1\n", self.inspect("--ptx", CALLS / "ffi.hlo"))

    def test_scenarios_run_as_they_are(self):
        for name in ["ffi.hlo", "legacy.mlir", "scalars.bin"]:
            awkward = self.write('a "b\\ é.txt', (CALLS / name).read_bytes())
            scenario = self.inspect("--scenario", awkward)
            self.assertEqual("a guess" in scenario, name.endswith("bin"))
            self.run_program(self.write("sub/replay.lua", scenario), status=0)

    def test_names_stay_text(self):
        hostile = r'"]]\nos.exit(7)\r\27[2J\255"'
        blob = self.encode("a.bin", f"name = {hostile}, kernel_name = {hostile}, ptx = '', grid = 1")
        for flags in [[], ["--json"], ["--scenario"]]:
            text = self.inspect(*flags, blob)
            self.assertNotRegex(text, "[\x1b\r]|\nos.exit")
        self.run_program(self.write("replay.lua", text), status=1)

    def test_kernel_files(self):
        source = self.write("k.cu", """
            extern "C" __global__ void copy(const T *from, T *to) { *to = *from; }
            template <int N> __global__ void fill(int *out) { *out = N; }
        """)
        text = self.inspect(source, "-DT=float", "--kernel", "fill<3>")
        for line in ["kernel copy\n", "from: const T *, read\n", "kernel fill<3> (_Z4fillILi3EEvPi)",
                     "template fill<...>"]:
            self.assertIn(line, text)
        (kernel,) = json.loads(self.inspect("--json", CACHE / "add.ptx"))["kernels"]
        self.assertEqual([parameter["type"] for parameter in kernel["parameters"]],
                         3 * ["pointer"] + ["u32"] + 2 * ["pointer"])

    def test_a_cache_with_a_bad_entry(self):
        for name in ["add", "transpose"]:
            (self.folder / "cache" / name.upper()).mkdir(parents=True)
            for file in CACHE.glob(f"{name}.*"):
                shutil.copy(file, self.folder / "cache" / name.upper())
        self.write("cache/ADD/__grp__add.json", '{"child_paths": {}}')
        self.write("cache/AMD/k.json", '{"name": "k", "num_warps": 4, "shared": 0, "target": {"backend": "hip"}}')
        self.write("cache/AMD/k.hsaco", "")
        add, amd, _ = json.loads(self.inspect("--json", "cache"))["kernels"]
        self.assertEqual([parameter["name"] for parameter in add["parameters"]], ["x", "y", "out", "n"])
        self.assertIn("ROCm", amd["problem"])
        self.assertIn("columns: i32, multiple of 16", self.inspect("cache/TRANSPOSE"))
        self.run_program("-e", "assert(#dev:load_triton('cache/ADD').params == 4)", status=0)
        self.write("cache/ADD/add.json", '{"name": ')
        self.assertIn("add.json: bad JSON at line 1", self.inspect("cache/ADD", status=2))

    def test_bad_input(self):
        self.write("cut.bin", (CALLS / "tuned.bin").read_bytes()[:-9])
        for words, cause in [(["absent"], "No such file"), (["cut.bin"], "cut.bin: the Triton call is cut short"),
                             ([], "one file"), (["--jsno", "a"], "--jsno"), (["--json", "--ptx", "a"], "choose one"),
                             (["--call", "x", "a"], '"x"'), (["--call", 3, CALLS / "ffi.hlo"], "no call 3"),
                             (["--scenario", CACHE / "add.ptx"], "need a Triton call"), (["."], "no Triton kernel")]:
            self.assertIn(cause, self.inspect(*words, status=2))

    def test_flags_may_be_cut_short_and_a_refusal_writes_nothing(self):
        path = self.write("a.bin", (CALLS / "tuned.bin").read_bytes())
        self.assertEqual(self.inspect("--js", "--device", "any", "--call=1", path), self.inspect("--json", path))
        self.assertIn("unknown flag --c;", self.inspect("--json", path, "--c", status=2))
        self.assertEqual((self.folder / path).read_bytes(), (CALLS / "tuned.bin").read_bytes())

    @unittest.skipUnless(shutil.which("protoc"), "needs protoc")
    def test_protoc_reads_what_encode_writes(self):
        self.encode("a.bin", """name = "n", kernel_name = "k", ptx = "p", grid = { 2, 3 }, num_warps = 8, shared = 64,
            parameters = { { type = "array", ptr_divisibility = 16 }, { type = "i32", value = 0 },
                           { type = "f32", value = 1 } }""")
        text = subprocess.run(["protoc", "--decode_raw"], input=zlib.decompress((self.folder / "a.bin").read_bytes()),
                              stdout=subprocess.PIPE, check=True).stdout.decode()
        self.assertEqual(" ".join(text.split()), '1 { 1 { 1: "k" 2: 8 3: 64 4: "p" 10: 1 } 2: 2 3: 3 4: 1 '
                                                 '5 { 1 { 2: 16 } } 5 { 3: 0 } 5 { 7: 0x3f800000 } } 4: "n"')
