"""What a launch warns of, what named members cost, and which form of a Triton kernel a GPU gets."""

import json
import shutil
import subprocess
from pathlib import Path

from support import HERE, PROGRAM, TOOLKIT, Case

TRITON = HERE / "../lua/kernels/triton"
HEAD = 'local gpu = require "gpuharness"; local dev, ONE = gpu.device(), { grid = 1, block = 1 }\n'
KERNEL = 'dev:compile "struct P { float *y; int n; }; __global__ void k(P p, unsigned m) {}":kernel "k"'


class Arguments(Case):
    def script(self, body, *flags, status=0):
        return self.run_program(*flags, self.write("s.lua", HEAD + body), status=status).stderr

    def test_an_integer_of_the_other_sign_warns_once_and_fails_when_strict(self):
        body = f"for _ = 1, 3 do dev:launch({KERNEL}, ONE, gpu.struct {{ y = gpu.null, n = 1 }}, -1) end"
        said = self.script(body)
        self.assertEqual(said.count("argument 2 (unsigned int m) of k: -1 does not fit u32"), 1, said)
        self.assertIn("s.lua:2", said)
        self.script(body, "--strict", status=1)

    def test_a_member_warns_of_a_buffer_of_another_type(self):
        body = f"dev:launch({KERNEL}, ONE, gpu.struct {{ y = dev:alloc('TYPE', 1), n = 1 }}, 1)"
        self.assertIn("member y of argument 1 of k is float *, but got elements of f64",
                      self.script(body.replace("TYPE", "f64")))
        self.assertNotIn("warning", self.script(body.replace("TYPE", "f32")))

    def test_a_triton_kernel_warns_of_a_buffer_of_another_type(self):
        kernel = f"dev:load_triton {json.dumps(str(TRITON / 'narrow_scalars.json'), ensure_ascii=False)}"
        body = f"dev:launch({kernel}, {{ grid = 1 }}, dev:alloc('TYPE', 2), 1, 1)"
        self.assertIn("argument 1 of narrow_scalars points to f32, but got elements of i32",
                      self.script(body.replace("TYPE", "i32")))
        self.assertNotIn("warning", self.script(body.replace("TYPE", "f32")))

    def test_only_named_members_cost_a_second_compile_and_only_once(self):
        cache = self.folder / "cache"
        self.environment.update(GPUHARNESS_CACHE=str(cache))

        def debug_builds(members):
            self.script(f"dev:launch({KERNEL}, ONE, gpu.struct {{ {members} }}, 1)")
            return [path.stat().st_ino for path in cache.glob("*/*") if b".debug_info" in path.read_bytes()]

        self.assertEqual(debug_builds("gpu.null, gpu.scalar('i32', 1)"), [])
        first = debug_builds("y = gpu.null, n = 1")
        self.assertEqual(len(first), 1)
        self.assertEqual(debug_builds("y = gpu.null, n = 2"), first)


class TritonCubin(Case):
    """The cubin is made from PTX that reads the wrong parameter, so the result shows which form ran."""

    program = PROGRAM + "-standin"

    def setUp(self):
        super().setUp()
        self.environment.update(GPUHARNESS_DEVICE="cuda", STANDIN_ARCH="80")
        for path in TRITON.glob("narrow_scalars.*"):
            shutil.copy(path, self.folder)
        ptx = (self.folder / "narrow_scalars.ptx").read_text()
        edited = ptx.replace("[narrow_scalars_param_1]", "[narrow_scalars_param_2]")
        self.write("edited.ptx", "\n".join(".version 8.0" if line.startswith(".version") else line
                                           for line in edited.splitlines()))
        self.write("s.lua", HEAD + """local out = dev:alloc("f32", 2)
            dev:launch(dev:load_triton "narrow_scalars.json", { grid = 1 }, out, 1, 2)
            print(out[1] == 1 and "ptx" or "cubin")""")

    def assemble(self, arch):
        subprocess.run([Path(TOOLKIT) / "bin/ptxas", "-lineinfo", f"-arch={arch}", "edited.ptx", "-o", "made"],
                       cwd=self.folder, check=True)
        return (self.folder / "made").read_bytes()

    def form_that_runs(self, cubin):
        self.write("narrow_scalars.cubin", cubin)
        return self.run_program("s.lua", status=0).stdout.split()[0]

    def test_the_cubin_comes_first(self):
        self.assertEqual(self.form_that_runs(self.assemble("sm_80")), "cubin")

    def test_the_ptx_stands_in_for_a_damaged_cubin(self):
        whole = self.assemble("sm_80")
        for cubin in (whole[:len(whole) // 2], b"", b"text"):
            self.assertEqual(self.form_that_runs(cubin), "ptx")

    def test_the_ptx_stands_in_for_a_cubin_of_another_architecture(self):
        self.assertEqual(self.form_that_runs(self.assemble("sm_90")), "ptx")
        self.environment.update(STANDIN_ARCH="90")
        self.assertEqual(self.form_that_runs(self.assemble("sm_80")), "ptx")
