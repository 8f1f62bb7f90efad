"""Brings tensors of any rank to the ranks that kernels take."""

import math

from torch import Tensor


def as_rows(x: Tensor) -> Tensor:
    """`x` as a matrix whose rows are its last dimension."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1] if x.ndim else 1)


def by_rows(grad: Tensor) -> Tensor:
    """Tensor cores are fed by the row, and the gradient of a sum has no rows."""
    return grad if grad.stride(-1) == 1 else grad.contiguous()


def is_transposed(x: Tensor) -> bool:
    """Autograd would copy a gradient for it that was not."""
    return bool(x.stride(-2) == 1 and x.stride(-1) != 1)


def spread(name: str, x: Tensor | None, *shape: int) -> Tensor | None:
    if x is None:
        return None
    if x.ndim > len(shape) or any(n not in (1, m) for n, m in zip(x.shape[::-1], shape[::-1], strict=False)):
        raise ValueError(f"error: '{name}' must broadcast to {list(shape)}, but has the shape {list(x.shape)}")
    return x.expand(shape)


def check_same_shape(**tensors: Tensor) -> None:
    """For tensors whose shapes a kernel will not see."""
    (first, wanted), *others = ((name, tensor.shape) for name, tensor in tensors.items())
    for name, shape in others:
        if shape != wanted:
            raise ValueError(f"error: '{name}' has shape {list(shape)}, not that of '{first}', {list(wanted)}")
