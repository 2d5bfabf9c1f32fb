"""Each limit of docs/limits.md holds at its edge, and past it comes a clear refusal within caps on memory and time."""

import zlib

from support import Case

MIB, GIB = 1 << 20, 1 << 30
HEAD = ".version 8.1\n.target sm_80\n.address_size 64\n"
LAUNCH = "dev:launch(dev:load('k.ptx'):kernel 'k', { grid = 1, block = 1 }, dev:alloc('u32', 1, 'out')) dev:sync()"


def kernel(body, before=""):
    return f"{HEAD}{before}\n.entry k(.param .u64 p) {{ .reg .u64 %p; ld.param.u64 %p, [p];\n{body}\n}}"


def recursion(depth):
    return kernel(f"call down, ({depth});", before="""
        .func down(.reg .u32 %n) { .reg .pred %more; .reg .u32 %less;
            sub.u32 %less, %n, 1; setp.ne.u32 %more, %less, 0; @%more call down, (%less); }""")


class Limits(Case):
    def run_quickly(self, *words, status, memory=GIB // 2):
        return self.run_capped("--threads", "1", *words, status=status, AS=memory, CPU=20).stderr

    def assert_refused(self, code, pattern, **caps):
        self.assertRegex(self.run_quickly("-e", code, status=1, **caps), pattern)

    def hide_assembler(self):
        """It would refuse the PTX before the parser or the emulator meets its own limit."""
        self.environment["GPUHARNESS_CUDA"] = str(self.folder)

    def sparse_file(self, name, size):
        (self.folder / name).parent.mkdir(exist_ok=True)
        with open(self.folder / name, "wb") as file:
            file.truncate(size)

    def test_a_long_file_is_refused_unread(self):
        self.write("includes.cu", '#include "a.h"\n')
        for name, limit, code, shown in (
                ("a.cu", GIB, "dev:load 'a.cu'", "1 GiB"),
                ("a.h", GIB, "dev:load 'includes.cu'", "1 GiB"),
                ("a.ptx", GIB, "dev:load 'a.ptx'", "1 GiB"),
                ("a.mlir", GIB, "gpu.triton.read 'a.mlir'", "1 GiB"),
                ("cache/a.json", 64 * MIB, "dev:load_triton 'cache/a.json'", "64 MiB"),
                ("a.npy", 16 * GIB, "gpu.load_npy 'a.npy'", "16 GiB")):
            with self.subTest(name):
                self.sparse_file(name, limit + 1)
                self.assert_refused(code, f"{name} is longer than the limit of {shown}")

    def test_a_file_without_an_end(self):
        self.assertIn("limit of 256 MiB", self.run_quickly("/dev/zero", status=2))
        self.assert_refused("gpu.load_npy '/dev/zero'", "/dev/zero is longer than the limit of 1 GiB", memory=2 * GIB)
        for call in ("gpu.load_npy", "gpu.triton.read"):
            self.assert_refused(f"{call} '/dev/zero'", "out_of_memory: no host memory to read /dev/zero")

    def test_a_triton_call_that_inflates_too_far(self):
        self.write("bomb.bin", zlib.compress(bytes(256 * MIB + 1), 1))
        self.assert_refused("gpu.triton.read 'bomb.bin'", "bomb.bin.*limit of 256 MiB", memory=GIB)

    def test_each_limit_on_ptx_at_its_edge(self):
        self.hide_assembler()
        for limit, make, refusal in (
                (200, lambda n: kernel("{" * (n - 1) + "}" * (n - 1)), "k.ptx:6.*scopes nest more than 200 deep"),
                (200, lambda n: kernel("", f".const .u8 x = {'(' * n}1{')' * n};"), "k.ptx:4.*nests more than 200"),
                (8, lambda n: kernel("", f".global .u8 x{'[1]' * n};"), "k.ptx:4.*at most 8 dimensions"),
                (32764, lambda n: kernel("", f".entry other(.param .b8 x[{n}]) {{}}"), "k.ptx:4.*at most 32764 bytes"),
                (4096, recursion, "illegal_address: stack overflow: calls are 4097 deep"),
                (500, lambda n: kernel("".join(f".shared .u8 s{i}; st.shared.u8 [s{i}], 0;" for i in range(n))),
                 "unsupported: .*500")):
            with self.subTest(refusal):
                self.write("k.ptx", make(limit))
                self.run_quickly("-e", LAUNCH, status=0)
                self.write("k.ptx", make(limit + 1))
                self.assert_refused(LAUNCH, refusal)

    def test_ptx_that_asks_for_much_in_few_words(self):
        self.hide_assembler()
        for text, refusal in (
                (kernel("{" * 1000000), "scopes nest"),
                (kernel("", ".global .u8 x[2][1 << 30] = {{1}, {2}};"), "limit of 256 MiB"),
                (kernel("", ".global .u64 x[1 << 30][1 << 30];"), "limit of 1 TiB"),
                (kernel("st.global.u8 [x], 0;", ".global .u8 x[1 << 39];"), "out_of_memory"),
                (kernel(".local .u8 x[1 << 30]; st.local.u8 [x], 0;"), "local memory")):
            with self.subTest(refusal):
                self.write("k.ptx", text)
                self.assert_refused(LAUNCH, refusal)

    def test_registers_count_only_while_they_are_in_use(self):
        self.hide_assembler()
        self.write("k.ptx", kernel(".reg .u32 %r<2000000000>; mov.u32 %r1999999999, 1; st.global.u32 [%p], %r1999999999;"))
        self.run_quickly("-e", LAUNCH, status=0)
        count = (1 << 17) + 1
        self.write("k.ptx", kernel(f".reg .u32 %r<{count}>;" + "".join(f"ld.global.u32 %r{i}, [%p];\n" for i in range(count))
                                   + "".join(f"st.global.u32 [%p], %r{i};\n" for i in range(count))))
        self.assert_refused(LAUNCH, "unsupported: .*more than 131072 registers")

    def test_a_long_chain_of_inlined_calls(self):
        self.hide_assembler()
        lines = "".join(f".loc 1 {n + 1} 1, function_name $f, inlined_at 1 {n} 1\nld.global.u32 %r, [%p];\n" for n in range(1, 20000))
        self.write("k.ptx", kernel(f".reg .u32 %r;\n.loc 1 1 1\n{lines}st.global.u32 [%p+4], %r;", '.file 1 "a.cu"'))
        self.assertEqual(self.run_quickly("-e", LAUNCH, status=1).count("inlined at"), 32)

    def test_findings_beyond_those_kept_still_count(self):
        self.write("k.ptx", kernel("st.global.u32 [%p+4], 0;\n" * 1001))
        self.run_quickly("-e", f"{LAUNCH} assert(#gpu.take_findings() == 1001)", status=0)
        self.assert_refused(f"for _ = 1, 101 do {LAUNCH} end gpu.expect('oob_write', gpu.check)", "more than 100000 findings")

    def test_sizes_that_a_script_asks_for(self):
        for code, refusal in (("gpu.array('f64', 1 << 40)", "out_of_memory"), ("dev:alloc('f64', 1 << 40)", "out_of_memory"),
                              ("gpu.random('f32', 1 << 61)", "does not fit"), ("string.rep('x', 1 << 30)", "not enough memory"),
                              ("local all = {} for i = 1, 1e9 do all = { all } end", "out of host memory"),
                              ("local function down() down() end down()", "stack overflow")):
            with self.subTest(code):
                self.assert_refused(code, refusal)
