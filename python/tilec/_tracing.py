"""Calls on PyTorch tensors that have a shape but no memory, whose extents may be symbols."""

import operator
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from tilec._native import Handle
from tilec._records import LEADING, Parameter
from tilec._types import BY_NAME, as_element_type

# The arithmetic of symbols, in which the runtime works out extents.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "minimum": torch.sym_min,
    "maximum": torch.sym_max,
}


def look_up(name: str, values: dict[str, Any]) -> Any:
    if name not in values:
        raise TypeError(f"error: '{name}' has no value")
    return values[name]


def has_memory(tensor: torch.Tensor) -> bool:
    value = tensor.from_functional() if isinstance(tensor, FunctionalTensor) else tensor
    return not (value.is_meta or isinstance(value, FakeTensor))


def infer(parameter: Parameter, tensor: Any, values: dict[str, Any]) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"error: '{parameter.name}' must be a tensor, but is of type {type(tensor).__name__}")
    named = [extent for extent in parameter.shape if extent != LEADING]
    leading, is_open = tensor.ndim - len(named), LEADING in parameter.shape
    if leading < 0 or (leading > 0 and not is_open):
        wanted = f"{len(named)} or more" if is_open else len(named)
        raise ValueError(f"error: '{parameter.name}' must have rank {wanted}, but has rank {tensor.ndim}")
    if has_memory(tensor):
        raise ValueError(f"error: '{parameter.name}' has memory, but another tensor of the call has none")
    values.setdefault(parameter.type, tensor.dtype)
    if is_open and not isinstance(values.get(LEADING), tuple):
        values[LEADING] = tuple(tensor.shape[:leading])
    for extent, size in zip(named, tensor.shape[leading:], strict=True):
        values.setdefault(extent, size)


def allocate(
    handle: Handle, index: int, parameter: Parameter, like: torch.Tensor, values: dict[str, Any]
) -> torch.Tensor:
    held = BY_NAME.get(parameter.type) or as_element_type(look_up(parameter.type, values))
    if held is None:
        raise TypeError(f"error: '{parameter.name}' would hold {values[parameter.type]}, a type that tilec lacks")
    shape = [
        handle.evaluate_extent(index, dim, lambda name: look_up(name, values), OPERATORS)
        for dim in range(len(parameter.shape))
    ]
    if shape and isinstance(shape[0], tuple):
        shape[:1] = shape[0]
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


def trace_call(handle: Handle, parameters: Sequence[Parameter], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Returns outputs like the real call's. That call checks whether the extents and types agree."""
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
    defaults = {each.name: each.defaults[0] for each in parameters if len(each.defaults) == 1}
    like = next(tensor for _, tensor in chain(singles, *positions))

    def make(parameter: Parameter) -> Any:
        sources = implied if parameter.is_list else [values]
        made = [allocate(handle, parameters.index(parameter), parameter, like, defaults | each) for each in sources]
        return made if parameter.is_list else made[0]

    outputs = tuple(make(each) for each in tensors if each.kind == "Out" and not each.optional and each not in passed)
    return outputs if len(outputs) > 1 else next(iter(outputs), None)
