"""A program that compares cuBLAS's results with NumPy's. Its matrices have undefined gaps and no room to spare."""

import ctypes
import itertools
import unittest
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

cudart, blas, light = (ctypes.CDLL(f"lib{name}.so.12") for name in ("cudart", "cublas", "cublasLt"))
random = np.random.default_rng(0)

F16, F32, F64, C32, C64, I8, I32 = "f2", "f4", "f8", "c8", "c16", "i1", "i4"
BF16 = "u2"  # its bits
DATA_TYPES = {F32: 0, F64: 1, F16: 2, I8: 3, C32: 4, C64: 5, I32: 10, BF16: 14}
COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, COMPUTE_32I, FAST_16F, FAST_16BF, FAST_TF32 = 64, 68, 70, 72, 74, 75, 77
LETTERS = {"S": F32, "D": F64, "C": C32, "Z": C64, "H": F16}


def call(function, *arguments):
    assert function(*arguments) == 0, function.__name__


def pointer(array):
    return array.ctypes.data_as(c_void_p)


def small(shape, dtype):
    """Integers whose products and sums are exact in every type."""
    values = random.integers(-1, 2, shape)
    return values + 1j * random.integers(-1, 2, shape) if dtype in (C32, C64) else values


def stored(values, dtype):
    return (np.asarray(values, F32).view("u4") >> 16).astype(BF16) if dtype == BF16 else np.asarray(values, dtype)


class Batch:
    """Column-major matrices on the device, from an array that is indexed by member, row and column."""

    def __init__(self, values, dtype, leading=None):
        self.count, self.rows, self.columns = values.shape
        self.dtype, self.size = dtype, np.dtype(dtype).itemsize
        self.leading = leading or self.rows // 4 * 4 + 4
        self.stride = self.leading * (self.columns + 1)
        self.start = c_void_p()
        elements = (self.count - 1) * self.stride + (self.columns - 1) * self.leading + self.rows
        call(cudart.cudaMalloc, byref(self.start), c_size_t(max(elements, 1) * self.size))
        self.members = [self.start.value + i * self.stride * self.size for i in range(self.count)]
        for member, matrix in zip(self.members, stored(values, dtype), strict=True):
            call(blas.cublasSetMatrix, self.rows, self.columns, self.size, pointer(matrix.T.copy()), max(self.rows, 1),
                 c_void_p(member), self.leading)

    def table(self):
        return vector(self.members, "u8").start

    def get(self):
        out = np.empty((self.count, self.columns, self.rows), self.dtype)
        for member, matrix in zip(self.members, out, strict=True):
            call(blas.cublasGetMatrix, self.rows, self.columns, self.size, c_void_p(member), self.leading,
                 pointer(matrix), self.rows)
        return ((out.astype("u4") << 16).view(F32) if self.dtype == BF16 else out).swapaxes(1, 2)


def vector(values, dtype):
    return Batch(np.reshape(values, (1, -1, 1)), dtype)


def apply(operation, x):
    return (x, x.swapaxes(1, 2), x.swapaxes(1, 2).conj())[operation]


class Case(unittest.TestCase):
    def setUp(self):
        self.handle = c_void_p()
        call(blas.cublasCreate_v2, byref(self.handle))


