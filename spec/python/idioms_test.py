"""What Triton's compiler does that only looks like a race, and the real races next to it."""

import gpuharness
import pytest
import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["to", "step"])
def normalise(x, out, to, step, N: tl.constexpr):
    i = tl.program_id(0) * step + tl.arange(0, N)
    value = tl.load(x + i)
    tl.store(out + i + to, value * tl.rsqrt(tl.sum(value * value)))


@pytest.mark.parametrize("size", [8, 128])
def test_spare_threads_and_copies_of_a_sum_do_not_race(size):
    x = torch.randn(16, size, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.normalize(x)
    normalise[(16,)](x, x, 0, size, size, enable_fp_fusion=True)
    torch.testing.assert_close(x, expected)


@pytest.mark.parametrize("blocks, to", [(1, 1), (2, 0)])
def test_a_small_tensor_still_races_with_other_threads_and_blocks(blocks, to):
    x = torch.ones(9)
    for seed in range(3):
        with gpuharness.emulate(seed=seed), gpuharness.expect("data_race", other={"message": "read"}):
            normalise[(blocks,)](x, x, to, 0, 8, enable_fp_fusion=True)


def test_a_scalar_that_every_warp_uses_races_with_its_store():
    @triton.jit
    def take(counter, out):
        ticket = tl.load(counter)
        tl.store(counter, ticket + 1)
        tl.store(out + tl.arange(0, 128), ticket)

    with gpuharness.expect("data_race", buffer="counter"):
        take[(1,)](torch.zeros(1), torch.empty(128))
