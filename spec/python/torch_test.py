"""PyTorch behaves as it does with a GPU."""

import concurrent.futures
import copy
import io

import gpuharness
import pytest
import torch
from kernels import increment
from torch.utils.checkpoint import checkpoint

GPU = torch.device("cuda:0")


def reloaded(tensor, **options):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


def on_default_device():
    with torch.device("cuda"):
        return torch.ones(2)


def of_default_type():
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    try:
        return torch.ones(2)
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, device="cuda"),
        lambda: torch.tensor([1.0], device=0),
        lambda: torch.as_tensor([1.0], device=GPU),
        lambda: torch.randn(2, device=GPU, generator=torch.Generator("cuda").manual_seed(1)),
        lambda: torch.ones(2).cuda(),
        lambda: torch.ones(2, pin_memory=True).to("cuda", torch.float16, non_blocking=True),
        lambda: torch.ones(2).to(device=GPU).double()[1:] * torch.tensor(2),
        lambda: torch.ones(2).type_as(torch.ones(1, device=GPU)),
        lambda: torch.zeros_like(torch.ones(2), device=GPU),
        lambda: torch.cat([torch.ones(2).cuda()] * 2).sort().values,
        lambda: torch.nn.Linear(2, 2).cuda().weight,
        lambda: torch.nn.Linear(2, 2).to("cuda").weight,
        lambda: copy.deepcopy(torch.nn.Linear(2, 2, device="cuda")).weight,
        lambda: copy.deepcopy(torch.ones(2, device="cuda")),
        lambda: torch.nn.LSTM(2, 2).cuda()(torch.ones(1, 2).cuda())[0],
        lambda: reloaded(torch.ones(2).cuda()),
        lambda: reloaded(torch.ones(2), map_location="cuda"),
        on_default_device,
        lambda: torch.cuda.FloatTensor([1, 2]),
        lambda: torch.ones(2).type(torch.cuda.HalfTensor),
        of_default_type,
        lambda: concurrent.futures.ThreadPoolExecutor().submit(torch.ones, 2, device="cuda").result(),
    ],
)
def test_a_tensor_on_the_gpu(make):
    x = make()
    assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (GPU, True, False, 0)
    assert x.cuda() is x


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2) + 1,
        lambda: torch.Tensor([1, 2]),
        lambda: torch.LongTensor([1, 2]),
        lambda: torch.ones(2).cuda().type(torch.DoubleTensor),
        lambda: torch.ones(2, device="cuda").cpu(),
        lambda: torch.ones(2, device="cuda").to("cpu").view(1, 2).double(),
        lambda: torch.from_numpy(torch.ones(2).numpy()),
        lambda: torch.nn.Linear(2, 2).weight,
        lambda: torch.frombuffer(bytearray(4), dtype=torch.int32),
        lambda: reloaded(torch.ones(2)),
        lambda: reloaded(torch.ones(2).cuda(), map_location="cpu"),
    ],
)
def test_a_tensor_on_the_host(make):
    x = make()
    assert (x.device.type, x.is_cuda, x.is_cpu, x.get_device()) == ("cpu", False, True, -1)
    assert x.cpu() is x


def test_the_old_types_tell_the_sides_apart():
    types = [torch.FloatTensor, torch.cuda.FloatTensor, torch.cuda.IntTensor]
    assert [isinstance(torch.ones(2), type_) for type_ in types] == [True, False, False]
    assert [isinstance(torch.ones(2).cuda(), type_) for type_ in types] == [False, True, False]
    assert torch.get_device_module() is torch.cuda


def test_a_transfer_copies():
    before = torch.zeros(32)
    x = before.cuda()
    saved = x.cpu()
    increment[(1,)](x, 32)
    assert x.all() and not before.any() and not saved.any()


@pytest.mark.parametrize("arch, capability, shared", [("sm_86", (8, 6), 99), ("sm_100a", (10, 0), 227)])
def test_the_card_is_the_architectures(arch, capability, shared):
    with gpuharness.emulate(arch):
        assert torch.cuda.get_device_capability() == capability
        assert torch.cuda.get_device_properties(GPU).shared_memory_per_block_optin == shared << 10
    assert torch.cuda.get_device_capability() == (8, 0)


def test_there_is_one_gpu():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:1")


