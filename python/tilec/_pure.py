"""Calls of kernels as functions from arrays to new arrays, and the calls that give their derivatives.

That is the form in which PyTorch and JAX transform them. Nothing here knows either.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tilec._records import LEADING, Parameter
from tilec._types import BY_NAME, ElementType, as_constant, as_element_type

if TYPE_CHECKING:
    from tilec._kernel import Kernel

Arrays = dict[str, Any]
Operators = Mapping[str, Callable[[Any, Any], Any]]

TENSORS = ("Tensor", "Out", "InOut")
# The arithmetic in which the runtime works out extents.
OPERATORS: Operators = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "minimum": min,
    "maximum": max,
}


def look_up(name: str, values: Mapping[str, Any]) -> Any:
    if name not in values:
        raise TypeError(f"error: '{name}' has no value")
    return values[name]


def infer(parameter: Parameter, array: Any, values: dict[str, Any]) -> None:
    """Adds the types and extents that `array` tells."""
    named = [extent for extent in parameter.shape if extent != LEADING]
    leading, is_open = array.ndim - len(named), LEADING in parameter.shape
    if leading < 0 or (leading > 0 and not is_open):
        wanted = f"{len(named)} or more" if is_open else len(named)
        raise ValueError(f"error: '{parameter.name}' must have rank {wanted}, but has rank {array.ndim}")
    values.setdefault(parameter.type, array.dtype)
    if is_open and not isinstance(values.get(LEADING), tuple):
        values[LEADING] = tuple(array.shape[:leading])
    for extent, size in zip(named, array.shape[leading:], strict=True):
        values.setdefault(extent, size)


def describe(
    kernel: Kernel, parameter: Parameter, values: Mapping[str, Any], operators: Operators
) -> tuple[list[Any], ElementType]:
    """The shape and type of a tensor that a call with these `values` needs."""
    values = {each.name: each.defaults[0] for each in kernel.parameters if len(each.defaults) == 1} | dict(values)
    held = BY_NAME.get(parameter.type) or as_element_type(look_up(parameter.type, values))
    if held is None:
        raise TypeError(f"error: '{parameter.name}' would hold {values[parameter.type]}, a type that tilec lacks")
    index = kernel.parameters.index(parameter)
    shape = [
        kernel._open().evaluate_extent(index, dim, lambda name: look_up(name, values), operators)
        for dim in range(len(parameter.shape))
    ]
    if shape and isinstance(shape[0], tuple):
        shape[:1] = shape[0]
    return shape, held


def find_prefix(kernel: Kernel) -> str:
    """What the names of its tensors' derivatives start with, by the compiler's rule."""
    names, tensors = kernel._by_name, [each.name for each in kernel.parameters if each.kind in TENSORS]
    prefixes = itertools.chain("d", (f"d{order}" for order in itertools.count(2)))
    return next(each for each in prefixes if not any(each + name in names for name in tensors))


class PureCall(NamedTuple):
    """An `InOut` that is among the `inputs` is among the `outputs` too, and is updated in a copy."""

    kernel: Kernel
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    options: dict[str, Any]

    def describe(self, name: str, arrays: Sequence[Any], operators: Operators = OPERATORS) -> tuple[list[Any], Any]:
        values = dict(self.options)
        for each, array in zip(self.inputs, arrays, strict=True):
            infer(self.kernel._by_name[each], array, values)
        return describe(self.kernel, self.kernel._by_name[name], values, operators)

    def is_allocated(self, name: str) -> bool:
        """Whether the kernel makes that output itself, and so also zeroes what it does not store."""
        return self.kernel._by_name[name].kind == "Out" and not self.kernel._by_name[name].optional

    def pass_on(self, kernel: Kernel, arrays: Arrays, wanted: Collection[str]) -> tuple[PureCall, list[Any]]:
        """A call of `kernel` with those of `arrays`, and of this call's options, that it has parameters for."""
        known = kernel._by_name
        inputs = tuple(name for name in arrays if name in known and known[name].kind != "Out")
        outputs = [
            name
            for name, each in known.items()
            if name in wanted or (each.kind == "Out" and not each.optional) or (each.kind == "InOut" and name in inputs)
        ]
        options = {name: value for name, value in self.options.items() if name in known or name == "tune"}
        return PureCall(kernel, inputs, tuple(outputs), options), [arrays[name] for name in inputs]

    def list_saved(self) -> list[str]:
        """The outputs that a declared gradient reads."""
        return [name for name in self.outputs if name not in self.inputs and name in self.kernel.vjp._by_name]

    def name_gradient(self, name: str) -> str:
        return f"{find_prefix(self.kernel)}{name}_before" if name in self.outputs else find_prefix(self.kernel) + name

    def pull_back(
        self, saved: Arrays, cotangents: Arrays, wanted: Collection[str], zeros: Callable[[str], Any]
    ) -> tuple[PureCall, list[Any]]:
        """The call that gives the gradients by the `wanted` inputs. `zeros` makes an output's missing cotangent."""
        prefix, vjp = find_prefix(self.kernel), self.kernel.vjp
        for name in wanted:
            if self.name_gradient(name) not in vjp._by_name:
                raise RuntimeError(
                    f"error: the gradient that '{self.kernel.__name__}' declares has no '{self.name_gradient(name)}'; "
                    f"add that, or detach '{name}'"
                )
        arrays = dict(saved)
        for name in self.outputs:
            parameter = vjp._by_name.get(prefix + name)
            if name in cotangents and not parameter:
                raise RuntimeError(
                    f"error: the gradient that '{self.kernel.__name__}' declares takes no '{prefix + name}'; "
                    f"add that, or detach '{name}'"
                )
            if parameter and (name in cotangents or not parameter.optional):
                arrays[prefix + name] = cotangents[name] if name in cotangents else zeros(name)
        return self.pass_on(vjp, arrays, [self.name_gradient(name) for name in wanted])

    def push_forward(self, arrays: Arrays, tangents: Arrays, wanted: Collection[str]) -> tuple[PureCall, list[Any]]:
        """The call that gives the tangents of the `wanted` outputs."""
        prefix = find_prefix(self.kernel)
        given = arrays | {prefix + name: tangent for name, tangent in tangents.items()}
        return self.pass_on(self.kernel.jvp, given, [prefix + name for name in wanted])

    def run_batched(self, arrays: Sequence[Any], size: int, run: Callable[..., Sequence[Any]]) -> list[Any]:
        """Each array has a first dimension of `size`, or of 1 if the kernel only reads it."""
        known, leading, merged = self.kernel._by_name, None, []
        for name, array in zip(self.inputs, arrays, strict=True):
            if LEADING in known[name].shape:
                stop = array.ndim - len(known[name].shape) + 1
                leading = array.shape[1:stop]
                array = array.reshape((array.shape[0], math.prod(leading), *array.shape[stop:]))
            merged.append(array)
        batched = self.kernel.vmap
        options = self.options | {batched._by_name[self.outputs[0]].shape[0]: size}
        results = run(self._replace(kernel=batched, options=options), merged)
        return [
            each.reshape((size, *leading, *each.shape[2:]))
            if leading is not None and LEADING in known[name].shape
            else each
            for name, each in zip(self.outputs, results, strict=True)
        ]


def bind(kernel: Kernel, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """The arrays of a call, and its other arguments."""
    written = [each.name for each in kernel.parameters if each.kind not in ("type", "extent")]
    if len(args) > len(written):
        raise TypeError(f"error: too many arguments: '{kernel.__name__}' takes at most {len(written)} by position")
    given = {name: value for name, value in zip(written, args, strict=False) if value is not None}
    arrays, options = {}, {}
    for name, value in [*given.items(), *kwargs.items()]:
        if name not in kernel._by_name and name != "tune":
            raise TypeError(f"error: '{kernel.__name__}' has no parameter '{name}'")
        if name in arrays or name in options:
            raise TypeError(f"error: '{name}' is given twice")
        if value is not None and name != "tune" and kernel._by_name[name].kind in TENSORS:
            arrays[name] = value
        elif value is not None:
            options[name] = value if (constant := as_constant(value)) is None else constant
    for each in kernel.parameters:
        if each.kind in ("Tensor", "InOut") and not each.optional and each.name not in arrays:
            raise TypeError(f"error: this call of '{kernel.__name__}' lacks '{each.name}'")
    return arrays, options
