"""Kernels that the tests share, so that each is compiled once."""

from pathlib import Path

import triton
import triton.language as tl

N = tl.constexpr(32)


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    [number] = [i for i, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return number


@triton.jit
def read(x, i):
    return tl.load(x + i)  # the load


@triton.jit(do_not_specialize=["n", "shift"], do_not_specialize_on_alignment=["x", "y"])
def copy(x, y, n, shift=0, BLOCK: tl.constexpr = N):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = read(x, i + shift)  # the call
    tl.store(y + i, value, i < n)


@triton.jit(do_not_specialize_on_alignment=["index"])
def gather(index, table, out):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(table + (tl.load(index + i) & 31)))


@triton.jit
def increment(x, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i) + 1)


@triton.jit(do_not_specialize=["address"])
def read_at(address: tl.int64, y):
    tl.store(y, tl.load(address.to(tl.pointer_type(tl.float32))))


@triton.jit
def sum_rows(table, out):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, N))))


@triton.jit
def spin(flag):
    while tl.load(flag, volatile=True) >= 0:
        tl.atomic_xor(flag, 1)


@triton.jit
def divide(x, y):
    tl.store(y, tl.load(x) // tl.load(x + 1))
