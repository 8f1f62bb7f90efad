"""What torch.compile's front end takes a kernel's call for. Only that imports this, since it imports the compiler."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from tilec._described import find_described
from tilec._torch.calls import call_watched, can_derive
from tilec._torch.state import constant_when_compiled
from tilec._types import ElementType

if TYPE_CHECKING:
    from tilec._kernel import Kernel


@constant_when_compiled
def describe(kernel: Kernel) -> str:
    return kernel._describe() if can_derive(kernel) else ""


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_in_graph(described: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return call_watched(find_described(described), args, kwargs, is_in_graph=True)


def respell(value: Any) -> Any:
    return getattr(torch, value.foreign_name) if isinstance(value, ElementType) else value


def call_compiled(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not (described := describe(kernel)):
        return torch.compiler.disable(type(kernel).__call__)(kernel, *args, **kwargs)
    return call_in_graph(described, tuple(map(respell, args)), {name: respell(each) for name, each in kwargs.items()})
