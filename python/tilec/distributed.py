"""Collectives and fused kernels for the processes that torchrun starts. docs/distributed.md explains them."""

import math
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor

from tilec import _native, _peers
from tilec._kernel import Kernel
from tilec._nodes import Column
from tilec._standard import standard

__all__ = ["Ranks"]

# The work items of a collective.
_CHANNELS = 64
# Past this many bytes read by one rank, a second trip over the links costs less than reading every copy.
_ONE_SHOT_BYTES = 1 << 20
# How long `synchronize` polls before it starts to sleep.
_BUSY_SECONDS = 0.1


@cache
def _find_kernel(name: str) -> Kernel:
    return standard("distributed_attention" if name.endswith("attention") else "distributed", name)


def _describe(dtype: torch.dtype, shape: Sequence[int]) -> str:
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"


@lru_cache(maxsize=4096)
def _describe_call(name: str, *tensors: tuple[torch.dtype, torch.Size]) -> str:
    return f"{name}({', '.join(_describe(*tensor) for tensor in tensors)})"


def _refuse(meet: Callable[[str], None], error: Exception) -> NoReturn:
    """Takes this rank's turn, so that the others hear of `error` and all stay in step."""
    with suppress(ValueError):
        meet(f"nothing, and fails with: {error}")
    raise error


