"""Which releases of Triton fit. Its driver interface is not stable, and a few of its internals are patched."""

from __future__ import annotations

import functools
import importlib
import re
import warnings

from ._native import SetupError

OLDEST, NEWEST = (3, 6), (3, 9)
_TESTED = "gpuharness is tested with Triton {}.{} to {}.{}".format(*OLDEST, *NEWEST)

_NEEDED = {
    "triton.backends.nvidia.driver": ["ty_to_cpp"],
    "triton.compiler.compiler": ["ASTSource.hash", "max_shared_mem.cache_clear"],
    "triton.runtime": ["driver._active"],
    "triton.runtime.autotuner": ["Autotuner.run", "Autotuner._bench", "Autotuner.prune_configs"],
    "triton.runtime.cache": ["get_cache_manager"],
    "triton.runtime.jit": ["JITFunction.run", "JITFunction.create_binder"],
}


def require_triton() -> None:
    try:
        import triton
    except ImportError as error:
        raise SetupError(f"cannot import Triton ({error}); pip install triton. {_TESTED}") from None
    version = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
    if version < OLDEST:
        raise SetupError(f"Triton {triton.__version__} is too old. {_TESTED}")
    for module, names in _NEEDED.items():
        for name in names:
            try:
                functools.reduce(getattr, name.split("."), importlib.import_module(module))
            except (ImportError, AttributeError):
                raise SetupError(f"Triton {triton.__version__} has no {module}.{name}. {_TESTED}") from None
    if version > NEWEST:
        warnings.warn(f"Triton {triton.__version__} may not fit. {_TESTED}", stacklevel=1)
    if triton.knobs.runtime.interpret:
        raise SetupError("TRITON_INTERPRET is set, so Triton would compile no kernel for the emulator; unset it")
