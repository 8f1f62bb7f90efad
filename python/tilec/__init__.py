"""Compiles kernels written in the tile language, and calls them on PyTorch, CuPy, JAX and NumPy arrays."""

import importlib as _importlib
import os as _os

from tilec import _forks, _native
from tilec._errors import CompileError, Error, PerformanceWarning
from tilec._kernel import Kernel, Program, compile, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tilec import _builtins
    from tilec import distributed as distributed
    from tilec import jax as jax
    from tilec import language as language
    from tilec import ops as ops
    from tilec import std as std
    from tilec import symbols as symbols
    from tilec import triton as triton
    from tilec._builtins import *  # type: ignore[assignment]  # noqa: F403
    from tilec._decorator import gradient, kernel
    from tilec._kernel import load  # Not the built-in of that name.
    from tilec._patch import list_patched, patch, unpatch

__all__ = [
    "CompileError",
    "Error",
    "Kernel",
    "PerformanceWarning",
    "Program",
    "compile",
    "gradient",
    "kernel",
    "list_patched",
    "load",
    "patch",
    "unpatch",
]
if TYPE_CHECKING:
    __all__ += _builtins.__all__
__version__: str = _native.version

_os.register_at_fork(before=_forks.finish_imports)


def __dir__() -> list[str]:
    # help() reads each name that is listed.
    from importlib.util import find_spec

    return [
        *__all__,
        "__version__",
        "language",
        "std",
        "symbols",
        *(["distributed", "ops"] if find_spec("torch") else []),
    ]


def _find(name: str) -> "Any":
    """Imports what is slow to import on first use, and offers the language's names, as in `tilec.bf16`."""
    from tilec._names import BUILT_IN, INSTEAD

    if name in ("distributed", "jax", "language", "ops", "std", "symbols", "triton"):
        return _importlib.import_module(f"tilec.{name}")
    homes = {"_decorator": ("gradient", "kernel"), "_patch": ("list_patched", "patch", "unpatch")}
    module = next((home for home, names in homes.items() if name in names), None)
    if module is None and name not in BUILT_IN:
        advice = f"; write {INSTEAD[name]}" if name in INSTEAD else ""
        raise AttributeError(f"module 'tilec' has no attribute '{name}'{advice}")
    return getattr(_importlib.import_module(f"tilec.{module or 'language'}"), name)


if not TYPE_CHECKING:  # Else they would take any misspelling.
    __getattr__ = _find
