"""Triton kernels for triton_kernels_spec.lua. make.py compiles them into the .ptx, .ttir and .json files beside it."""
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(out + i, tl.load(x + i, inside) + tl.load(y + i, inside), inside)


@triton.jit
def add_one_too_many(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n, 0.0) + tl.load(y + i, i < n, 0.0), i <= n)


@triton.jit
def scalars(out, flag, small, unsigned, big, huge, single, double):
    tl.store(out, flag.to(tl.float64))
    tl.store(out + 1, small.to(tl.float64))
    tl.store(out + 2, unsigned.to(tl.float64))
    tl.store(out + 3, big.to(tl.float64))
    tl.store(out + 4, huge.to(tl.float64))
    tl.store(out + 5, single.to(tl.float64))
    tl.store(out + 6, double)


@triton.jit
def layer_norm(x, weight, bias, out, n, eps, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < n
    row = tl.load(x + tl.program_id(0) * n + column, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / n, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / n + eps)
    result = scaled * tl.load(weight + column, inside) + tl.load(bias + column, inside)
    tl.store(out + tl.program_id(0) * n + column, result, inside)


@triton.jit
def attention(q, k, v, out, n, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr):
    """Causal, with a running softmax."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + row * WIDTH + column, row < n, 0.0)
    peak = tl.full([ROWS], -float("inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, WIDTH], tl.float32)
    for first in range(0, n, KEYS):
        key = first + tl.arange(0, KEYS)
        at = key[:, None] * WIDTH + column
        scores = tl.dot(queries, tl.trans(tl.load(k + at, key[:, None] < n, 0.0))) * scale
        scores = tl.where(key[None, :] <= row, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + at, key[:, None] < n, 0.0), mixed * fade[:, None])
        peak = new_peak
    tl.store(out + row * WIDTH + column, mixed / total[:, None], row < n)


@triton.jit
def count_and_peak(x, bins, peak, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n, 0)
    tl.atomic_add(bins + values % 10, 1, i < n)
    tl.atomic_max(peak, tl.max(values))


@triton.jit
def sum_rows_under_lock(x, total, lock, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + column)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + column, tl.load(total + column) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def prefix_sum(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.cumsum(tl.load(x + i, i < n, 0)), i < n)


@triton.jit
def compose(gain_a, sum_a, gain_b, sum_b):
    return gain_a * gain_b, sum_a * gain_b + sum_b


@triton.jit
def recurrence(gain, x, out, n, BLOCK: tl.constexpr):
    """out[i] = gain[i] * out[i - 1] + x[i]"""
    i = tl.arange(0, BLOCK)
    _, states = tl.associative_scan((tl.load(gain + i, i < n, 0.0), tl.load(x + i, i < n, 0.0)), 0, compose)
    tl.store(out + i, states, i < n)


@triton.jit
def multiply(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], c.dtype.element_ty)
    for first in range(0, k, DEPTH):
        step = first + tl.arange(0, DEPTH)
        left = tl.load(a + row * k + step[None, :], (row < m) & (step[None, :] < k), 0)
        right = tl.load(b + step[:, None] * n + column, (step[:, None] < k) & (column < n), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + row * n + column, total, (row < m) & (column < n))


@triton.jit
def matmul_bf16(a, b, c, m, n, k):
    multiply(a, b, c, m, n, k, 32, 32)


@triton.jit
def matmul_tf32(a, b, c, m, n, k):
    multiply(a, b, c, m, n, k, 32, 32)


@triton.jit
def matmul_i8(a, b, c, m, n, k):
    multiply(a, b, c, m, n, k, 32, 32)


@triton.jit
def arg_max(x, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + column, column < n, -float("inf"))
    tl.store(out + tl.program_id(0), tl.argmax(row, 0))


@triton.jit
def transpose(x, out, rows, columns, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    inside = (row < rows) & (column < columns)
    tl.store(out + column * rows + row, tl.load(x + row * columns + column, inside), inside)


@triton.jit
def sort(x, out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.sort(tl.load(x + i)))


@triton.jit
def narrow_scalars(out, half, brain):
    tl.store(out, half.to(tl.float32))
    tl.store(out + 1, brain.to(tl.float32))