class Gemm(Case):
    def multiply(self, name, values, types, operations=(0, 0), scales=(1, 0), compute=None):
        """The name tells what the arguments are. `types` are those of the factors, the result and the scales."""
        size = c_int64 if name.endswith("_64") else c_int
        a, b = (Batch(apply(operation, x), types[0]) for operation, x in zip(operations, values[:2], strict=True))
        c = Batch(values[2], types[1])

        def words(matrix):
            return [matrix.table() if "Batched" in name and "Strided" not in name else matrix.start,
                    *[DATA_TYPES[matrix.dtype]] * ("Ex" in name), size(matrix.leading),
                    *[c_int64(matrix.stride)] * ("Strided" in name)]

        alpha, beta = (pointer(stored([scale], types[2])) for scale in scales)
        call(getattr(blas, "cublas" + name), self.handle, *operations, size(c.rows), size(c.columns),
             size(values[0].shape[2]), alpha, *words(a), *words(b), beta, *words(c),
             *[size(c.count)] * ("Batched" in name), *([compute, -1] if compute else []))
        return c.get()

    def check(self, name, types, shape=(5, 3, 7), operations=(0, 0), compute=None):
        (m, n, k), count = shape, 2 if "Batched" in name else 1
        a, b, c = (small((count, *sizes), types[0]) for sizes in ((m, k), (k, n), (m, n)))
        alpha, beta = (2 - 1j, 3j) if types[0] in (C32, C64) else (2, -3)
        with self.subTest(name=name, types=types, shape=shape, operations=operations):
            assert_array_equal(self.multiply(name, (a, b, c), types, operations, (alpha, beta), compute),
                               alpha * a @ b + beta * c)

    def test_every_typed_call(self):
        for (letter, dtype), form, width in itertools.product(LETTERS.items(), ("", "Batched", "StridedBatched"),
                                                              ("", "_64")):
            self.check(f"{letter}gemm{form or ('' if letter == 'H' else '_v2')}{width}", [dtype] * 3)
        for name in ("Cgemm3m", "Cgemm3mBatched", "Cgemm3mStridedBatched_64", "CgemmEx", "Cgemm3mEx", "Zgemm3m"):
            self.check(name, [LETTERS[name[0]]] * 3)
        self.check("SgemmEx", (F16, F32, F32))

    def test_every_combination_of_types(self):
        forms = itertools.cycle(f"Gemm{form}Ex{width}" for width in ("", "_64")
                                for form in ("", "Batched", "StridedBatched"))
        for compute, *types in ((COMPUTE_16F, F16, F16, F16), (COMPUTE_32I, I8, I32, I32), (COMPUTE_32F, F16, F16, F32),
                                (COMPUTE_32F, BF16, BF16, F32), (COMPUTE_32F, I8, F32, F32),
                                (COMPUTE_32F, BF16, F32, F32), (COMPUTE_32F, F16, F32, F32),
                                (COMPUTE_32F, C32, C32, C32), (COMPUTE_64F, F64, F64, F64),
                                (COMPUTE_64F, C64, C64, C64)):
            self.check(next(forms), types, compute=compute)

    def test_operations_around_the_edges_of_tiles(self):
        for letter, operations in itertools.product("SZ", itertools.product(range(3), repeat=2)):
            self.check(f"{letter}gemmStridedBatched", [LETTERS[letter]] * 3, (66, 65, 35 if letter == "S" else 9),
                       operations)
        for shape in ((1, 1, 1), (1, 130, 33), (129, 1, 64), (64, 17, 0), (33, 16, 1)):
            self.check("Sgemm_v2", [F32] * 3, shape)
            self.check("Dgemm_v2", [F64] * 3, shape, (1, 1))

    def test_precision(self):
        x, ones = np.full((1, 1, 1), 1 + 2**-7 + 2**-10 + 2**-20), np.ones((1, 1, 1))
        for mode, compute, expected in ((0, COMPUTE_32F, x), (3, COMPUTE_32F, x - 2**-20), (3, COMPUTE_32F + 1, x),
                                        (0, FAST_TF32, x - 2**-20), (0, FAST_16F, x - 2**-20),
                                        (0, FAST_16BF, 1 + 2**-7)):
            call(blas.cublasSetMathMode, self.handle, mode)
            assert_array_equal(self.multiply("GemmEx", (x, ones, ones), [F32] * 3, compute=compute), expected)
        large = (ones * 300, ones * 300, ones)
        assert_array_equal(self.multiply("Hgemm", large, [F16] * 3, scales=(0.5, 0)), np.inf)
        assert_array_equal(self.multiply("SgemmEx", large, (F16, F16, F32), scales=(0.5, 0)), np.float16(45000))

    def test_zero_keeps_a_nan_out(self):
        ones = np.ones((1, 1, 1))
        assert_array_equal(self.multiply("Sgemm_v2", (ones, ones, ones * np.nan), [F32] * 3), 1)
        assert_array_equal(self.multiply("Sgemm_v2", (ones * np.nan, ones, ones), [F32] * 3, scales=(0, 2)), 2)


class Trsm(Case):
    def test_every_form(self):
        forms = itertools.cycle(itertools.product(("_v2", "Batched", "_v2_64", "Batched_64"), "SCDZC"))
        for side, upper, operation, unit, m in itertools.product((0, 1), (0, 1), (0, 1, 2), (0, 1), (4, 3)):
            form, letter = next(forms)
            dtype, count, size = LETTERS[letter], 1 + ("Batched" in form), c_int64 if "64" in form else c_int
            n = 130 if m == 3 and side == 0 else 5
            order = n if side else m
            given = small((count, order, order), dtype) + 4 * np.eye(order)
            is_read = (np.triu if upper else np.tril)(np.ones((order, order)), unit if upper else -unit) > 0
            triangle = apply(operation, np.where(is_read, given, np.eye(order)))
            right = small((count, m, n), dtype)
            a, b = Batch(np.where(is_read, given, np.nan), dtype), Batch(right, dtype)
            call(getattr(blas, f"cublas{letter}trsm{form}"), self.handle, side, upper, operation, unit,
                 size(m), size(n), pointer(stored([2], dtype)), a.table() if count > 1 else a.start, size(a.leading),
                 b.table() if count > 1 else b.start, size(b.leading), *[size(count)] * (count > 1))
            inverse = np.linalg.inv(triangle)
            assert_allclose(b.get(), 2 * (right @ inverse if side else inverse @ right), atol=1e-5)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