def test_streams_events_and_seeds():
    stream, start, end = torch.cuda.Stream(), torch.cuda.Event(enable_timing=True), torch.cuda.Event()
    start.record()
    with torch.cuda.device(0), torch.cuda.stream(stream):
        torch.cuda.manual_seed(3)
        first = torch.rand(4, device="cuda")
    torch.cuda.current_stream().wait_stream(stream)
    end.record()
    torch.cuda.synchronize()
    torch.manual_seed(3)
    assert start.elapsed_time(end) > 0 and torch.equal(first, torch.rand(4, device="cuda"))


def test_calls_have_their_other_names():
    torch.cuda.memory.reset_peak_memory_stats()
    torch.cuda.random.manual_seed(5)
    assert torch.initial_seed() == 5
    assert torch.cuda.memory.max_memory_allocated() == torch.cuda.memory_stats()["allocated_bytes.all.peak"] == 0
    assert torch.cuda.streams.Stream().query() and torch.Event("cuda").query()
    assert torch._C._cuda_getCurrentRawStream(0) == torch.accelerator.current_stream().cuda_stream
    assert torch.cuda.get_arch_list() == ["sm_80"]
    assert torch.ones(1).pin_memory().is_pinned() and not torch.ones(1).is_pinned()
    with pytest.raises(NotImplementedError, match="unsupported.*CUDA graph"):
        torch.cuda.CUDAGraph()


def test_operators_that_only_cuda_has():
    x = torch.tensor([[256, 1]], dtype=torch.bfloat16, device="cuda")  # whose square needs 17 bits
    total = torch.ones(1, 1, device="cuda")
    with torch.autocast("cuda"):
        torch.addmm(total, x, x.T, beta=2, out_dtype=torch.float32, out=total)
    assert total.item() == 65539
    assert torch.mm(x, x.T, out_dtype=torch.float32).item() == 65537
    assert torch.bmm(x[None], x.T[None], torch.float32).item() == 65537
    counts = torch.histc(torch.tensor([0, 2, 2], device="cuda"), 3, 0, 3)
    assert (counts.dtype, counts.tolist()) == (torch.int64, [1, 0, 2])
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert torch.equal(torch.nn.functional.scaled_dot_product_attention(x, x, x), x)


class AddOne(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x, size):
        ctx.size = size
        return x + 1

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, gradient):
        assert gradient.is_cuda
        result = torch.zeros(ctx.size, device="cuda")
        increment[(1,)](result, 32)
        return result * gradient, None


def test_autograd():
    x = torch.zeros(32, device="cuda", requires_grad=True)
    AddOne.apply(x, 32).sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [1] * 32
    with pytest.raises(gpuharness.Finding, match="oob_read"):
        torch.autograd.grad(AddOne.apply(x, 1).sum(), x)


@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpoints(reentrant):
    x, on_host = torch.zeros(32, device="cuda", requires_grad=True), torch.zeros(32, requires_grad=True)
    checkpoint(lambda x: AddOne.apply(x.exp(), 32), x, use_reentrant=reentrant).sum().backward()
    checkpoint(torch.exp, on_host, use_reentrant=reentrant).sum().backward()
    assert x.grad.tolist() == on_host.grad.tolist() == [1] * 32


def test_saved_tensors_may_wait_on_the_host():
    x = torch.ones(2, device="cuda", requires_grad=True)
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        (x * x).sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_an_optimizer():
    x = torch.ones(2, device=torch.accelerator.current_accelerator(), requires_grad=True)
    x.sum().backward()
    torch.optim.SGD([x], lr=0.25).step()
    torch.accelerator.synchronize()
    assert x.is_cuda and x.tolist() == [0.75, 0.75]


def test_autocast():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert torch.is_autocast_enabled() and (x @ x).dtype == torch.float16
        assert AddOne.apply(x @ x, 0).dtype == torch.float32
        assert {y.dtype for y in [(x @ x).softmax(0), (x @ x) ** 2, (x @ x).sum()]} == {torch.float32}
    assert x.half().sum().dtype == torch.float16
    assert not torch.is_autocast_enabled()


def test_an_operator_runs_the_kernel_of_its_tensors_side():
    def on_gpu(x):
        result = x.to("cuda", copy=True)
        increment[(1,)](result, 32)
        return result

    library = torch.library.Library("gpuharness_test", "DEF")
    library.define("step(Tensor x) -> Tensor")
    library.impl("step", on_gpu, "CUDA")
    library.impl("step", lambda x: x - 1, "CPU")
    assert torch.ops.gpuharness_test.step(torch.zeros(32, device="cuda"))[0] == 1
    assert torch.ops.gpuharness_test.step(torch.zeros(32))[0] == -1
