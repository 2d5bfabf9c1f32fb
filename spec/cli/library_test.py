"""gpu.library calls a user's shared library on the scenario's own runtime."""

import subprocess

from capture import SOURCES, compile_object, nvcc
from support import BUILD, Case


class Libraries(Case):
    def test_the_spec(self):
        unit, library = self.folder / "operators.o", self.folder / "operators.so"
        compile_object("operators.cu", unit)
        nvcc("-shared", "--cudart=shared", unit, "-o", library)
        nvcc("-shared", unit, "-o", self.folder / "static.so")
        self.write("short.so", library.read_bytes()[:5000])
        self.write("library_spec.lua", (SOURCES / "library_spec.lua").read_bytes())
        results = self.results("library_spec.lua", status=0)
        self.assertEqual({test["status"] for test in results.values()}, {"passed"})

        rebuilt = 'local gpu = require "gpuharness" gpu.library "operators.so" os.execute "touch operators.so" '
        done = self.run_program("-e", rebuilt + 'gpu.library "operators.so"', status=1)
        self.assertIn("has changed since it was loaded", done.stderr)

        self.program = str(BUILD / "gpuharness-standin")
        self.results("--device", "cuda", "library_spec.lua", status=0)

    def test_the_program_needs_no_more_than_the_c_library(self):
        dynamic = subprocess.run(["readelf", "-d", self.program], capture_output=True, text=True, check=True).stdout
        if "san.so" in dynamic:
            self.skipTest("a sanitizer brings libraries of its own")
        self.assertIn("libc.so", dynamic)
        self.assertNotRegex(dynamic, "libffi|libgcc_s|libbacktrace|libcudart|gpuharness-engine")
