"""Each workload gives a launch, the tensor that it writes, and what that should hold."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl

Workload = tuple[Callable[[], object], torch.Tensor, torch.Tensor]


@triton.jit
def softmax_kernel(x, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    value = tl.load(x + at, column < n, -float("inf"))
    power = tl.exp(value - tl.max(value))
    tl.store(out + at, power / tl.sum(power), column < n)


@triton.jit
def layer_norm_kernel(x, weight, bias, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    value = tl.load(x + at, inside, 0)
    centred = tl.where(inside, value - tl.sum(value) / n, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + at, scaled * tl.load(weight + column, inside) + tl.load(bias + column, inside), inside)


@triton.jit
def matmul_kernel(a, b, out, n, TILE: tl.constexpr, STEP: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, STEP):
        k = start + tl.arange(0, STEP)
        total = tl.dot(tl.load(a + row * n + k[None, :]), tl.load(b + k[:, None] * n + column), total)
    tl.store(out + row * n + column, total.to(tl.float16))


@triton.jit
def attention_kernel(q, k, v, out, n, scale, TILE: tl.constexpr, WIDTH: tl.constexpr):
    tile = tl.program_id(1) * n * WIDTH + tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = tile + tl.program_id(0) * TILE * WIDTH
    query = tl.load(q + own)
    peak, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, n, TILE):
        score = tl.dot(query, tl.load(k + tile + start * WIDTH).T) * scale
        higher = tl.maximum(peak, tl.max(score, 1))
        power, fade = tl.exp(score - higher[:, None]), tl.exp(peak - higher)
        total = tl.dot(power.to(tl.float16), tl.load(v + tile + start * WIDTH), total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(power, 1)
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


def softmax() -> Workload:
    x, out = torch.randn(512, 781), torch.empty(512, 781)
    return lambda: softmax_kernel[(512,)](x, out, 781, 1024), out, x.softmax(1)


def layer_norm() -> Workload:
    x, weight, bias, out = torch.randn(512, 768), torch.randn(768), torch.randn(768), torch.empty(512, 768)
    expected = torch.nn.functional.layer_norm(x, (768,), weight, bias)
    return lambda: layer_norm_kernel[(512,)](x, weight, bias, out, 768, 1024), out, expected


def matmul() -> Workload:
    a, b, out = torch.randn(3, 512, 512).half()
    return lambda: matmul_kernel[(8, 8)](a, b, out, 512, 64, 32), out, a.float() @ b.float()


def attention() -> Workload:
    q, k, v, out = torch.randn(4, 4, 512, 64).half()
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    return lambda: attention_kernel[(8, 4)](q, k, v, out, 512, 0.125, 64, 64), out, expected


WORKLOADS = {
    "softmax 512 x 781": softmax,
    "layer norm 512 x 768": layer_norm,
    "f16 matmul 512^3": matmul,
    "f16 attention 4 x 512 x 64": attention,
}
