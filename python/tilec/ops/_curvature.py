"""Second derivatives of gradients that take short cuts through what the forward pass has saved."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def pull_back_twice(
    function: Callable[..., Tensor], grad: Tensor, inputs: Sequence[Tensor], cotangents: Sequence[Tensor | None]
) -> tuple[Tensor, ...]:
    """The gradients by `grad` and `inputs` of those of `function`, which have the `cotangents`."""

    def pull_back(grad: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.func.vjp(function, *inputs)[1](grad))

    given = zip(inputs, cotangents, strict=True)
    filled = tuple(torch.zeros_like(x) if each is None else each.to(x.dtype) for x, each in given)
    return tuple(torch.func.vjp(pull_back, grad, *inputs)[1](filled))


def add_given(first: Tensor | None, second: Tensor | None) -> Any:
    """Only a second derivative reaches a result that is kept for the gradient."""
    return second if first is None else first if second is None else first + second
