"""An operator's `backward` under torch.func, which takes only functions of a certain form."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilec._torch.gradient import Gradient, put_back, set_aside
from tilec._torch.signature import Arguments, Function
from tilec._torch.state import is_under, list_tensors, map_tensors, unwrap_ended


class Subject(NamedTuple):
    operator: Function
    gradient: Gradient | None
    # What autograd may follow, if there is no such gradient.
    function: Function | None


class Transformed(torch.autograd.Function):  # type: ignore[misc]
    """Its last input gives the `Subject`. That is a function, since torch.func would look into a tuple."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> Any:
        operator, _, function = inputs[-1]()
        # The function's kernels take a batch as an axis of their grids.
        return (function if function and is_under("Vmap") else operator)(*inputs[:-1])

    @staticmethod
    def setup_context(ctx: Any, inputs: Arguments, output: Any) -> None:
        ctx.subject = inputs[-1]()
        if ctx.subject.gradient:
            ctx.subject.gradient.save(ctx, list(inputs[:-1]), output)
        elif ctx.subject.function:
            tensors: list[Tensor] = []
            ctx.kept = set_aside(inputs[:-1], tensors)
            ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        operator, gradient, function = ctx.subject
        saved = map(unwrap_ended, ctx.saved_tensors)
        if gradient:
            return gradient.backward(ctx, *grads, saved=saved)
        if not function:
            raise NotImplementedError(f"error: the operator '{operator.__name__}' has no gradient")
        args = dict(enumerate(put_back(ctx.kept, saved)))
        varied = {index: each for index, each in args.items() if ctx.needs_input_grad[index]}
        result, pull_back = torch.func.vjp(lambda given: function(*(args | given).values()), varied)
        (found,) = pull_back(grads if isinstance(result, tuple) else grads[0])
        return *map(found.get, args), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        name = ctx.subject.operator.__name__
        raise NotImplementedError(f"error: '{name}' has no jvp, so forward mode cannot differentiate it")


def call(args: Arguments, operator: Function, gradient: Gradient | None, function: Function | None) -> Any:
    return Transformed.apply(*args, lambda: Subject(operator, gradient, function))


class Alike(torch.autograd.Function):  # type: ignore[misc]
    """Gives each tensor the batches of all, as a view."""

    @staticmethod
    def forward(*tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(each.view_as(each) for each in tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Arguments, outputs: tuple[Tensor, ...]) -> None:
        ctx.mark_non_differentiable(*(each for each in outputs if not each.is_floating_point()))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        return grads

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return tuple(None if each is None else each.view_as(each) for each in tangents)

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], *tensors: Tensor) -> tuple[Any, int]:
        given = zip(tensors, dims, strict=True)
        return Alike.apply(
            *(x.expand(info.batch_size, *x.shape) if d is None else x.movedim(d, 0) for x, d in given)
        ), 0


def batch_alike(args: Arguments) -> Arguments:
    """A function makes its results from any one argument, and they must have room for the batches of all."""
    tensors = list_tensors(args)
    anchor = torch.stack([each.new_zeros((), dtype=torch.bool) for each in tensors]).any()
    return map_tensors(lambda each: Alike.apply(each, anchor)[0], args)  # type: ignore[no-any-return]
