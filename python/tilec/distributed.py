"""Collectives and fused kernels for the processes that torchrun starts. docs/distributed.md explains them."""

import math
import socket
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from tilec import _peers
from tilec._kernel import Kernel
from tilec._roll import Roll
from tilec._standard import standard

__all__ = ["Ranks"]

# The work items of a collective.
_CHANNELS = 64
# Past this many bytes read by one rank, a second trip over the links costs less than reading every copy.
_ONE_SHOT_BYTES = 1 << 20


@cache
def _find_kernel(name: str) -> Kernel:
    return standard("distributed_attention" if name.endswith("attention") else "distributed", name)


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    return repr(value)


class Ranks:
    """The processes of `group`, each with one `device`. All must make the same calls, in order, on one stream each."""

    def __init__(
        self,
        device: torch.device | str,
        group: dist.ProcessGroup | None = None,
        *,
        timeout: float = 300.0,
        node: str | None = None,
    ) -> None:
        """Processes with the same `node`, by default their host's name, share memory."""
        self.device = torch.empty(0, device=device).device

        def gather(value: object) -> list[Any]:
            values: list[Any] = [None] * dist.get_world_size(group)
            dist.all_gather_object(values, value, group)
            return values

        own, nodes = node or socket.gethostname(), dict[str, list[int]]()
        everyone = gather((dist.get_rank(), own))
        for name, place in everyone:
            nodes.setdefault(place, []).append(name)
        if len({len(names) for names in nodes.values()}) > 1:
            raise ValueError(f"error: every node needs the same count of ranks, but they have {nodes}")
        self.rank, self.world = nodes[own].index(dist.get_rank()), len(nodes[own])
        column = [names[self.rank] for names in nodes.values()]
        self._across = dist.new_group(column, use_local_synchronization=True) if len(nodes) > 1 else None

        def gather_in_node(value: object) -> list[Any]:
            return [each for each, (_, place) in zip(gather(value), everyone, strict=True) if place == own]

        self._mailbox = _peers.Mailbox(self.rank, gather_in_node, timeout)
        table = _peers.map_on_cpu(self._mailbox, Roll.count_bytes(self.world))
        self._roll = Roll(table, self.rank, nodes[own], timeout)
        self._room = torch.empty(self.world, 0, dtype=torch.uint8, device=self.device)
        self._flags = self.peers((2, _CHANNELS), torch.uint32)

    def peers(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """Zeros of the shape `[world, *shape]`, to pass as `Peers`. Entry r lies on the device of rank r."""
        size = math.prod(shape) * dtype.itemsize
        self._roll.call(f"peers({list(shape)}, {dtype})")
        if self.device.type == "cuda" and torch.cuda.is_current_stream_capturing():
            raise ValueError("error: ranks cannot get memory during a capture; make the same call once before it")
        rows = _peers.allocate(self._mailbox, size, self.device)
        self._roll.call("the end of peers()")
        return rows[:, :size].view(dtype).view(self.world, *shape)

    def call(self, kernel: Kernel, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a kernel for several ranks, once all agree on its name and on the shapes and values of the rest."""
        self._agree(kernel.__name__, *args, **kwargs)
        return kernel(*args, **kwargs, **{"rank()": self.rank, "world()": self.world})

    def all_reduce(self, x: Tensor) -> Tensor:
        """The sum of every rank's `x`, in all nodes."""
        self._agree("all_reduce", x)
        count = x.numel()
        if self._across is not None:
            share = -(-count // self.world)
            [rows] = self._borrow(x.dtype, (self.world, share))
            rows[self.rank].view(-1)[:count].view(x.shape).copy_(x)
            part = self._run("reduce_scatter", rows)
            dist.all_reduce(part, group=self._across)
            self._run("all_gather", part, rows)
            return rows[self.rank].view(-1)[:count].view(x.shape).clone()
        [copies] = self._borrow(x.dtype, (count,))
        own = copies[self.rank].view(x.shape).copy_(x)
        if self.world <= 2 or self.world * count * x.itemsize <= _ONE_SHOT_BYTES:
            return self._run("all_reduce_one_shot", copies).view(x.shape)
        self._run("all_reduce_two_shot", copies)
        return own.clone()

    def all_gather(self, x: Tensor) -> Tensor:
        """Every rank's `x`, stacked."""
        self._start("all_gather", x)
        [rows] = self._borrow(x.dtype, (self.world, x.numel()))
        self._run("all_gather", x.reshape(-1), rows)
        return rows[self.rank].view(self.world, *x.shape).clone()

    def reduce_scatter(self, x: Tensor) -> Tensor:
        """The sum of every rank's `x[rank]`."""
        self._start("reduce_scatter", x)
        [rows] = self._borrow(x.dtype, self._measure_rows(x))
        rows[self.rank].view(x.shape).copy_(x)
        return self._run("reduce_scatter", rows).view(x.shape[1:])

    def all_to_all(self, x: Tensor) -> Tensor:
        """Every rank's `x[rank]`, stacked."""
        self._start("all_to_all", x)
        [rows] = self._borrow(x.dtype, self._measure_rows(x))
        self._run("all_to_all", x.reshape(rows.shape[1:]), rows)
        return rows[self.rank].view(x.shape).clone()

    def all_gather_matmul(self, a: Tensor, b: Tensor) -> Tensor:
        """`all_gather(a) @ b`."""
        self._start("all_gather_matmul", a, b)
        [copies] = self._borrow(a.dtype, a.shape)
        copies[self.rank].copy_(a)
        return self._run("all_gather_matmul", copies, b)

    def matmul_reduce_scatter(self, a: Tensor, b: Tensor) -> Tensor:
        """`reduce_scatter(a @ b)`, for `a` of the shape `[world, M, K]`."""
        self._start("matmul_reduce_scatter", a, b)
        [parts] = self._borrow(a.dtype, (*a.shape[:-1], *b.shape[-1:]))
        return self._run("matmul_reduce_scatter", a, b, parts=parts)

    def matmul_all_reduce(self, a: Tensor, b: Tensor) -> Tensor:
        """`all_reduce(a @ b)`, for `a` of the shape `[world, M, K]`."""
        self._start("matmul_all_reduce", a, b)
        shape = (*a.shape[:-1], *b.shape[-1:])
        c, parts = self._borrow(a.dtype, shape, shape)
        self._run("matmul_all_reduce", a, b, c, parts)
        return c[self.rank].clone()

    def dispatch_matmul(self, x: Tensor, slots: Tensor, w: Tensor, capacity: int) -> Tensor:
        """Sends token `x[s]` to `slots[s]` of `[world, experts, capacity]`, and multiplies it by its expert."""
        self._start("dispatch_matmul", x, slots, w, capacity)
        [inbox] = self._borrow(x.dtype, (*w.shape[:1], capacity, *x.shape[-1:]))
        return self._run("dispatch_matmul", x, slots, w, inbox=inbox)

    def ring_attention(self, q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
        """Attention on `[heads, positions, features]`, where the ranks hold the positions in order."""
        self._start("ring_attention", q, k, v, causal=causal)
        keys, values = self._borrow(q.dtype, k.shape, v.shape)
        keys[self.rank], values[self.rank] = k, v
        return self._run("ring_attention", q, keys, values, causal=causal)

    def ulysses_attention(self, q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
        """As `ring_attention`, by trading heads for positions. The ranks must share the heads equally."""
        self._start("ulysses_attention", q, k, v, causal=causal)
        if q.dim() != 3:
            raise ValueError(f"error: 'q' must have rank 3, but is {_describe(q)}")
        heads, length, width = q.shape
        o, traded = self._borrow(q.dtype, q.shape, (3, heads // self.world, self.world * length, width))
        self._run("ulysses_attention", q, k, v, o, traded, causal=causal)
        return o[self.rank].clone()

    def _agree(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        words = [*map(_describe, args), *(f"{key}={_describe(kwargs[key])}" for key in sorted(kwargs))]
        self._roll.call(f"{name}({', '.join(words)})")
        for value in (*args, *kwargs.values()):
            if isinstance(value, Tensor) and value.device != self.device:
                raise ValueError(f"error: '{name}' got a tensor on {value.device}, but this rank has {self.device}")
            if isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
                raise ValueError(f"error: '{name}' has no gradient; detach its tensors")

    def _start(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        if self._across is not None:
            raise ValueError(f"error: '{name}' works within one node; make a group for each")
        self._agree(name, *args, **kwargs)

    def _measure_rows(self, x: Tensor) -> tuple[int, int]:
        if x.shape[:1] != (self.world,):
            raise ValueError(f"error: 'x' must have an entry for each of {self.world} ranks, but is {_describe(x)}")
        return self.world, math.prod(x.shape[1:])

    def _borrow(self, dtype: torch.dtype, *shapes: Sequence[int]) -> list[Tensor]:
        """`Peers` that last until the next call, and hold anything."""
        sizes = [math.prod(shape) * dtype.itemsize for shape in shapes]
        strides = [-(-size // 256) * 256 for size in sizes]
        if sum(strides) > self._room.shape[1] or not self._room.shape[1]:
            self._room = self.peers([max(sum(strides), 2 * self._room.shape[1], 256)], torch.uint8)
        parts = self._room[:, : sum(strides)].split(strides, dim=1)
        return [
            part[:, :size].view(dtype).view(self.world, *shape)
            for part, size, shape in zip(parts, sizes, shapes, strict=True)
        ]

    def _run(self, name: str, /, *args: Tensor, **kwargs: Any) -> Tensor:
        result: Tensor = _find_kernel(name)(*args, **kwargs, flags=self._flags, **{"rank()": self.rank})
        return result