class Light(Case):
    POINTER_MODE, TRANSA, EPILOGUE, BIAS, BIAS_STRIDE, AUX, AUX_LEADING, AUX_STRIDE = 2, 3, 7, 8, 10, 11, 12, 13

    def setUp(self):
        super().setUp()
        self.a, self.b, self.c = small((2, 37, 6), F32) / 2, small((2, 6, 18), F32), small((2, 37, 18), F32)
        self.plain = self.a @ self.b + self.c

    def multiply(self, attributes, dtype=F32, by_rows=False, tables=False, scales=None):
        operation = c_void_p()
        call(light.cublasLtMatmulDescCreate, byref(operation), COMPUTE_32F, DATA_TYPES[F32])
        for number, value in {self.TRANSA: c_int(1), **attributes}.items():
            call(light.cublasLtMatmulDescSetAttribute, operation, number, byref(value), c_size_t(ctypes.sizeof(value)))
        words = []
        for values in (apply(1, self.a), self.b, self.c, self.c * 0):
            matrix, layout = Batch(apply(by_rows, values), dtype), c_void_p()
            call(light.cublasLtMatrixLayoutCreate, byref(layout), DATA_TYPES[dtype], *map(c_int64, values.shape[1:]),
                 c_int64(matrix.leading))
            for number, value in {1: c_int(by_rows), 5: c_int(2), 6: c_int64(matrix.stride), 8: c_int(tables)}.items():
                call(light.cublasLtMatrixLayoutSetAttribute, layout, number, byref(value),
                     c_size_t(ctypes.sizeof(value)))
            words += [matrix.table() if tables else matrix.start, layout]
        alpha, beta = scales or [pointer(stored([1], F32))] * 2
        call(light.cublasLtMatmul, self.handle, operation, alpha, *words[:4], beta, *words[4:], None, None, c_size_t(0),
             None)
        return apply(by_rows, matrix.get())

    def epilogue(self, number, bias, aux=None, bits=1, dtype=F32):
        attributes = {self.EPILOGUE: c_int(number), self.BIAS: bias.start, self.BIAS_STRIDE: c_int64(bias.stride)}
        if aux:
            attributes |= {self.AUX: aux.start, self.AUX_LEADING: c_int64(aux.leading * bits),
                           self.AUX_STRIDE: c_int64(aux.stride * bits)}
        return self.multiply(attributes, dtype)

    def test_layouts(self):
        assert_array_equal(self.multiply({}, F16, by_rows=True), self.plain)
        assert_array_equal(self.multiply({}, BF16, tables=True), self.plain)

    def test_vectors_of_scales(self):
        alpha, beta = small((37, 1), F32), small((37, 1), F32)
        vectors = vector(alpha, F32).start, vector(beta, F32).start
        for mode, scales, factor in ((2, vectors, beta), (3, (vectors[0], None), 0),
                                     (4, (vectors[0], pointer(stored([2], F32))), 2)):
            assert_array_equal(self.multiply({self.POINTER_MODE: c_int(mode)}, scales=scales),
                               alpha * (self.a @ self.b) + factor * self.c)

    def test_relu_and_its_gradient(self):
        values = small((2, 37, 1), F32)
        x, bias, mask = self.plain + values, Batch(values, F16), Batch(np.zeros((2, 5, 18)), "u1", leading=16)
        assert_array_equal(self.epilogue(4, bias, dtype=F16), x)
        assert_array_equal(self.epilogue(2 | 4 | 128, bias, mask, 8, F16), np.maximum(x, 0))
        assert_array_equal(mask.get(), np.packbits(x > 0, axis=1, bitorder="little"))
        assert_array_equal(self.epilogue(8 | 16 | 128, bias, mask, 8, F16), self.plain * (x > 0))
        assert_array_equal(bias.get(), (self.plain * (x > 0)).sum(2, keepdims=True))

    def test_gelu_and_its_gradient(self):
        values = small((2, 37, 1), F32)
        x, bias, aux = self.plain + values, Batch(values, F32), Batch(self.c, F32)
        assert_allclose(self.epilogue(32, bias), gelu(self.plain), atol=1e-5)
        assert_allclose(self.epilogue(32 | 4 | 128, bias, aux), gelu(x), atol=1e-5)
        assert_array_equal(aux.get(), x)
        slope = (gelu(x + 1e-6) - gelu(x - 1e-6)) / 2e-6
        assert_allclose(self.epilogue(64 | 16 | 128, bias, aux), self.plain * slope, atol=1e-4)
        assert_allclose(bias.get(), (self.plain * slope).sum(2, keepdims=True), atol=1e-4)

    def test_gradients_of_the_factors(self):
        for number, expected in ((256, self.a.sum(2)), (512, self.b.sum(1))):
            bias = Batch(np.zeros((*expected.shape, 1)), F32)
            assert_array_equal(self.epilogue(number, bias), self.plain)
            assert_array_equal(bias.get()[..., 0], expected)


unittest.main()
