"""Makes PyTorch's "cuda" the CPU.

Every tensor really is on the CPU. While the mode below is active, a tensor says that it is on "cuda:0" unless its
storage is marked as the host's: made for the CPU, or computed from such tensors alone. So a reference on the CPU stays
apart from the code under test, and `.cuda()` and `.cpu()` copy as they do with a GPU. PyTorch turns a mode off inside
each call that it handles, so PyTorch's own code mostly sees the truth.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils._device
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from . import _native, _tensors, _torch_cuda, _torch_legacy, _torch_operators
from ._patches import Patches

MAX_POISONED_BYTES = 1 << 30  # poison makes every page real, and a huge tensor is often barely touched

Tensor = torch.Tensor
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
_HOST, _PINNED = "_gpuharness_is_host", "_gpuharness_is_pinned"
_EMPTY_NAMES = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
_EMPTY = {
    getattr(owner, name) for owner in (torch, Tensor, torch.ops.aten) for name in _EMPTY_NAMES if hasattr(owner, name)
}
_ALIASING = {torch.as_tensor, torch.asarray}


def _storage(tensor: Tensor) -> Any:
    """None for a tensor that has no memory of its own on the CPU."""
    try:
        return tensor.untyped_storage() if tensor.is_cpu else None
    except (RuntimeError, NotImplementedError):
        return None


def _is_on_device(tensor: Tensor) -> bool:
    return tensor.is_cpu and not getattr(_storage(tensor), _HOST, False)


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], (int, float)):
        for item in value:
            yield from _tensors_in(item)


def _mark(result: Any, is_host: bool) -> Any:
    for tensor in _tensors_in(result):
        if (storage := _storage(tensor)) is not None:
            setattr(storage, _HOST, is_host)
    return result


def _is_cuda(device: Any) -> bool:
    if isinstance(device, Tensor):
        return _is_on_device(device)
    if type(device) is not int and not (isinstance(device, (str, torch.device)) and str(device).startswith("cuda")):
        return False
    _torch_cuda.require_device(device)
    return True


def _move(source: Tensor, result: Tensor, to_device: bool) -> Any:
    if not result.is_cpu:
        return result
    if _is_on_device(source) != to_device and _storage(result) is _storage(source):
        result = result.clone()
    return _mark(result, not to_device)


def _to(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    target = args[0] if args else kwargs.get("device", kwargs.get("other"))
    if target is None or isinstance(target, torch.dtype):
        return _move(tensor, tensor.to(*args, **kwargs), _is_on_device(tensor))
    to_device = _is_cuda(target)
    if to_device and not isinstance(target, Tensor):
        args, kwargs = ((CPU, *args[1:]), kwargs) if args else (args, {**kwargs, "device": CPU})
    return _move(tensor, tensor.to(*args, **kwargs), to_device)


def _cuda(tensor: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(tensor, CUDA if device is None else device, **kwargs)


def _type(tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda.") if _is_on_device(tensor) else tensor.type()
    if isinstance(dtype, torch.dtype):
        return _to(tensor, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    return _move(tensor, tensor.type(name.replace(".cuda", "")), ".cuda" in name)


def _data_ptr(tensor: Tensor) -> int:
    if _storage(tensor) is not None:
        _tensors.note_address_taken(tensor)
    return tensor.data_ptr()


def _storage_data_ptr(original: Any, storage: Any) -> Any:
    # PyTorch itself asks in order to tell storages apart, and that must not widen the bounds of their views.
    if storage.device.type == "cpu" and sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] != "torch":
        _tensors.note_address_taken(storage)
    return original(storage)


def _pin(tensor: Tensor) -> Tensor:
    setattr(tensor.untyped_storage(), _PINNED, True)
    return tensor


def _getter(name: str) -> Any:
    return getattr(Tensor, name).__get__


_REPLACED: dict[Any, Callable[..., Any]] = {
    _getter("device"): lambda tensor: CUDA if _is_on_device(tensor) else tensor.device,
    _getter("is_cuda"): _is_on_device,
    _getter("is_cpu"): lambda tensor: tensor.is_cpu and not _is_on_device(tensor),
    Tensor.get_device: lambda tensor: 0 if _is_on_device(tensor) else -1,
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda tensor, **kwargs: _to(tensor, CPU, **kwargs),
    Tensor.type: _type,
    Tensor.type_as: lambda tensor, other: _to(tensor, other),
    **{getattr(Tensor, name): _data_ptr for name in ("data_ptr", "const_data_ptr") if hasattr(Tensor, name)},
    Tensor.pin_memory: lambda tensor, *_, **__: _pin(_mark(tensor.clone(), True)),
    Tensor.is_pinned: lambda tensor, *_, **__: getattr(_storage(tensor), _PINNED, False),
    Tensor.record_stream: lambda tensor, stream: None,
}
_UNTOUCHED = {torch.device, torch._C._nn._parse_to, _getter("shape"), _getter("dtype"), Tensor.size, Tensor.stride}


def _poison(tensor: Tensor) -> None:
    storage = _storage(tensor)
    if storage is not None and type(tensor) is Tensor and storage.nbytes() <= MAX_POISONED_BYTES:
        _native.library().gh_python_poison(_tensors.start_of(storage), storage.nbytes())


class _Mode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = dict(kwargs or {})
        if func in _UNTOUCHED:
            return func(*args, **kwargs)
        if func in _REPLACED:
            return _REPLACED[func](*args, **kwargs)
        device = kwargs.get("device")
        if device is None and func in torch.utils._device._device_constructors():
            device = torch.utils._device.CURRENT_DEVICE
        to_device = _is_cuda(device)
        if to_device:
            kwargs["device"] = CPU
        if is_pinned := kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        if any(map(_is_on_device, _tensors_in([args, *kwargs.values()]))):
            result = _torch_operators.call_as_on_cuda(func, args, kwargs)
        else:
            result = func(*args, **kwargs)
        if is_pinned:
            _pin(result)
        if getattr(func, "overloadpacket", func) in _EMPTY and kwargs.get("out") is None:
            _poison(result)
        if func in _ALIASING and device is not None:
            source = args[0] if args else kwargs.get("data", kwargs.get("obj"))
            if isinstance(source, Tensor):
                return _move(source, result, to_device)
            return _mark(result.clone() if to_device else result, not to_device)
        if isinstance(result, (Tensor, list, tuple)) and not to_device:
            if device is not None or not any(map(_is_on_device, _tensors_in([args, *kwargs.values()]))):
                _mark(result, True)
        return result


def _with_mode(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls users' code from where the mode is off: a new thread, autograd's engine, or an operator."""
    __tracebackhide__ = True
    if not _is_patched or any(isinstance(mode, _Mode) for mode in _get_current_function_mode_stack()):
        return function(*args, **kwargs)
    with _Mode():
        return function(*args, **kwargs)


