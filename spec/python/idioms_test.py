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


@pytest.mark.parametrize("blocks, to, strict", [(1, 1, True), (2, 0, False)])
def test_a_small_tensor_still_races_with_other_blocks_and_if_strict_with_other_lanes(blocks, to, strict):
    x = torch.ones(9)
    for seed in range(3):
        with gpuharness.emulate(seed=seed, strict=strict), gpuharness.expect("data_race", other={"message": "read"}):
            normalise[(blocks,)](x, x, to, 0, 8, enable_fp_fusion=True)


def test_a_reduction_within_a_warp_orders_as_a_larger_one_does():
    for size, seed in [(8, 0), (8, 1), (8, 2), (128, 0)]:
        x = torch.ones(size + 1)
        with gpuharness.emulate(seed=seed):
            normalise[(1,)](x, x, 1, 0, size, enable_fp_fusion=True)
        torch.testing.assert_close(x[1:], torch.full((size,), size**-0.5))


@pytest.mark.parametrize("reduces", ["never", "after", "rows"])
def test_a_shift_in_place_races_unless_a_reduction_of_its_threads_comes_between(reduces):
    @triton.jit
    def shift(x, out, REDUCES: tl.constexpr):
        if REDUCES == "rows":  # a warp for each
            i = tl.arange(0, 4)[:, None] * 32 + tl.arange(0, 32)[None, :]
            value = tl.load(x + i)
            tl.store(x + i + 32, value / tl.sum(value, 1, keep_dims=True))
        else:
            i = tl.arange(0, 8)
            value = tl.load(x + i)
            tl.store(x + i + 1, value)
            if REDUCES == "after":
                tl.store(out, tl.sum(value))

    with gpuharness.expect("data_race", buffer="x"):
        shift[(1,)](torch.ones(160), torch.ones(1), reduces)


@triton.jit(do_not_specialize=["n"])
def softmax_in_place(x, label, loss, best, n, N: tl.constexpr, BEST_SIZE: tl.constexpr):
    """Spare threads meet a logarithm's branches, an integer reduction, loops, and a scalar among the elements."""
    index = tl.load(label)
    chosen = tl.load(x + index)
    total, peak, position = 0.0, -float("inf"), 0
    for start in range(0, n, N):
        i = start + tl.arange(0, N)
        value = tl.load(x + i, i < n, -float("inf"))
        position = tl.where(tl.max(value) > peak, tl.min(tl.where(value == tl.max(value), i, n)), position)
        total, peak = total + tl.sum(tl.exp(value)), tl.maximum(peak, tl.max(value))
    for start in range(0, n, N):
        i = start + tl.arange(0, N)
        tl.store(x + i, tl.exp(tl.load(x + i, i < n) - tl.log(total)), i < n)
    tl.store(loss, tl.log(total) - chosen)
    tl.store(best + tl.arange(0, BEST_SIZE), position)


@pytest.mark.parametrize("seed", range(3))
def test_spare_threads_are_followed_through_branches_and_loops(seed):
    x, loss, best = torch.linspace(1, 2, 50), torch.empty(1), torch.empty(1, dtype=torch.int32)
    expected = x.softmax(0)
    with gpuharness.emulate(seed=seed):
        softmax_in_place[(1,)](x, torch.tensor([3]), loss, best, 50, 32, 1)
    torch.testing.assert_close((x, loss[0], best.item()), (expected, -expected[3].log(), 49))


def test_threads_that_store_a_result_are_not_spare():
    with gpuharness.expect("data_race", buffer="x"):
        softmax_in_place[(1,)](torch.ones(50), torch.tensor([3]), torch.ones(1), torch.ones(128).int(), 50, 32, 128)


def test_threads_whose_branch_leads_to_their_store_are_not_spare():
    @triton.jit
    def clear_if_set(x, out):
        i = tl.arange(0, 8)
        is_set = tl.sum(tl.load(x + i)) > 0
        tl.store(x + i, 0)
        if is_set:
            tl.store(out + tl.arange(0, 128), 1)

    with gpuharness.expect("data_race", buffer="x"):
        clear_if_set[(1,)](torch.ones(8), torch.ones(128))


def test_a_guard_that_is_computed_on_two_paths():
    @triton.jit(do_not_specialize=["rows"])
    def scale(x, sums, rows):
        i, total = tl.arange(0, 8), tl.zeros((8,), tl.float32)
        if tl.program_id(0) < rows:
            total = tl.load(x + i)
            tl.store(x + i, total * tl.sum(total))
        tl.store(sums + i, total)

    x, sums = torch.ones(8), torch.empty(8)
    scale[(1,)](x, sums, 1)
    assert x.tolist() == [8] * 8 and sums.tolist() == [1] * 8


def test_a_scalar_that_every_warp_uses_races_with_its_store():
    @triton.jit
    def take(counter, out):
        ticket = tl.load(counter)
        tl.store(counter, ticket + 1)
        tl.store(out + tl.arange(0, 128), ticket)

    with gpuharness.expect("data_race", buffer="counter"):
        take[(1,)](torch.zeros(1), torch.empty(128))
