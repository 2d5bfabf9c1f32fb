"""Writes the files in this folder with NumPy, for spec/runtime/data/npy_test.c. Run it here."""
import numpy as np

counting = np.arange(24).reshape(2, 3, 4)

for dtype in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split():
    np.save(dtype, counting.astype(dtype))
for dtype in "i2 f4 f8".split():
    np.save(f"big_endian_{dtype}", counting.astype(f">{dtype}"))
np.save("fortran", np.asfortranarray(counting.astype(">i4")))
for major in 2, 3:
    with open(f"version{major}.npy", "wb") as file:
        np.lib.format.write_array(file, counting.astype("f4"), version=(major, 0))

np.save("bool", np.array([False, True]))
np.save("flat", np.arange(3, dtype="f4"))
np.save("scalar", np.float64(0))
np.save("empty", np.zeros((3, 0), "f4"))
np.save("complex", np.zeros(1, "c8"))
np.save("structured", np.zeros(1, [("x", "f4")]))
