"""Where PyTorch's operators do more for CUDA than for the CPU."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ._patches import Patches

# What CUDA's autocast computes in 32 bits (ATen/autocast_mode.h), and the CPU's does not.
_IN_FLOAT32 = frozenset(
    """acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow __pow__ __rpow__ softplus
    layer_norm group_norm rms_norm norm normalize cosine_similarity dist pdist renorm logsumexp softmax softmin
    log_softmax cumprod cumsum sum linalg_norm linalg_vector_norm linalg_matrix_norm""".split()
)
_HALVES = (torch.float16, torch.bfloat16)


def _widen(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.float() if tensor.dtype in _HALVES else tensor, values)


def _histogram(function: Any, input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    if input.is_floating_point():
        return function(input, *args, **kwargs)
    return function(input.double(), *args, **kwargs).to(input.dtype)


def _attention(function: Any, *args: Any, **kwargs: Any) -> Any:
    """A test may have chosen among backends that only CUDA has."""
    was_enabled = torch._C._get_math_sdp_enabled()
    torch._C._set_sdp_use_math(True)
    try:
        return function(*args, **kwargs)
    finally:
        torch._C._set_sdp_use_math(was_enabled)


_ADAPTERS: dict[str, Callable[..., Any]] = {"histc": _histogram, "scaled_dot_product_attention": _attention}


def call_as_on_cuda(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    name = getattr(function, "__name__", "")
    if name in _ADAPTERS:
        return _ADAPTERS[name](function, *args, **kwargs)
    if name in _IN_FLOAT32 and torch.is_autocast_enabled("cpu") and kwargs.get("out") is None:
        args, kwargs = _widen((args, kwargs))
    return function(*args, **kwargs)


def _product(operator: Any, *args: Any, out: torch.Tensor | None = None, **scales: Any) -> Any:
    """The overload of a matrix product whose last argument is the type of its result."""
    *matrices, dtype = args
    with torch.autocast("cpu", enabled=False):
        result = operator(*_widen(matrices), **scales).to(dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def patch(patches: Patches) -> None:
    library = torch.library.Library("aten", "IMPL")
    patches.callback(library._destroy)
    for name in ("mm", "bmm", "addmm", "baddbmm"):
        operator = getattr(torch.ops.aten, name)
        for overload in {"dtype", "dtype_out"} & set(operator.overloads()):
            if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}.{overload}", "CPU"):
                library.impl(f"{name}.{overload}", functools.partial(_product, operator.default), "CPU")
    patches.set(torch.backends.cudnn.m, "is_acceptable", lambda tensor: False)  # type: ignore[attr-defined]
