"""A launch's arguments against the types that the kernel declares."""

import re

from support import Case


class Types(Case):
    def test_elements_of_another_type_are_a_warning(self):
        self.write("k.cu", """
            #include <cuda_bf16.h>
            #include <cuda_fp16.h>
            __global__ void mangled(int *a, const float *__restrict__ b, half c[], nv_bfloat162 *d, size_t *e, float **f) {}
            template <class T> __global__ void instance(T *a, float const *b, half *c, nv_bfloat16 *d, long *e, void *f) {}
            extern "C" __global__ void plain(signed int* a, float const* __restrict__ b, __half c[4], nv_bfloat162 *d, size_t*e, char *f) {}
        """)
        self.write("a.lua", """
            local dev = require("gpuharness").device()
            local buffers = {}
            for type in arg[2]:gmatch "%S+" do table.insert(buffers, dev:alloc(type, 4)) end
            dev:launch(dev:load("k.cu"):kernel(arg[1]), { grid = 1, block = 1 }, table.unpack(buffers))
        """)
        for kernel in ("mangled", "instance<int>", "plain"):
            for types, warned in (("u32 f32 f16 bf16 i64 ptr", ""), ("u8 " * 6, ""), ("f32 f64 bf16 f16 i32 f16", "12345")):
                errors = self.run_program("a.lua", kernel, types, status=0).stderr
                self.assertEqual("".join(re.findall(r"argument (\d) .* but got elements of", errors)), warned, errors)

    def test_a_scalar_of_another_float_type_is_refused(self):
        self.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(half s) {}")
        code = "dev:launch(dev:load('k.cu'):kernel 'k', { grid = 1, block = 1 }, gpu.scalar('%s', 1))"
        self.assertIn("type bf16, but it holds f16", self.run_program("-e", code % "bf16", status=1).stderr)
        for right in ("f16", "u16"):
            self.run_program("-e", code % right, status=0)
