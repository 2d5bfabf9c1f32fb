"""How tensors and other arguments reach a kernel."""

import collections
import mmap
import resource

import gpuharness
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kernels import copy, gather, increment, read_at, sum_rows
from triton.tools.tensor_descriptor import TensorDescriptor


def ramp(n=32):
    return torch.arange(n, dtype=torch.float32, device="cuda")


@pytest.mark.parametrize("shift, element", [(1, 32), (-1, -1), (1 << 20, 1 << 20)])
def test_a_view_is_a_bound(shift, element):
    with gpuharness.expect("oob_read", buffer="x", element=element):
        copy[(1,)](ramp(99)[3:35], ramp(), 32, shift)


def test_a_view_cannot_reach_the_argument_beside_it():
    x, y = ramp(64).chunk(2)
    with gpuharness.expect("oob_read", buffer="x", element=32):
        copy[(1,)](x, y, 0, 1)


def test_a_write_outside_a_view_is_dropped():
    whole = torch.zeros(40, device="cuda")
    with gpuharness.expect("oob_write", buffer="y", element=30):
        copy[(1,)](ramp() + 1, whole[1:31], 32)
    assert whole.tolist() == [0, *range(1, 31), *[0] * 9]


def test_an_extent_includes_the_gaps_of_a_strided_view_and_not_the_repeats_of_an_expanded_one():
    y = torch.empty(32, device="cuda")
    copy[(1,)](ramp(62).view(2, 31)[:, :1], y, 32)
    assert torch.equal(y, ramp())
    with gpuharness.expect("oob_read", element=1):
        copy[(1,)](ramp(1).expand(32), y, 32)


def test_a_tensor_with_no_elements_has_its_name():
    with gpuharness.expect("oob_read", buffer="x", element=0):
        copy[(1,)](ramp(0), ramp(), 32)


def test_aliases_race_and_are_counted_from_the_first():
    whole = ramp(99)[3:]
    with gpuharness.expect("data_race", buffer="y") as race:
        copy[(2,)](whole[:64], whole[32:], 64)
    assert (race.buffer, race.element) == ("x/y", 32)


def test_a_launch_copies_nothing():
    x, y = (torch.frombuffer(mmap.mmap(-1, 1 << 30), dtype=torch.float32) for _ in range(2))
    copy[(1,)](ramp(), ramp(), 32)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    x[-1] = 7
    copy[(1,)](x, y, 32, len(x) - 32)
    assert y[31] == 7
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 400  # of 512 huge pages in either


def empty_index(size=32):
    return torch.empty(size, dtype=torch.int32, device="cuda")


def use(index):
    gather[(1,)](index, ramp(), ramp())


@pytest.mark.parametrize(
    "make",
    [
        empty_index,
        lambda: torch.empty_like(ramp().int()),
        lambda: ramp().int().new_empty(32),
        lambda: torch.empty_strided((32,), (1,), dtype=torch.int32),
        lambda: torch.ops.aten.empty.memory_format([32], dtype=torch.int32, device="cuda"),
        lambda: empty_index(40)[3:35],
        lambda: empty_index().clone(),
    ],
)
def test_what_is_empty_is_undefined(make):
    with gpuharness.expect("uninitialized", buffer="index", element=0):
        use(make())


@pytest.mark.parametrize(
    "write",
    [
        lambda index: index.fill_(-1),
        lambda index: index.data.zero_(),
        lambda index: index.numpy().fill(3),
        lambda index: torch.arange(32, out=index),
        lambda index: copy[(1,)](ramp().int(), index, 32),
    ],
)
def test_any_write_defines(write):
    index, out = empty_index(), ramp()
    write(index)
    gather[(1,)](index, ramp(), out)
    assert torch.equal(out.int(), index & 31)


@pytest.mark.parametrize("write", [lambda index: index[:31].zero_(), lambda index: copy[(1,)](ramp().int(), index, 31)])
def test_what_a_write_left_out_stays_undefined(write):
    index = empty_index()
    write(index)
    with gpuharness.expect("uninitialized", element=31):
        use(index)


def test_a_kernel_copies_undefined_values_as_such():
    index = ramp().int()
    copy[(1,)](empty_index(), index, 32)
    with gpuharness.expect("uninitialized"):
        use(index)


def test_what_a_kernel_computes_from_undefined_values_stays_undefined():
    index = empty_index(33)[1:]
    index[:31] = 0
    increment[(1,)](index, 32)
    assert index[:31].tolist() == [1] * 31
    with gpuharness.expect("uninitialized", element=31):
        use(index)


def test_a_maximum_does_not_hide_an_unwritten_start_and_a_trial_leaves_no_trace_of_it():
    @triton.autotune([triton.Config({"FIRST": 1}), triton.Config({"FIRST": 0})], key=[])
    @triton.jit
    def raise_to(x, out, FIRST: tl.constexpr):
        i = tl.arange(0, 32)
        tl.store(out + i, tl.maximum(tl.load(x + i), 5.0), i >= FIRST)

    out = ramp()
    raise_to[(1,)](torch.empty(32, device="cuda"), out)
    assert out[0] == 0 and out[1:].isnan().all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_an_unwritten_output_equals_nothing(dtype):
    assert torch.empty(5, dtype=dtype, device="cuda").isnan().all()


def table_of(*tensors):
    return torch.tensor([tensor.data_ptr() for tensor in tensors], device="cuda")


