"""Brings tensors to the types that kernels take, and finds the types that PyTorch would give."""

from typing import TypeVar

import torch
from torch import Tensor

from tilec.ops._operator import is_autocast, is_autocasting

T = TypeVar("T", Tensor, Tensor | None)


def widen_for_autocast(x: Tensor, dtype: torch.dtype) -> torch.dtype:
    """The type of a softmax or norm of `x` that would otherwise be `dtype`. PyTorch widens those on a GPU only."""
    is_widened = is_autocasting() and x.is_cuda and is_autocast(x)
    return torch.promote_types(dtype, torch.float32) if is_widened else dtype


def promote(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """As PyTorch's arithmetic does, where a float of rank 0 yields to one with dimensions."""
    if x.is_floating_point() and y.is_floating_point() and (x.ndim == 0) != (y.ndim == 0):
        dtype = x.dtype if x.ndim else y.dtype
    else:
        dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype), y.to(dtype)


def as_int32(indices: T) -> T:
    """An index that does not fit stays a bad one."""
    if indices is None or indices.dtype != torch.int64:
        return indices
    return indices.clamp(-1, 2**31 - 1).int()
