"""Logits that are computed only if they are read. The loss can do without them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilec._torch.state import map_tensors
from tilec.ops._shapes import as_rows

aten = torch.ops.aten


class Source(NamedTuple):
    """The logits are `x @ weight.T * scale`."""

    x: Tensor
    weight: Tensor
    saves_memory: bool  # The model would rather compute twice.
    scale: float = 1.0


class Logits(Tensor):  # type: ignore[misc]
    """To autograd it is the head's result. The first operation that needs its values computes them."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    compute: Callable[[], Tensor] | None
    source: Source | None  # Until they are read, since they may then be written too.
    value: Tensor

    def __new__(cls, compute: Callable[[], Tensor], source: Source, dtype: torch.dtype) -> Any:
        shape = *source.x.shape[:-1], source.weight.shape[0]
        logits = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=source.x.device)
        logits.compute, logits.source = compute, source
        return logits

    def read(self) -> Tensor:
        if self.compute is not None:
            with torch.inference_mode(False), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                self.value, self.compute, self.source = self.compute(), None, None
        return self.value

    def put_off(self, operation: Any, *args: Any, **kwargs: Any) -> Any:
        """Models scale their logits, and trainers widen them, without anybody reading the result."""
        compute, source = self.compute, self.source
        if compute is None or source is None:
            return None
        if operation in (aten.mul.Tensor, aten.div.Tensor) and isinstance(args[0], (int, float)) and args[0]:
            scale = source.scale * args[0] if operation is aten.mul.Tensor else source.scale / args[0]
            return Logits(lambda: operation(compute(), *args), source._replace(scale=scale), self.dtype)
        if operation is aten._to_copy.default and kwargs == {"dtype": torch.float32}:
            return Logits(lambda: compute().float(), source, torch.float32)
        return None

    @classmethod
    def __torch_dispatch__(cls, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def unwrap(value: Any) -> Any:
            return map_tensors(lambda each: each.read() if isinstance(each, Logits) else each, value)

        kwargs, first = kwargs or {}, args[0] if args else None
        if isinstance(first, Logits) and (later := first.put_off(operation, *args[1:], **kwargs)) is not None:
            return later
        if torch.Tag.inplace_view in operation.tags and operation is not aten.detach_.default:
            raise RuntimeError(f"error: {operation} cannot reshape a patched model's logits in place; clone them first")
        result = operation(*unwrap(args), **{name: unwrap(value) for name, value in kwargs.items()})
        return first if isinstance(first, Logits) and result is first.read() else result

    # These go around the dispatcher.
    def tolist(self) -> Any:
        return self.read().tolist()

    def numpy(self, **options: Any) -> Any:
        return self.view_as(self).numpy(**options)

    def data_ptr(self) -> Any:
        return self.read().data_ptr()

    def untyped_storage(self) -> Any:
        return self.read().untyped_storage()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.read().detach().requires_grad_(self.requires_grad).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.view_as(self))


class Project(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, saves_memory: bool) -> Tensor:
        context.save_for_backward(x, weight)
        context.set_materialize_grads(False)
        # They may be read after an optimiser has stepped, or a sharded weight has been freed.
        copies = x.clone(), weight.clone()
        return Logits(lambda: copies[0] @ copies[1].T, Source(x, weight, saves_memory), x.dtype)

    @staticmethod
    def backward(context: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None
        (x, weight), needs = context.saved_tensors, context.needs_input_grad
        return grad @ weight if needs[0] else None, as_rows(grad).T @ as_rows(x) if needs[1] else None, None
