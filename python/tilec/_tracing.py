"""Calls on PyTorch tensors that have a shape but no memory, whose extents may be symbols."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import torch

from tilec import _pure
from tilec._records import Parameter
from tilec._torch.refusals import has_memory

if TYPE_CHECKING:
    from tilec._kernel import Kernel

OPERATORS = {**_pure.OPERATORS, "minimum": torch.sym_min, "maximum": torch.sym_max}


def infer(parameter: Parameter, tensor: Any, values: dict[str, Any]) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"error: '{parameter.name}' must be a tensor, but is of type {type(tensor).__name__}")
    _pure.infer(parameter, tensor, values)
    if has_memory(tensor):
        raise ValueError(f"error: '{parameter.name}' has memory, but another tensor of the call has none")


def allocate(kernel: "Kernel", parameter: Parameter, like: torch.Tensor, values: dict[str, Any]) -> torch.Tensor:
    shape, held = _pure.describe(kernel, parameter, values, OPERATORS)
    return like.new_empty(shape, dtype=getattr(torch, held.foreign_name))


def list_positions(lists: Sequence[Parameter], values: dict[str, Any]) -> list[list[tuple[Parameter, Any]]]:
    """The members at each position, with names such as `xs[2]`."""
    for each in lists:
        if not isinstance(members := values[each.name], (list, tuple)):
            raise TypeError(f"error: '{each.name}' must be a list of arrays, but is of type {type(members).__name__}")
        if len(members) != (wanted := len(values[lists[0].name])):
            raise ValueError(f"error: '{each.name}' has the length {len(members)}, but '{lists[0].name}' has {wanted}")
    return [
        [(each._replace(name=f"{each.name}[{i}]"), member) for each, member in zip(lists, members, strict=True)]
        for i, members in enumerate(zip(*(values[each.name] for each in lists), strict=True))
    ]


def infer_position(members: Sequence[tuple[Parameter, Any]], common: dict[str, Any]) -> dict[str, Any]:
    values = dict(common)
    for parameter, tensor in members:
        infer(parameter, tensor, values)
    return values


def trace_call(kernel: "Kernel", args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Returns outputs like the real call's. That call checks whether the extents and types agree."""
    parameters = kernel.parameters
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    values = {name: value for name, value in given.items() if value is not None}
    tensors = [each for each in parameters if each.kind in ("Tensor", "Out", "InOut")]
    passed = [each for each in tensors if each.name in values]
    positions = list_positions([each for each in passed if each.is_list], values)
    singles = [(each, values[each.name]) for each in passed if not each.is_list]
    for parameter, tensor in singles:
        infer(parameter, tensor, values)
    implied = [infer_position(position, values) for position in positions]
    # What is not each position's own is the same at all of them.
    values = {**implied[0], **values} if implied else values
    like = next(tensor for _, tensor in chain(singles, *positions))

    def make(parameter: Parameter) -> Any:
        sources = implied if parameter.is_list else [values]
        made = [allocate(kernel, parameter, like, each) for each in sources]
        return made if parameter.is_list else made[0]

    outputs = tuple(make(each) for each in tensors if each.kind == "Out" and not each.optional and each not in passed)
    return outputs if len(outputs) > 1 else next(iter(outputs), None)
