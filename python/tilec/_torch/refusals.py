"""Turns each derivative or trace that tilec cannot give into an error, where PyTorch would take it for zero."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from tilec._torch.state import (
    count_dispatch_modes,
    get_base,
    get_plain_apply,
    is_compiling,
    is_jit_tracing,
    is_transforming,
    list_tensors,
)

USE_AN_OPERATOR = "make it an operator with tilec.ops.operator"


def has_memory(tensor: Tensor) -> bool:
    value = tensor.from_functional() if isinstance(tensor, FunctionalTensor) else tensor
    return not (value.is_meta or isinstance(value, FakeTensor))


def have_tangents(values: Sequence[Any]) -> bool:
    if forward_ad._current_level < 0 or not torch._C._is_fwd_grad_enabled():
        return False
    return any(forward_ad.unpack_dual(each).tangent is not None for each in list_tensors(values))


def refuse_tangents(name: str, values: Sequence[Any]) -> None:
    if have_tangents(values):
        raise NotImplementedError(f"error: '{name}' has no jvp, so forward mode cannot differentiate it")


def refuse_batched_gradients(name: str, grads: Sequence[Any], cause: Exception | None) -> None:
    """These have no memory for a kernel. PyTorch's own functions take them, so a user's `backward` is tried first."""
    if any(map(torch._C._functorch.is_legacy_batchedtensor, list_tensors(grads))):
        raise NotImplementedError(
            f"error: the gradient of '{name}' cannot be batched; leave out 'vectorize' or 'is_grads_batched'"
        ) from cause


def check_modes(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """The extension calls this before a kernel, if a mode or a transform is on."""
    if is_transforming():
        raise NotImplementedError(f"error: torch.func cannot transform the kernel '{name}'; {USE_AN_OPERATOR}")
    if is_jit_tracing() or is_proxy_tracing():
        raise NotImplementedError(f"error: a trace would leave out the kernel '{name}'; {USE_AN_OPERATOR}")
    refuse_tangents(name, (*args, *kwargs.values()))


def is_proxy_tracing() -> bool:
    if "torch.fx.experimental.proxy_tensor" not in sys.modules:
        return False
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return get_proxy_mode() is not None


class NoGradient(torch.autograd.Function):  # type: ignore[misc]
    """Records that `result` has been computed from `sources`, in a way that has no gradient."""

    @staticmethod
    def forward(ctx: Any, message: str, result: Tensor, *sources: Tensor) -> Tensor:
        ctx.mark_dirty(result)
        ctx.set_materialize_grads(False)
        ctx.message, ctx.inputs = message, [(each.shape, each.dtype, each.device) for each in (result, *sources)]
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        if not is_compiling() and not count_dispatch_modes():
            raise RuntimeError(ctx.message)
        from tilec._torch.registration import refuse_gradient

        return None, *(
            refuse_gradient(grad, ctx.message, shape, dtype).to(device) if is_needed else None
            for (shape, dtype, device), is_needed in zip(ctx.inputs, ctx.needs_input_grad[1:], strict=True)
        )


def is_variable(tensor: Tensor) -> bool:
    """Whether it is, or views, a leaf that collects a gradient. Such a tensor can be given no history."""
    base = get_base(tensor)
    return bool(base.requires_grad and base.is_leaf)


def find_sources(name: str, values: Sequence[Any], written: Sequence[Tensor]) -> list[Tensor]:
    """The arguments that need a gradient. Asked before a call, since it refuses one that autograd cannot record."""
    sources = [each for each in list_tensors(values) if each.requires_grad]
    variables = {id(each) for each in written if is_variable(each)}
    if variables and any(id(each) not in variables for each in sources):
        raise RuntimeError(
            f"error: '{name}' writes to a leaf that requires grad, and reads a tensor that does; "
            "call it under torch.no_grad()"
        )
    return sources


def withhold_gradient(message: str, sources: Sequence[Tensor], results: Sequence[Any]) -> None:
    """Makes it an error to ask for a gradient through `results`, which are new or have been written."""
    for result in list_tensors(results) if sources else ():
        if result.is_floating_point() and not is_variable(result):
            get_plain_apply(NoGradient)(message, result, *(each for each in sources if each is not result))


def begin_call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], written: Sequence[Tensor]) -> Any:
    """The extension calls this before a kernel that autograd follows, and the result after it, with the outputs."""
    sources = find_sources(name, (*args, *kwargs.values()), written)
    message = f"error: the kernel '{name}' has no gradient; {USE_AN_OPERATOR} and give that a 'backward', or detach"
    return lambda outputs: withhold_gradient(f"{message} its arguments", sources, (written, outputs))