def test_pointers_in_a_tensor_are_followed_and_left_as_they_were():
    rows, out = [ramp(), ramp(64)[32:]], ramp(2)
    table = table_of(*rows)
    sum_rows[(2,)](table, out)
    assert out.tolist() == [sum(range(32)), sum(range(32, 64))]
    assert torch.equal(table, table_of(*rows))


def test_a_pointer_has_the_bounds_of_its_view():
    whole = ramp(64)
    with gpuharness.expect("oob_read", element=31 * 4) as finding:
        sum_rows[(2,)](table_of(whole[:31], whole[31:]), ramp(2))
    assert "data_ptr() at " in finding.buffer and "tensors_test.py" in finding.buffer


@pytest.mark.parametrize(
    "address", [lambda x: x.untyped_storage().data_ptr(), lambda x: getattr(x, "const_data_ptr", x.data_ptr)()]
)
def test_other_ways_to_take_an_address(address):
    x, out = ramp(), ramp(1)
    sum_rows[(1,)](torch.tensor([address(x)], device="cuda"), out)
    assert out.item() == sum(range(32))


def test_assembly_follows_a_pointer_in_each_trial():
    @triton.autotune([triton.Config({}, num_warps=1), triton.Config({}, num_warps=1, num_stages=1)], key=[])
    @triton.jit
    def add_one(table):
        tl.inline_asm_elementwise("atom.global.add.f32 $0, [$1], 1.0;", "=f,l", [tl.load(table)], tl.float32, False, 1)

    x = ramp(1)
    table = table_of(x)
    with pytest.warns(gpuharness.Doubt, match="reads and changes"):
        add_one[(1,)](table)
    assert x.item() == 32 and table.item() == x.data_ptr()  # once for each thread


def test_a_pointer_to_a_tensor_that_is_gone_faults():
    out, table = ramp(1), table_of(ramp(1 << 16)[999:])
    with gpuharness.expect("illegal_address"):
        sum_rows[(1,)](table, out)


def test_an_address_as_an_argument():
    x, y = ramp(), ramp(1)
    read_at[(1,)](x.data_ptr() + 20, y)
    assert y.item() == 5


def test_a_pointer_that_a_kernel_stores_is_the_hosts():
    @triton.jit
    def remember(x, table):
        tl.store(table, (x + 2).to(tl.int64))

    x, table, out = ramp(34), torch.empty(1, dtype=torch.int64, device="cuda"), ramp(1)
    remember[(1,)](x, table)
    sum_rows[(1,)](table, out)
    assert out.item() == sum(range(2, 34))
    assert table.item() == x.data_ptr() + 8


def test_every_kind_of_argument():
    @triton.jit
    def collect(out, pair, nothing, flag, one, large, huge, real, half: tl.bfloat16, wide: tl.float64):
        values = (tl.load(pair.x), pair.n, flag, one, large, huge, real, half, wide)
        for i in tl.static_range(len(values)):
            tl.store(out + i, tl.cast(values[i], tl.float64))

    out, Pair = torch.empty(9, dtype=torch.float64), collections.namedtuple("Pair", "x n")
    numbers = [True, 1, -(2**40), 2**63, 0.25, 1.5, 0.1]
    collect[(1,)](out, Pair(triton.reinterpret(ramp()[4:].view(torch.int32), tl.float32), -3), None, *numbers)
    assert out.tolist() == [4, -3, *numbers]
    with gpuharness.expect("oob_read", buffer="pair.x"):
        collect[(1,)](out, Pair(ramp(0), -3), None, *numbers)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_tensor_descriptors(arch):
    @triton.jit
    def double(source, out):
        target = tl.make_tensor_descriptor(out, [16, 16], [16, 1], [16, 16])
        target.store([0, 0], source.load([0, 0]) * 2)

    x, out = ramp(12 * 16).view(12, 16), torch.empty(16, 16, device="cuda")
    with gpuharness.emulate(arch):
        kernel = double[(1,)](TensorDescriptor.from_tensor(x, [16, 16]), out)
    assert ("cp.async.bulk.tensor" in kernel.asm["ptx"]) == (arch == "sm_90a")
    assert torch.equal(out[:12], 2 * x) and not out[12:].any()


def test_numpy_arrays():
    x, y = np.arange(64, dtype=np.float32), np.zeros(32, np.float32)
    copy[(1,)](x[5:37], y=y, n=32)
    assert np.array_equal(y, x[5:37])
    rows = [x[:32].copy(), y]
    sum_rows[(2,)](np.array([row.ctypes.data for row in rows]), x[-2:])
    assert list(x[-2:]) == [sum(range(32)), sum(range(5, 37))]


def test_arrays_that_cannot_be_passed():
    x = np.arange(32, dtype=np.float32)
    fixed = np.frombuffer(x.tobytes(), np.float32)
    copy[(1,)](fixed, x, 32)
    with pytest.raises(gpuharness.Error, match='writes to "x", which is read-only'):
        increment[(1,)](fixed, 32)
    with pytest.raises(ValueError, match="y has a negative stride"):
        copy[(1,)](x, x[::-1], 32)
    with pytest.raises(ValueError, match="x has the other byte order"):
        copy[(1,)](x.astype(">f4"), x, 32)
    with pytest.raises(ValueError, match="argument x of copy: it is on the device meta"):
        copy[(1,)](torch.empty(32, device="meta"), x, 32)
