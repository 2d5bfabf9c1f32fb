"""Triton kernels that use tensor descriptors. make.py compiles them."""

import triton
import triton.language as tl


@triton.jit
def product(left, right, out, k, specialised: tl.constexpr):
    """out = left * transpose(right), one block of `out` in each program."""
    row, column = tl.program_id(0) * out.block_shape[0], tl.program_id(1) * out.block_shape[1]
    total = tl.zeros(out.block_shape, tl.float32)
    for step in tl.range(tl.cdiv(k, left.block_shape[1]), warp_specialize=specialised):
        depth = step * left.block_shape[1]
        total = tl.dot(left.load([row, depth]), right.load([column, depth]).T, total)
    out.store([row, column], total)


@triton.jit
def product_of_pointers(a, b, c, m, n, k):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [32, 64])
    product(left, right, tl.make_tensor_descriptor(c, [m, n], [n, 1], [128, 32]), k, True)


@triton.jit
def attention(q, k, v, out, length):
    row = tl.program_id(0) * 64
    queries = q.load([row, 0])
    top = tl.full((64,), -float("inf"), tl.float32)
    weight = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 32), tl.float32)
    for start in range(0, length, 32):
        scores = tl.dot(queries, k.load([start, 0]).T)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        weight = weight * decay + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), v.load([start, 0]), total * decay[:, None])
        top = new_top
    out.store([row, 0], total / weight[:, None])


@triton.jit
def double(x, out):
    corner = [tl.program_id(0) * 8, 0]
    out.store(corner, x.load(corner) * 2)


@triton.jit
def increment_groups(x, out, rows):
    """Makes new descriptors in each turn of a loop."""
    for group in range(3):
        source = tl.make_tensor_descriptor(x + group * rows * 16, [rows, 16], [16, 1], [8, 16])
        target = tl.make_tensor_descriptor(out + group * rows * 16, [rows, 16], [16, 1], [8, 16])
        target.store([tl.program_id(0) * 8, 0], source.load([tl.program_id(0) * 8, 0]) + 1)