class Ranks:
    """The processes of `group`, each with one `device`. All must make the same calls, in order, on one stream each."""

    def __init__(
        self,
        device: torch.device | str,
        group: dist.ProcessGroup | None = None,
        *,
        timeout: float = 300.0,
        node: str | None = None,
        multicast: bool = True,
    ) -> None:
        """Processes with the same `node`, by default their host's name, share memory."""
        self.device = torch.empty(0, device=device).device
        if self.device.type not in ("cpu", "cuda"):
            raise ValueError(f"error: a rank's device must be the CPU or a CUDA GPU, but is {self.device}")

        def gather(value: object) -> list[Any]:
            values: list[Any] = [None] * dist.get_world_size(group)
            # NCCL sends objects through the current GPU.
            with torch.cuda.device(self.device if self.device.type == "cuda" else -1):
                dist.all_gather_object(values, value, group)
            return values

        name, own, nodes = dist.get_rank(), node or socket.gethostname(), dict[str, list[int]]()
        for other, place in gather((name, own)):
            nodes.setdefault(place, []).append(other)
        if len({len(names) for names in nodes.values()}) > 1:
            raise ValueError(f"error: every node needs the same count of ranks, but they have {nodes}")
        self.rank, self.world = nodes[own].index(name), len(nodes[own])

        # PyTorch calls the GPUs of every maker "cuda", and only DLPack tells them apart.
        kind, ordinal = torch.empty(0, device=self.device).__dlpack_device__()
        self._native = _native.Ranks(int(kind), ordinal, self.rank, self.world, timeout, f"rank {name}", multicast)
        handles = dict(gather((name, self._native.handle)))
        self._native.connect(b"".join(handles[other] for other in nodes[own]))
        column = [names[self.rank] for names in nodes.values()]
        self._column = Column(column, timeout) if len(nodes) > 1 else None
        self._borrow = _peers.Workspace(self._native, self.rank).borrow
        self._flags = self.peers((2, _CHANNELS), torch.uint32)

    def peers(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """Zeros of the shape `[world, *shape]`, to pass as `Peers`. Entry r lies on the device of rank r."""
        self._native.meet(f"peers({_describe(dtype, shape)})")
        if min(shape, default=0) < 0:
            raise ValueError(f"error: 'peers' got a negative extent in {list(shape)}")
        return _peers.view_as_peers(_peers.allocate(self._native, math.prod(shape) * dtype.itemsize), 0, shape, dtype)

    def call(self, kernel: Kernel, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a kernel for several ranks, once all agree on its name, shapes, types and constants."""
        if not isinstance(kernel, Kernel):
            raise TypeError(f"error: 'call' takes a tilec.Kernel, but got one of type {type(kernel).__name__}")
        return self._native.call(kernel, args, kwargs)

    def synchronize(self) -> None:
        """Waits for the current stream. If its work failed for want of a rank, the error names that rank."""
        try:
            if self.device.type == "cuda":
                # CUDA's own wait ignores signals, and may outlast a kernel that has failed.
                stream, start = torch.cuda.current_stream(self.device), time.monotonic()
                while not stream.query():
                    if time.monotonic() - start > _BUSY_SECONDS:
                        self._native.check()
                        time.sleep(_BUSY_SECONDS / 100)
        finally:
            self._native.check()

    def all_reduce(self, x: Tensor) -> Tensor:
        """The sum of every rank's `x`, in all nodes."""
        if self._column is not None:
            return self._reduce_in_two_levels(x, self._column)
        self._agree("all_reduce", x)
        count = x.numel()
        if self.world <= 2 or self.world * count * x.itemsize <= _ONE_SHOT_BYTES:
            [parts] = self._borrow(x.dtype, (self.world, count))
            return self._run("all_reduce_one_shot", x.reshape(-1), parts=parts.peers).view_as(x)
        [(copies, own)] = self._borrow(x.dtype, (count,))
        own = own.view_as(x).copy_(x)
        self._run("all_reduce_two_shot", copies)
        return own.clone()

    def all_gather(self, x: Tensor) -> Tensor:
        """Every rank's `x`, stacked."""
        self._start("all_gather", x)
        [(rows, own)] = self._borrow(x.dtype, (self.world, x.numel()))
        result = torch.empty_like(own)
        self._run("all_gather", x.reshape(-1), rows, copy=result)
        return result.view(self.world, *x.shape)

    def reduce_scatter(self, x: Tensor) -> Tensor:
        """The sum of every rank's `x[rank]`."""
        self._start("reduce_scatter", x)
        [(parts, own)] = self._borrow(x.dtype, self._measure_rows(x))
        return self._run("reduce_scatter", x.reshape(own.shape), parts=parts).view(x.shape[1:])

    def all_to_all(self, x: Tensor) -> Tensor:
        """Every rank's `x[rank]`, stacked."""
        self._start("all_to_all", x)
        [(rows, own)] = self._borrow(x.dtype, self._measure_rows(x))
        result = torch.empty_like(own)
        self._run("all_to_all", x.reshape(own.shape), rows, copy=result)
        return result.view_as(x)

    def all_gather_matmul(self, a: Tensor, b: Tensor) -> Tensor:
        """`all_gather(a) @ b`."""
        self._start("all_gather_matmul", a, b)
        [(rows, own)] = self._borrow(a.dtype, (self.world, *a.shape))
        own[self.rank].copy_(a)
        return self._run("all_gather_matmul", rows, b)

    def matmul_reduce_scatter(self, a: Tensor, b: Tensor) -> Tensor:
        """`reduce_scatter(a @ b)`, for `a` of the shape `[world, M, K]`."""
        self._start("matmul_reduce_scatter", a, b)
        [parts] = self._borrow(a.dtype, (*a.shape[:-1], *b.shape[-1:]))
        return self._run("matmul_reduce_scatter", a, b, parts=parts.peers)

    def matmul_all_reduce(self, a: Tensor, b: Tensor) -> Tensor:
        """`all_reduce(a @ b)`, for `a` of the shape `[..., K]`."""
        self._start("matmul_all_reduce", a, b)
        if a.dim() < 1 or b.dim() != 2:
            found = f"{_describe(a.dtype, a.shape)} and {_describe(b.dtype, b.shape)}"
            raise ValueError(f"error: 'matmul_all_reduce' takes the shapes [..., K] and [K, N], but got {found}")
        *batch, depth = a.shape
        count, width = math.prod(batch), b.shape[1]
        rows = a.reshape(count, depth)
        if count % self.world:
            rows = torch.nn.functional.pad(rows, (0, 0, 0, -count % self.world))
        shape = (self.world, len(rows) // self.world, width)
        c, arrived = self._borrow(a.dtype, shape, shape[1:2], last=torch.uint32)
        self._run("matmul_all_reduce", rows.unflatten(0, shape[:2]), b, c.peers, arrived.peers)
        return c.own.flatten(0, 1)[:count].view(*batch, width).clone()

    def dispatch_matmul(self, x: Tensor, slots: Tensor, w: Tensor, capacity: int) -> Tensor:
        """Sends token `x[s]` to `slots[s]` of `[world, experts, capacity]`, and multiplies it by its expert."""
        self._start(f"dispatch_matmul[capacity={capacity}]", x, slots, w)
        if capacity < 0:
            raise ValueError(f"error: 'capacity' must not be negative, but is {capacity}")
        tokens, senders = self._borrow(x.dtype, x.shape, (*w.shape[:1], capacity), last=torch.int32)
        tokens.own.copy_(x)
        return self._run("dispatch_matmul", tokens.peers, slots, w, senders=senders.peers)

    def ring_attention(self, q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
        """Attention on `[heads, positions, features]`, where the ranks hold the positions in order."""
        self._start(f"ring_attention[causal={causal}]", q, k, v)
        keys, values = self._borrow(k.dtype, k.shape, v.shape, last=v.dtype)
        keys.own.copy_(k)
        values.own.copy_(v)
        return self._run("ring_attention", q, keys.peers, values.peers, causal=causal)

    def ulysses_attention(self, q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
        """As `ring_attention`, by trading heads for positions. The ranks must share the heads equally."""
        self._start(f"ulysses_attention[causal={causal}]", q, k, v)
        if q.dim() != 3:
            raise ValueError(f"error: 'q' must have rank 3, but is {_describe(q.dtype, q.shape)}")
        heads, length, width = q.shape
        share = heads // self.world
        shapes = q.shape, (3, share, self.world * length, width), (share,)
        o, traded, arrived = self._borrow(q.dtype, *shapes, last=torch.uint32)
        self._run("ulysses_attention", q, k, v, o.peers, traded.peers, arrived.peers, causal=causal)
        return o.own.clone()

    def _reduce_in_two_levels(self, x: Tensor, column: Column) -> Tensor:
        try:
            intent = self._agree("all_reduce", x)
        except (TypeError, ValueError) as error:
            _refuse(column.meet, error)
        column.meet(intent)
        shape = (self.world, -(-x.numel() // self.world))
        (rows, own), parts = self._borrow(x.dtype, shape, shape)
        total = own.view(-1)[: x.numel()].view_as(x).copy_(x)
        part = self._run("reduce_scatter", own, parts=parts.peers)
        dist.all_reduce(part, group=column.group)
        self._run("all_gather", part, rows)
        return total.clone()

    def _agree(self, name: str, *tensors: Tensor) -> str:
        """Comes before any copy, and sees the shapes that a kernel gets flattened. Gives what all agreed on."""
        meet = self._native.meet
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                _refuse(meet, TypeError(f"error: '{name}' takes tensors, but got one of type {type(tensor).__name__}"))
            if tensor.device != self.device:
                _refuse(
                    meet,
                    ValueError(f"error: '{name}' got a tensor on {tensor.device}, but this rank has {self.device}"),
                )
            if tensor.requires_grad and torch.is_grad_enabled():
                _refuse(meet, ValueError(f"error: '{name}' has no gradient; detach its tensors"))
        intent = _describe_call(name, *[(tensor.dtype, tensor.shape) for tensor in tensors])
        meet(intent)
        return intent

    def _start(self, name: str, *tensors: Tensor) -> None:
        if self._column is not None:
            raise ValueError(f"error: '{name}' works within one node; make a group for each")
        self._agree(name, *tensors)

    def _measure_rows(self, x: Tensor) -> tuple[int, int]:
        if x.shape[:1] != (self.world,):
            found = _describe(x.dtype, x.shape)
            raise ValueError(f"error: 'x' must have an entry for each of {self.world} ranks, but is {found}")
        return self.world, math.prod(x.shape[1:])

    def _run(self, name: str, /, *args: Tensor, **kwargs: Any) -> Tensor:
        kwargs["flags"] = self._flags
        result: Tensor = self._native.call(_find_kernel(name), args, kwargs)
        return result
