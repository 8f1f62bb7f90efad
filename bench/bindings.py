"""Spells a call of a kernel as the command line does."""

from typing import Any

from torch import Tensor

import tilec
from tilec._types import as_element_type


def spell_tensor(x: Tensor) -> str:
    """One of the same shape and contiguous dimension, whose rows are as far apart within 16 bytes."""
    order = sorted(range(x.ndim), key=lambda dim: (x.stride(dim) == 1, x.stride(dim) == 1 and x.shape[dim] > 1))
    shape, index = [x.shape[dim] for dim in order], [":"] * x.ndim
    if x.ndim > 1 and x.stride(order[-1]) == 1:
        index[-1] = f":{shape[-1]}"
        shape[-1] += (x.stride(order[-2]) - shape[-1]) % (16 // x.itemsize)
    text = f"{as_element_type(x.dtype)}[{','.join(map(str, shape))}]"
    if shape != [x.shape[dim] for dim in order]:
        text += f"[{','.join(index)}]"
    if order != sorted(order):
        text += f".transpose({','.join(str(order.index(dim)) for dim in range(x.ndim))})"
    return text


def spell_value(value: Any) -> str:
    if isinstance(value, Tensor):
        return spell_tensor(value)
    return repr(value) if isinstance(value, str) else str(as_element_type(value) or value)


def spell_arguments(kernel: tilec.Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    given = dict(zip((parameter.name for parameter in kernel.parameters), args, strict=False)) | kwargs
    return [f"{name}={spell_value(value)}" for name, value in given.items() if value is not None]
