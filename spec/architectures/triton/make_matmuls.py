"""Writes the Triton cache entries of products without descriptors. Each computes c = a * transpose(b)."""

import triton
import triton.language as tl
from make import write


@triton.jit
def matmul(a, b, c, n, k):
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1) * 64 + tl.arange(0, 64)
    k = tl.multiple_of(k // 32 * 32, 32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        depth = start + tl.arange(0, 32)
        total = tl.dot(tl.load(a + rows[:, None] * k + depth), tl.load(b + columns * k + depth[:, None]), total)
    tl.store(c + rows[:, None] * (n // 64 * 64) + columns, total)


# One tile of 128 by 32, with k = 128: 64 bytes of fp4 and 4 scales in each row.
@triton.jit
def scaled_matmul(a, a_scales, b, b_scales, c):
    rows, columns, depth, blocks = tl.arange(0, 128)[:, None], tl.arange(0, 32), tl.arange(0, 64), tl.arange(0, 4)
    left, left_scales = tl.load(a + rows * 64 + depth), tl.load(a_scales + rows * 4 + blocks)
    right, right_scales = tl.load(b + columns * 64 + depth[:, None]), tl.load(b_scales + columns[:, None] * 4 + blocks)
    tl.store(c + rows * 32 + columns, tl.dot_scaled(left, left_scales, "e2m1", right, right_scales, "e2m1"))


if __name__ == "__main__":
    for arch in 80, 90, 100:
        write("matmul", arch, matmul, ["*fp16", "*fp16", "*fp32", "i32", "i32"])
    for arch in 100, 120:
        write("scaled_matmul", arch, scaled_matmul, [*["*u8"] * 4, "*fp32"])
