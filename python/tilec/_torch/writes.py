"""Keeps an operator's writes right, whatever torch.compile does to its arguments.

Inductor has four faults with any operator that writes, and each has a way round here:

- It drops a clone that the operator reads, even if the operator writes the original. So an operator copies what it
  reads of the memory that it writes.
- It misplaces a view that is written, if its offset is a symbol. So an operator is compiled as writing whole bases,
  with a list of integers from which it makes the views again when it runs.
- Where it must copy what is written, it copies from the wrong place if that has an offset. So we make that copy.
- It may lay a base out anew. So those integers include the strides that the views need.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensor

from tilec._torch.signature import Arguments
from tilec._torch.state import increment_versions, list_tensors, map_tensors

# The parameter that takes those integers.
VIEWS = "tilec_views"
NO_VIEW = -1


def find_bytes(tensor: Tensor) -> range:
    """From its first address to past its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize)


def may_overlap(a: Tensor, b: Tensor) -> bool:
    first, second = find_bytes(a), find_bytes(b)
    return first.start < second.stop and second.start < first.stop


def prepare_writes(args: Arguments, written: Sequence[int]) -> Arguments:
    """Tells autograd of the writes, and gives arguments whose values they will not change."""
    targets = list_tensors([args[index] for index in written])
    increment_versions(targets)

    def protect(source: Tensor) -> Tensor:
        for target in targets:
            if torch._C._is_alias_of(source, target) and may_overlap(source, target):
                return source.clone()
        return source

    return tuple([value if index in written else map_tensors(protect, value) for index, value in enumerate(args)])


def map_written(function: Any, args: Arguments, written: Sequence[int]) -> Arguments:
    return tuple(map_tensors(function, value) if index in written else value for index, value in enumerate(args))


def recompute(number: Any) -> Any:
    """From its symbols. As it is, the graph would read it from a tensor whose layout Inductor is free to change."""
    from torch.utils._sympy.interp import sympy_interp
    from torch.utils._sympy.reference import PythonReferenceAnalysis

    if not isinstance(number, torch.SymInt):
        return number
    expression, shapes = number.node.expr, number.node.shape_env
    symbols = {each: shapes.create_symintnode(each, hint=None) for each in expression.free_symbols}
    return sympy_interp(PythonReferenceAnalysis, symbols, expression)


def replace_views(mode: Any, args: Arguments, written: Sequence[int]) -> tuple[Arguments, list[int]]:
    """Bases in place of what is written, and for each of those tensors its base's number and its place in that.

    A base is passed once, since older versions would keep only the last of its copies. Its strides follow its number.
    """
    from torch._higher_order_ops.auto_functionalize import get_base

    take_over_copies()
    views: list[int] = []
    bases: dict[int, int] = {}

    def replace(tensor: Tensor) -> Tensor:
        base: Tensor | None = get_base(tensor)
        if not isinstance(base, FunctionalTensor) or base.dtype != tensor.dtype:
            base = tensor
        # An earlier write may have given the base a new value with another layout, which only the values show.
        view, whole = (
            each.from_functional() if isinstance(each, FunctionalTensor) else each for each in (tensor, base)
        )
        is_new = id(base) not in bases
        views.extend([bases.setdefault(id(base), len(bases)), *map(recompute, whole.stride() if is_new else ())])
        if base is tensor:
            views.append(NO_VIEW)
        else:
            offset = recompute(view.storage_offset() - whole.storage_offset())
            views.extend([view.ndim, offset, *view.shape, *map(recompute, view.stride())])
        if is_new:
            return base
        with mode:
            return base.new_empty(0)

    return map_written(replace, args, written), views


def run_on_views(run: Callable[[Arguments], Any], args: Arguments, written: Sequence[int], views: Sequence[int]) -> Any:
    """Undoes `replace_views` for one call."""
    numbers = iter(views)
    given: list[Tensor] = []
    bases: list[Tensor] = []

    def restore(tensor: Tensor) -> Tensor:
        if (which := next(numbers)) == len(bases):
            given.append(tensor)
            bases.append(with_strides(tensor, list(islice(numbers, tensor.ndim))))
        if (rank := next(numbers)) == NO_VIEW:
            return bases[which]
        offset = bases[which].storage_offset() + next(numbers)
        return bases[which].as_strided(list(islice(numbers, rank)), list(islice(numbers, rank)), offset)

    result = run(map_written(restore, args, written))
    for tensor, base in zip(given, bases, strict=True):
        if base is not tensor:
            tensor.copy_(base)
    return result


def with_strides(tensor: Tensor, strides: Sequence[int]) -> Tensor:
    if all(
        has == wanted or size == 1 for size, has, wanted in zip(tensor.shape, tensor.stride(), strides, strict=True)
    ):
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def copy_with_strides(tensor: Tensor) -> Tensor:
    """It always clones, since Inductor may turn `copy_` into an alias."""
    copy = tensor.clone()
    return copy if copy.stride() == tensor.stride() else copy.new_empty_strided(copy.shape, tensor.stride()).copy_(copy)


@functools.cache
def take_over_copies() -> None:
    """Wraps the functions that Inductor traces to turn a pure operator back into a write. It offers no hook."""
    from torch._higher_order_ops import auto_functionalize

    write_bases = auto_functionalize.auto_functionalized_v2_dense
    write_arguments = auto_functionalize.auto_functionalized_dense  # For exports, and for PyTorch 2.5.

    def copy_and_write_bases(operator: Any, to_copy: Sequence[int] | None = None, /, **kwargs: Any) -> Any:
        to_copy = kwargs.pop("_only_clone_these_bases", to_copy)
        if to_copy and kwargs.get(VIEWS):
            bases = enumerate(kwargs["_all_bases"])
            kwargs["_all_bases"], to_copy = [copy_with_strides(b) if i in to_copy else b for i, b in bases], ()
        return write_bases(operator, to_copy, **kwargs)

    def copy_and_write_arguments(operator: Any, to_copy: Sequence[str] | None = None, /, **kwargs: Any) -> Any:
        to_copy = kwargs.pop("_only_clone_these_tensors", to_copy)
        if to_copy and kwargs.get(VIEWS):
            kwargs, to_copy = kwargs | {name: map_tensors(copy_with_strides, kwargs[name]) for name in to_copy}, ()
        return write_arguments(operator, to_copy, **kwargs)

    auto_functionalize.auto_functionalized_v2_dense = copy_and_write_bases
    auto_functionalize.auto_functionalized_dense = copy_and_write_arguments
