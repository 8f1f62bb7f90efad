"""A user's `backward`, in the form that autograd takes."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from threading import get_ident
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilec._errors import Error
from tilec._kernel import rehearsers
from tilec._torch.refusals import refuse_batched_gradients
from tilec._torch.signature import Arguments, Function, Signature
from tilec._torch.state import any_member_requires_grad, get_plain_apply, map_tensors

Run = Callable[[Arguments], Any]
# For each of some values, its length if it is a list.
Lengths = Sequence[int | None]

SAVED = object()
# To ask whether they are tensors would take longer.
PLAIN_VALUES = frozenset([type(None), bool, int, float, str])


class Outline(NamedTuple):
    """What is kept of a tensor whose values `backward` will not read."""

    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype


def set_aside(value: Any, tensors: list[Tensor]) -> Any:
    """Moves the tensors out of `value`, since autograd must be the one that holds them."""
    if type(value) in PLAIN_VALUES:
        return value
    if isinstance(value, Tensor):
        tensors.append(value)
        return SAVED
    return type(value)([set_aside(each, tensors) for each in value]) if type(value) in (list, tuple) else value


def put_back(value: Any, tensors: Iterator[Tensor]) -> Any:
    if type(value) in (list, tuple):
        return type(value)([put_back(each, tensors) for each in value])
    if type(value) is Outline:
        return torch.empty_strided(value.shape, value.strides, dtype=value.dtype, device="meta")
    return next(tensors) if value is SAVED else value


def outline(tensor: Tensor) -> Outline:
    return Outline(tensor.shape, tensor.stride(), tensor.dtype)


def is_wanted(need: bool | list[bool]) -> bool:
    return any(need) if isinstance(need, list) else need


def find_need(value: Any) -> bool | list[bool]:
    return list(map(any_member_requires_grad, value)) if isinstance(value, list) else any_member_requires_grad(value)


def measure(values: Iterable[Any]) -> Lengths:
    return [len(each) if isinstance(each, list) else None for each in values]


def flatten(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(member for each in values for member in (each if isinstance(each, list) else [each]))


def regroup(members: Iterable[Any], lengths: Lengths) -> tuple[Any, ...]:
    rest = iter(members)
    return tuple(next(rest) if length is None else list(islice(rest, length)) for length in lengths)


class Gradient:
    """The names of the parameters of `backward` say what to save.

    Autograd does not look into lists. So it is given the arguments and then the members of those that are lists of
    tensors, and it gets results with no lists among them.
    """

    def __init__(self, signature: Signature, backward: Function, needed_for: dict[str, tuple[str, ...]]) -> None:
        self.signature, self.function, names = signature, backward, signature.names
        self.count, self.has_several = len(names), len(signature.results) > 1
        self.returns_lists = any(each.members for each in signature.results)
        wanted = list(inspect.signature(backward).parameters)[1:]
        self.wants_needs = "needs" in wanted and "needs" not in names
        arguments = [each for each in wanted if each in names]
        outputs = [each for each in wanted if each not in names and each != "needs"]
        self.saved_names = arguments + outputs
        self.saved_arguments = [names.index(each) for each in arguments]
        for name in set(needed_for).union(*needed_for.values()).difference(names):
            raise TypeError(f"'needed_for' names '{name}', which is not an argument of '{signature.name}'")
        self.uses = {names.index(name): [names.index(each) for each in uses] for name, uses in needed_for.items()}
        self.saved_outputs = [self.find_output(each) for each in outputs]

        members = {"forward": staticmethod(self.forward), "backward": staticmethod(self.backward)}
        self.apply = get_plain_apply(type(signature.name, (torch.autograd.Function,), members))

    def find_output(self, name: str) -> int | None:
        """Its index among several, or None for all."""
        if name == "output":
            return None
        if self.has_several and name in (names := [f"output_{i}" for i in range(len(self.signature.results))]):
            return names.index(name)
        raise TypeError(f"'backward' takes '{name}', which is not 'needs', an output or one of {self.signature.names}")

    def record(self, run: Run, args: Arguments) -> Any:
        """Returns `run(args)`, with a history."""
        if not self.returns_lists and not self.signature.tensor_lists:
            return self.apply(*args, run)
        lengths: list[Lengths] = []

        def run_and_measure(args: Arguments) -> Any:
            output = run(args)
            lengths.append(measure(output if self.has_several else [output]))
            return output

        results = self.apply(*args, *flatten(args[index] for index in self.signature.tensor_lists), run_and_measure)
        if not self.returns_lists:
            return results
        return regroup(results, lengths[0]) if self.has_several else list(results)

    def forward(self, ctx: Any, *inputs: Any) -> Any:
        return self.save(ctx, list(inputs[: self.count]), inputs[-1](inputs[: self.count]))

    def save(self, ctx: Any, args: list[Any], output: Any) -> Any:
        lists = self.signature.tensor_lists
        if lists:
            ctx.input_lengths = measure(args[index] for index in lists)
        if self.uses:
            needs = list(map(is_wanted, self.find_needs(ctx))) if lists else ctx.needs_input_grad
            for index, uses in self.uses.items():
                if not any(map(needs.__getitem__, uses)):
                    args[index] = map_tensors(outline, args[index])
        tensors: list[Tensor] = []
        kept = [set_aside(args[index], tensors) for index in self.saved_arguments]
        for which in self.saved_outputs:
            kept.append(set_aside(output if which is None else output[which], tensors))
        ctx.kept = kept
        ctx.save_for_backward(*tensors)
        if self.has_several or self.returns_lists:
            ctx.set_materialize_grads(False)
        if not self.returns_lists:
            return output
        outputs = output if self.has_several else [output]
        ctx.output_lengths = measure(outputs)
        return flatten(outputs)

    def find_needs(self, ctx: Any) -> list[Any]:
        """For each argument whether its gradient is wanted, or for a list of tensors a list of that."""
        needs, lists = list(ctx.needs_input_grad[: self.count]), self.signature.tensor_lists
        if lists:
            for index, members in zip(
                lists, regroup(ctx.needs_input_grad[self.count :], ctx.input_lengths), strict=True
            ):
                needs[index] = members
        return needs

    def backward(self, ctx: Any, *grads: Any, saved: Iterator[Tensor] | None = None) -> tuple[Any, ...]:
        needs, lists = self.find_needs(ctx), self.signature.tensor_lists
        if self.returns_lists:
            grads = regroup(grads, ctx.output_lengths)
        values = dict(zip(self.saved_names, put_back(ctx.kept, saved or iter(ctx.saved_tensors)), strict=True))
        if self.wants_needs:
            values["needs"] = tuple(needs)

        try:
            result = self.function(grads if self.has_several else grads[0], **values)
        except (RuntimeError, ValueError) as error:
            refuse_batched_gradients(self.signature.name, grads, error)
            raise
        results = self.complete(result, needs)
        members = flatten(results[index] for index in lists)
        for index in lists:
            results[index] = None
        return *results, *members, None

    def rehearse(self, args: Arguments, output: Any, count: int) -> None:
        """Has the kernels of `backward` compiled in the background, for gradients by the first `count` outputs."""
        saved = [args[index] for index in self.saved_arguments]
        saved += [output if which is None else output[which] for which in self.saved_outputs]
        values = dict(zip(self.saved_names, saved, strict=True))
        if self.wants_needs:
            values["needs"] = tuple(map(find_need, args))
        outputs = output if self.has_several else [output]
        rehearsers.add(get_ident())
        # The real pass will say what is wrong, unless it was only short of memory.
        with suppress(Error, RuntimeError, TypeError, ValueError), torch.no_grad(), torch._C._DisableAutocast():
            try:
                grads = (
                    *(map_tensors(torch.empty_like, each) for each in outputs[:count]),
                    *[None] * len(outputs[count:]),
                )
                self.function(grads if self.has_several else grads[0], **values)
            finally:
                rehearsers.discard(get_ident())

    def complete(self, result: Any, needs: list[Any]) -> list[Any]:
        """From what `backward` returns, a gradient or None for each argument, or for each member of a list."""
        is_one_list = isinstance(result, list) and isinstance(needs[0], list) and not any(measure(result))
        given = result if isinstance(result, (tuple, list)) and not is_one_list else (result,)
        results = []
        for index, need in enumerate(needs):
            grad = given[index] if index < len(given) else None
            if index >= len(given) and is_wanted(need):
                raise RuntimeError(f"error: {self.blame(index)} no gradient; detach that, or return None for zero")
            if not isinstance(need, list):
                results.append(grad if need else None)
                continue
            grad = [None] * len(need) if grad is None else grad
            if not isinstance(grad, (tuple, list)) or len(grad) != len(need):
                raise RuntimeError(f"error: {self.blame(index)} something other than a list of {len(need)} gradients")
            results.append([each if is_needed else None for each, is_needed in zip(grad, need, strict=True)])
        return results

    def blame(self, index: int) -> str:
        return f"the 'backward' of '{self.signature.name}' gives '{self.signature.names[index]}'"
