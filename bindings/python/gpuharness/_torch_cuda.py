"""torch.cuda for one emulated device, on which all work is done by the time its call returns."""

from __future__ import annotations

import collections
import contextlib
import sys
import time
import uuid
from types import SimpleNamespace
from typing import Any

import torch

from . import _session, _triton
from ._patches import Patches

_THREADS_PER_MULTIPROCESSOR, _L2_BYTES = 2048, 40 << 20
_CUDA_VERSION = "13.0"  # for a build that has none
_DEFAULT_SHARED_BYTES, _RESERVED_SHARED_BYTES = 48 << 10, 1 << 10
# A name is replaced in each of these that has it. torch.accelerator goes straight to CUDA's driver with its calls.
_MODULES = "cuda cuda.memory cuda.random cuda.streams accelerator accelerator.memory"


def require_device(device: Any) -> None:
    index = device if isinstance(device, int) or device is None else torch.device(device).index
    if index is not None and index > 0:
        raise RuntimeError(f"invalid device ordinal {index}: gpuharness emulates one GPU for PyTorch")


def _properties(device: Any = None) -> SimpleNamespace:
    require_device(device)
    card = _session.current().device.card
    return SimpleNamespace(
        name=card.name,
        gcnArchName=card.name,
        major=card.major,
        minor=card.minor,
        total_memory=card.memory_bytes,
        multi_processor_count=card.multiprocessors,
        max_threads_per_block=card.max_threads,
        max_threads_per_multi_processor=_THREADS_PER_MULTIPROCESSOR,
        regs_per_multiprocessor=_triton.REGISTERS_PER_MULTIPROCESSOR,
        shared_memory_per_block=_DEFAULT_SHARED_BYTES,
        shared_memory_per_block_optin=card.max_shared_bytes,
        shared_memory_per_multiprocessor=card.max_shared_bytes + _RESERVED_SHARED_BYTES,
        L2_cache_size=_L2_BYTES,
        warp_size=_triton.WARP_THREADS,
        clock_rate=_triton.CLOCK_KILOHERTZ,
        memory_clock_rate=_triton.CLOCK_KILOHERTZ,
        memory_bus_width=_triton.BUS_BITS,
        uuid=uuid.UUID(int=0),
        pci_bus_id=0,
        pci_device_id=0,
        pci_domain_id=0,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _free_and_total_bytes(device: Any = None) -> tuple[int, int]:
    return (_properties(device).total_memory,) * 2


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _returning(value: Any) -> Any:
    return lambda *_, **__: value


class Event:
    def __init__(self, *_: Any, **__: Any) -> None:
        self._seconds = 0.0

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        return (end_event._seconds - self._seconds) * 1e3

    wait = synchronize = _nothing
    query = _returning(True)


class Stream(contextlib.nullcontext[Any]):
    cuda_stream = stream_id = priority = device_index = 0
    device = torch.device("cuda", 0)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    wait_event = wait_stream = synchronize = _nothing
    is_capturing = _returning(False)
    query = _returning(True)


class _Scope(contextlib.nullcontext[None]):
    """Makes a device or a stream current."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()


class _Generators(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)


class Generator(metaclass=_Generators):
    def __new__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator("cpu" if torch.device(device).type == "cuda" else device)


class _Graph:
    def __init__(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("unsupported: gpuharness cannot capture PyTorch's work in a CUDA graph")


def _patch_autocast(patches: Patches) -> None:
    """Autocast for CUDA becomes that for the CPU, whose list of operators differs a little."""

    def start(original: Any, self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        original(self, device_type, dtype, *args, **kwargs)

    is_enabled, get_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype

    def dtype_of(device_type: str) -> torch.dtype:
        return get_dtype("cpu" if device_type == "cuda" and is_enabled("cpu") else device_type)

    def is_enabled_for(device_type: str = "cuda") -> bool:
        return is_enabled("cpu" if device_type == "cuda" else device_type)

    patches.wrap(torch.autocast, "__init__", start)
    patches.set(torch, "is_autocast_enabled", is_enabled_for)
    patches.set(torch, "get_autocast_dtype", dtype_of)
    patches.set(torch, "get_autocast_gpu_dtype", lambda: dtype_of("cuda"))


def patch(patches: Patches) -> None:
    stream = Stream()
    idle = """_lazy_init _lazy_call init synchronize empty_cache ipc_collect set_stream seed seed_all
        reset_peak_memory_stats reset_max_memory_allocated reset_accumulated_memory_stats set_sync_debug_mode
        reset_max_memory_cached set_per_process_memory_fraction empty_host_cache _sleep _record_memory_history"""
    counters = """current_device current_device_index memory_allocated max_memory_allocated memory_reserved
        max_memory_reserved get_sync_debug_mode device_memory_used memory_usage utilization"""
    replacements = {
        **dict.fromkeys(idle.split(), _nothing),
        **dict.fromkeys(counters.split(), _returning(0)),
        **dict.fromkeys(["is_available", "is_initialized"], _returning(True)),
        **dict.fromkeys(["current_stream", "default_stream"], _returning(stream)),
        **dict.fromkeys(["device", "device_of", "device_index", "_DeviceGuard", "stream", "StreamContext"], _Scope),
        **dict.fromkeys(["Stream", "ExternalStream"], Stream),
        **dict.fromkeys(["is_bf16_supported", "is_tf32_supported"], lambda *_, **__: _properties().major >= 8),
        # One generator serves both sides.
        **dict.fromkeys(
            ["manual_seed", "manual_seed_all"], lambda seed: torch.default_generator.manual_seed(int(seed))
        ),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "set_rng_state_all": lambda new_states: torch.set_rng_state(new_states[0]),
        "default_generators": (torch.default_generator,),
        "Event": Event,
        **dict.fromkeys(["graph", "CUDAGraph", "Graph", "graph_pool_handle", "make_graphed_callables"], _Graph),
        "device_count": _returning(1),
        **dict.fromkeys(["set_device", "set_device_index"], require_device),
        "current_accelerator": _returning(torch.device("cuda")),
        "is_current_stream_capturing": _returning(False),
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: _properties(device).name,
        "get_device_capability": lambda device=None: (_properties(device).major, _properties(device).minor),
        "get_arch_list": lambda: [f"sm_{_properties().major}{_properties().minor}"],
        **dict.fromkeys(["mem_get_info", "get_memory_info"], _free_and_total_bytes),
        "memory_summary": _returning("gpuharness does not count PyTorch's memory"),
        "memory_stats": lambda device=None: collections.defaultdict(int),
    }
    for module in filter(None, (sys.modules.get(f"torch.{name}") for name in _MODULES.split())):
        for name in replacements.keys() & vars(module).keys():
            patches.set(module, name, replacements[name])
    patches.set(torch._C, "_cuda_getCurrentRawStream", _returning(stream.cuda_stream))
    patches.set(torch._C, "_cuda_getDevice", _returning(0))
    patches.set(torch, "Stream", Stream)
    patches.set(torch, "Event", Event)
    for name in ("start", "stop"):
        patches.set(torch.cuda.profiler, name, _nothing)
    patches.set(torch.version, "cuda", torch.version.cuda or _CUDA_VERSION)
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        patches.set(torch.cuda.nvtx, name, _nothing)
    patches.set(torch, "Generator", Generator)
    patches.wrap(torch, "get_device_module", lambda original, device=None: original(device or "cuda"))
    _patch_autocast(patches)
