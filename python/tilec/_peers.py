"""Tensors in the memory that the ranks of one node all map."""

import math
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from tilec import _native

_ALIGNMENT = 256
# A model has few shapes, but a server may see any number.
_MOST_LAYOUTS = 4096


def _is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


class _Owner:
    """What the tensors in a buffer keep alive."""


def _free(ranks: _native.Ranks, address: int) -> None:
    # Freeing waits for the GPU, which would spoil a capture. PyTorch's query raises once the GPU has failed.
    # In both cases the buffer goes when the ranks do.
    with suppress(RuntimeError):
        if not _is_capturing():
            ranks.free(address)


def allocate(ranks: _native.Ranks, size: int) -> Tensor:
    """At least `size` zero bytes for each rank, as the rows of a tensor."""
    if _is_capturing():
        raise ValueError("error: ranks cannot get memory during a capture; make the same call once before it")
    address, pitch = ranks.allocate(size)
    owner = _Owner()
    weakref.finalize(owner, _free, ranks, address).atexit = False
    rows: Tensor = ranks.view(address, pitch, owner)
    return rows


def view_as_peers(rows: Tensor, start: int, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return rows[:, start : start + math.prod(shape) * dtype.itemsize].view(dtype).view(len(rows), *shape)


class Loan(NamedTuple):
    peers: Tensor
    own: Tensor


class Workspace:
    """Lends `Peers` that hold anything, and last until the next call."""

    def __init__(self, ranks: _native.Ranks, rank: int) -> None:
        self._ranks, self._rank = ranks, rank
        # A graph may still use the earlier ones. Together they are smaller than the last.
        self._buffers: list[Tensor] = []
        self._layouts: dict[object, list[Loan]] = {}

    def borrow(self, dtype: torch.dtype, *shapes: tuple[int, ...], last: torch.dtype | None = None) -> list[Loan]:
        """A loan for each shape. All hold `dtype`, unless the `last` has a type of its own."""
        loans = self._layouts.get((dtype, last, shapes))
        if loans is None:
            if len(self._layouts) == _MOST_LAYOUTS:
                self._layouts.clear()
            dtypes = [dtype] * (len(shapes) - 1) + [last or dtype]
            loans = self._layouts[dtype, last, shapes] = self._lay_out(dtypes, shapes)
        return loans

    def _lay_out(self, dtypes: Sequence[torch.dtype], shapes: Sequence[Sequence[int]]) -> list[Loan]:
        starts = [0]
        for shape, dtype in zip(shapes, dtypes, strict=True):
            starts.append(starts[-1] - (-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT)
        room = self._buffers[-1].shape[1] if self._buffers else -1
        # The views outlive any mode of autograd that the caller is in.
        with torch.inference_mode(False):
            if starts[-1] > room:
                self._buffers.append(allocate(self._ranks, max(starts[-1], 2 * room)))
            views = [
                view_as_peers(self._buffers[-1], at, shape, dtype)
                for at, shape, dtype in zip(starts, shapes, dtypes, strict=False)
            ]
            return [Loan(view, view[self._rank]) for view in views]
