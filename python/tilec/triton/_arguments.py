"""From the arguments of a Triton kernel to those of its TTIR, in which tuples and descriptors have been taken apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from triton.tools.tensor_descriptor import TensorDescriptor

Getter = Callable[[Any], Any]


class Argument(NamedTuple):
    """One of the TTIR's."""

    get: Getter  # from all of the kernel's
    type: str  # as Triton spells it
    divisor: int = 1  # that a descriptor guarantees
    is_constant: bool = False  # Each value is worth a variant.


def chain(first: Getter, second: Getter) -> Getter:
    return lambda value: second(first(value))


def take_descriptor_apart(get: Getter, type: str) -> Iterator[Argument]:
    """As Triton does for a GPU that has no TMA. Raising finds the view again."""
    element, _, block = type.removeprefix("tensordesc<").partition("[")
    rank = block.partition("]")[0].count(",") + 1
    bits = next(bits for bits in (64, 32, 16, 8) if str(bits) in element[:4])

    def take_dimensions(extent_type: str) -> Iterator[Argument]:
        for dim in range(rank):
            yield Argument(chain(get, chain(attrgetter("shape"), itemgetter(dim))), extent_type)
        for dim in range(rank):
            stride = chain(get, chain(attrgetter("strides"), itemgetter(dim)))
            yield Argument(stride, "i64", 128 // bits) if dim < rank - 1 else Argument(stride, "i64", is_constant=True)

    yield Argument(chain(get, attrgetter("base")), f"*{element}", 16)
    yield from take_dimensions("i64")
    yield Argument(lambda values: get(values).padding == "nan", "i8", is_constant=True)
    if hasattr(TensorDescriptor, "round_f32_to_tf32"):
        yield Argument(chain(get, attrgetter("round_f32_to_tf32")), "i8", is_constant=True)
    yield from take_dimensions("i32")


def list_arguments(source: Any) -> list[Argument]:
    """Of an `ASTSource`."""

    def visit(path: tuple[int, ...], get: Getter, type: str | Sequence[Any]) -> Iterator[Argument]:
        if type == "constexpr" or path in source.constants:
            return
        if not isinstance(type, str):
            for index, member in enumerate(type):
                yield from visit((*path, index), chain(get, itemgetter(index)), member)
        elif type.startswith("tensordesc"):
            yield from take_descriptor_apart(get, type)
        else:
            yield Argument(get, type)

    return [
        argument
        for index, name in enumerate(source.fn.arg_names)
        for argument in visit((index,), itemgetter(index), source.signature.get(name, "constexpr"))
    ]
