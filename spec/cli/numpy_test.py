"""load_npy and save_npy against NumPy itself."""

import io
import itertools
import json

import numpy as np
from support import Case

TYPES = {"i1": "i8", "u1": "u8", "i2": "i16", "u2": "u16", "i4": "i32", "u4": "u32", "i8": "i64", "u8": "u64",
         "f2": "f16", "f4": "f32", "f8": "f64", "b1": "u8"}
SHAPES = [(), (0,), (3, 0, 2), (5,), (2, 3), (2, 1, 3, 4)]

# The bytes show what was loaded without the help of save_npy.
COPY = """
    local gpu = require "gpuharness"
    for number = 0, arg[1] - 1 do
      local array = gpu.load_npy(number .. ".npy")
      print(('["%s", [%s], "%s"]'):format(array.type, table.concat(array.shape, ","),
        (array:raw():gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))))
      gpu.save_npy(number .. "-saved.npy", array)
    end
"""


def any_bits(dtype, shape, random):
    if dtype == "b1":
        return random.integers(2, size=shape).astype(dtype)
    return np.frombuffer(random.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize), dtype).reshape(shape)


def file_of(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


class NumPy(Case):
    def test_every_version_order_type_and_shape_loads_and_saves(self):
        random = np.random.default_rng(0)
        cases = list(itertools.product(TYPES, SHAPES, (1, 2, 3), "<>", "CF"))
        arrays = [any_bits(dtype, shape, random) for dtype, shape, *_ in cases]
        for number, (array, (dtype, _, version, byte_order, order)) in enumerate(zip(arrays, cases)):
            self.write(f"{number}.npy", file_of(np.asarray(array, byte_order + dtype, order), (version, 0)))
        lines = self.run_program(self.write("copy.lua", COPY), str(len(cases)), status=0).stdout.splitlines()
        for number, (array, case, line) in enumerate(zip(arrays, cases, lines, strict=True)):
            self.assertEqual(json.loads(line), [TYPES[case[0]], list(array.shape), array.tobytes().hex()], case)
            saved = np.load(self.folder / f"{number}-saved.npy")
            self.assertEqual((saved.dtype, saved.shape, saved.tobytes()),
                             (np.dtype(case[0].replace("b", "u")), array.shape, array.tobytes()), case)

    def test_types_that_numpy_lacks_are_saved_as_float32(self):
        for name in ("bf16", "f8e4m3", "f8e5m2"):
            self.run_program("-e", f"gpu.save_npy('a.npy', gpu.array('{name}', {{ 1.5, -0.25, 96, 0 }}), {{ shape = {{ 2, 2 }} }})",
                             status=0)
            saved = np.load(self.folder / "a.npy")
            self.assertEqual((saved.dtype, saved.tolist()), (np.float32, [[1.5, -0.25], [96, 0]]))

    def test_anything_else_is_refused_with_its_cause(self):
        archive = io.BytesIO()
        np.savez(archive, a=np.zeros(2))
        whole = file_of(np.zeros(4, "f4"))
        for content, cause in (
                (file_of(np.zeros(1, "c8")), "complex"),
                (file_of(np.array([{}])), "pickled"),
                (file_of(np.array(["text"])), '"<U4"'),
                (file_of(np.zeros(1, "M8[s]")), '"<M8[s]"'),
                (file_of(np.zeros(1, np.longdouble)), '"<f16"'),
                (file_of(np.zeros(1, "V2")), "bfloat16"),
                (file_of(np.zeros(1, [("é", "f4")]), (3, 0)), "structured"),
                (archive.getvalue(), ".npz"),
                (whole[:-1], "holds 3 of its 4 elements"),
                (whole[:20], "cut short in its header"),
                (b"", "empty"),
                (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
                (b"1.0,2.0\n", "not a .npy file")):
            with self.subTest(cause):
                errors = self.run_program("-e", f"gpu.load_npy '{self.write('odd.npy', content)}'", status=1).stderr
                self.assertIn("odd.npy: ", errors)
                self.assertIn(cause, errors)