class _Engine:
    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self.run_backward = functools.partial(_with_mode, engine.run_backward)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


def _register_kernel(original: Any, library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> Any:
    """Has an operator's kernel for CUDA serve the CPU tensors that stand for CUDA's."""
    key = dispatch_key or library.dispatch_key
    if library.ns in ("aten", "prims") or fn is torch.library.fallthrough_kernel:
        return original(library, op_name, fn, dispatch_key, **options)
    if key in ("", "CompositeExplicitAutograd", "CompositeImplicitAutograd"):
        return original(library, op_name, functools.partial(_with_mode, fn), dispatch_key, **options)
    if key not in ("CPU", "CUDA"):
        return original(library, op_name, fn, dispatch_key, **options)
    kernels = vars(library).setdefault("_gpuharness_kernels", {}).setdefault(str(op_name), {})
    is_first, kernels[key] = not kernels, fn

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            is_cuda = any(map(_is_on_device, _tensors_in([args, *kwargs.values()])))
        return _with_mode(kernels.get("CUDA" if is_cuda else "CPU", fn), *args, **kwargs)

    if key == "CUDA":
        original(library, op_name, fn, key, **options)
    return original(library, op_name, dispatch, "CPU", **options) if is_first else None


def _hooks_with_mode(original: Any, pack: Any, unpack: Any) -> None:
    original(functools.partial(_with_mode, pack), functools.partial(_with_mode, unpack))


def _unseen(function: Callable[..., Any], /, *args: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return function(*args)


def _saved_location(storage: Any) -> str | None:
    is_on_device = storage.device.type == "cpu" and not getattr(storage.untyped(), _HOST, False)
    return str(CUDA) if is_on_device else None


def _restore(storage: Any, location: str) -> Any:
    if location != "cpu" and not _is_cuda(location):
        return None
    setattr(storage.untyped(), _HOST, location == "cpu")
    return storage


def _patch_saving(patches: Patches) -> None:
    """For torch.save and torch.load, and for the tensors that autograd saves."""
    serialization, checkpoint = torch.serialization, torch.utils.checkpoint
    patches.set(serialization, "_package_registry", list(serialization._package_registry))
    serialization.register_package(0, _saved_location, _restore)
    patches.wrap(torch._C._autograd, "_push_saved_tensors_default_hooks", _hooks_with_mode)
    # A checkpoint compares the device of a result before it has been marked with that afterwards.
    checks = checkpoint._allowed_determinism_checks_to_fns
    truthful = {name: functools.partial(_unseen, check) for name, check in checks.items()}
    patches.set(checkpoint, "_allowed_determinism_checks_to_fns", truthful)


_is_patched = False


@contextlib.contextmanager
def patched() -> Iterator[None]:
    global _is_patched
    with Patches() as patches:
        _torch_cuda.patch(patches)
        _torch_operators.patch(patches)
        _torch_legacy.patch(patches, lambda tensor, is_cuda: _unseen(_mark, tensor, not is_cuda))
        _patch_saving(patches)
        variable = torch.autograd.Variable
        patches.set(variable, "_execution_engine", _Engine(variable._execution_engine))
        patches.wrap(threading.Thread, "_bootstrap_inner", _with_mode)
        patches.wrap(torch.UntypedStorage, "data_ptr", _storage_data_ptr)
        patches.wrap(torch.library.Library, "impl", _register_kernel)
        for name in ("from_numpy", "frombuffer"):  # which no mode sees
            patches.wrap(torch, name, lambda original, *args, **kwargs: _unseen(_mark, original(*args, **kwargs), True))
        # torch.compile would build C++ for these tensors, and launch no kernel of ours.
        if "TORCHDYNAMO_DISABLE" not in os.environ:
            patches.set_variable("TORCHDYNAMO_DISABLE", "1")
        patches.enter_context(_Mode())
        _is_patched = True
        try:
            yield
        finally:
            _is_patched = False
