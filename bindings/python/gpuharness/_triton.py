"""The emulator as a driver for Triton, which compiles for it as for a GPU."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import triton.testing
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import ty_to_cpp
from triton.compiler.compiler import ASTSource, max_shared_mem
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from . import _launcher, _native, _session, _tensors
from ._patches import Patches

WARP_THREADS = 32
# The emulator has no such things, but code that sizes its grid by occupancy divides by them.
REGISTERS_PER_THREAD, REGISTERS_PER_MULTIPROCESSOR = 32, 65536
CLOCK_KILOHERTZ, BUS_BITS = 1_410_000, 5120
_CANDIDATES = "_gpuharness_candidates"  # on a running autotuner: the configs that pruning left


class _Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        card = _session.current().device.card
        return {
            "max_shared_mem": card.max_shared_bytes,
            "max_num_regs": REGISTERS_PER_MULTIPROCESSOR,
            "multiprocessor_count": card.multiprocessors,
            "warpSize": WARP_THREADS,
            "sm_clock_rate": CLOCK_KILOHERTZ,
            "mem_clock_rate": CLOCK_KILOHERTZ,
            "mem_bus_width": BUS_BITS,
        }

    def load_binary(self, *_: Any) -> tuple[None, int, int, int, int]:
        """The core loads code as it is launched. With no module, Triton has nothing to unload once we are gone."""
        return None, 0, REGISTERS_PER_THREAD, 0, _session.current().device.card.max_threads


class _Driver:
    utils = _Utilities()
    launcher_cls = _launcher.Launcher
    map_python_to_cpp_type = staticmethod(ty_to_cpp)

    def is_active(self) -> bool:
        return True

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        card = _session.current().device.card
        return card.major, card.minor

    def get_current_target(self) -> Any:
        major, minor = self.get_device_capability()
        return GPUTarget("cuda", 10 * major + minor, WARP_THREADS)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return _run_once

    def get_empty_cache_for_benchmark(self) -> None:
        """For a test's own timing loop, which hands it to clear_cache."""

    def clear_cache(self, cache: None) -> None:
        pass


def _run_once(fn: Callable[[], Any], *_: Any, quantiles: Any = None, return_mode: str = "mean", **__: Any) -> Any:
    """Stands in for a benchmark. An emulator's time says nothing of a GPU's, so all take a millisecond."""
    __tracebackhide__ = True
    fn()
    if quantiles is not None and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if quantiles is None and return_mode == "all" else 1.0


def _hash_with_file(original: Any, source: Any) -> str:
    """Triton gives equal kernels in two files one entry of its cache, whose findings would name the first file."""
    function = getattr(source.fn, "fn", None)
    path = function.__code__.co_filename if function else ""
    return hashlib.sha256(f"{original(source)} {path!r}".encode()).hexdigest()


@contextlib.contextmanager
def _swapped(owner: Any, **values: Any) -> Iterator[None]:
    with Patches() as patches:
        for name, value in values.items():
            patches.set(owner, name, value)
        yield


def _wrap_arrays(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    names = [*kernel.arg_names, *["an argument"] * len(args)]
    return (
        [_tensors.for_triton(value, name) for value, name in zip(args, names, strict=False)],
        {name: value if name == "grid" else _tensors.for_triton(value, name) for name, value in kwargs.items()},
    )


def _compiled_forms(kernel: Any) -> Any:
    """Triton keeps these by a device's number, which every session's and a real GPU share."""
    compiled = _session.current().compiled
    if id(kernel) not in compiled:
        compiled[id(kernel)] = collections.defaultdict(kernel.create_binder)
    return compiled[id(kernel)]


def _keep_compiled_forms(kernel: Any, forms: Any) -> None:
    vars(kernel)["device_caches"] = forms
    _session.current().compiled.pop(id(kernel), None)


def _run_kernel(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    wrapped, kwargs = _wrap_arrays(kernel, args, kwargs)
    with _tensors.inside_triton():
        return original(kernel, *wrapped, **kwargs)


@contextlib.contextmanager
def _launching_for(candidate: _launcher.Candidate) -> Iterator[None]:
    token = _launcher.candidate.set(candidate)
    try:
        yield
    finally:
        _launcher.candidate.reset(token)


def _is_unwritten(value: Any) -> bool:
    extent = _tensors.extent_of(value)
    return bool(_native.library().gh_python_is_poison(extent.address, extent.size))


def _run_tuner(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its choices here are kept apart from those for a GPU, and off the disk."""
    __tracebackhide__ = True
    wrapped, kwargs = _wrap_arrays(tuner, args, kwargs)
    choices = _session.current().tuned.setdefault(tuner, {})
    candidates: list[Any] = []
    prune = tuner.prune_configs

    def note_candidates(*args: Any, **kwargs: Any) -> list[Any]:
        candidates[:] = prune(*args, **kwargs)
        return candidates

    named = dict(zip(tuner.arg_names, wrapped, strict=False), **kwargs)
    unwritten = frozenset(n for n in tuner.reset_to_zero if hasattr(named.get(n), "zero_") and _is_unwritten(named[n]))
    ours = {"do_bench": _run_once, "prune_configs": note_candidates, _CANDIDATES: candidates}
    with _swapped(tuner, cache=choices, cache_results=False, **ours):
        with _launching_for(_launcher.Candidate(tuner, unwritten)):
            return original(tuner, *wrapped, **kwargs)


def _try_candidate(original: Any, tuner: Any, /, *args: Any, config: Any, **kwargs: Any) -> Any:
    """Runs it once, and undoes its writes. The seed picks which of those that fit is the fastest."""
    __tracebackhide__ = True
    tuning = _launcher.candidate.get()
    with _launching_for(_launcher.Candidate(tuner, tuning.unwritten if tuning else frozenset(), config)):
        times = original(tuner, *args, config=config, **kwargs)
    listed = vars(tuner).get(_CANDIDATES) or tuner.configs
    position = next((i for i, other in enumerate(listed) if other is config), 0)
    rank = (position - _session.current().device.settings.seed) % len(listed)
    return times if math.isinf(times[0]) else [1.0 + rank] * len(times)


def forget_device() -> None:
    max_shared_mem.cache_clear()


@contextlib.contextmanager
def patched() -> Iterator[None]:
    with Patches() as patches:
        # The emulator needs the PTX, and its lines to tell Triton's idioms from races.
        for name in {"TRITON_STORE_BINARY_ONLY", "TRITON_DISABLE_LINE_INFO"} & os.environ.keys():
            patches.set_variable(name, "0")
        patches.set(driver, "_active", _Driver())
        patches.set(driver, "_default", driver.active)
        patches.set(JITFunction, "device_caches", property(_compiled_forms, _keep_compiled_forms))
        patches.set(triton.testing, "do_bench", _run_once)
        patches.set(triton.testing, "do_bench_cudagraph", _run_once)
        patches.wrap(ASTSource, "hash", _hash_with_file)
        patches.wrap(JITFunction, "run", _run_kernel)
        patches.wrap(Autotuner, "run", _run_tuner)
        patches.wrap(Autotuner, "_bench", _try_candidate)
        yield
