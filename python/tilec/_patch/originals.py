"""The libraries' functions that tilec's kernels take the place of, and that no probe runs."""

from types import BuiltinFunctionType
from typing import Any

from torch import nn
from transformers.activations import GELUActivation, GELUTanh, SiLUActivation

from tilec._patch.reach import is_from


def is_original(owner: Any, name: str) -> bool:
    function = getattr(owner, name)
    if not is_from(function, ("torch.nn.", "transformers.activations.")) and type(function) is not BuiltinFunctionType:
        return False
    return bool(function.__qualname__ == (f"{owner.__name__}.{name}" if isinstance(owner, type) else name))


class Originals:
    """Functions as their libraries define them. `note` finds them, so that each call need only compare."""

    def __init__(self, *places: tuple[Any, str]) -> None:
        self.known: list[tuple[Any, str, Any]] = [(owner, name, None) for owner, name in places]
        self.note()

    def note(self) -> None:
        self.known = [
            (owner, name, getattr(owner, name) if is_original(owner, name) else function)
            for owner, name, function in self.known
        ]

    def are_in_place(self) -> bool:
        for owner, name, function in self.known:  # noqa: SIM110 (a generator would double the time of each call)
            if getattr(owner, name) is not function:
                return False
        return True


LINEAR = Originals((nn.Linear, "forward"), (nn.functional, "linear"))
SILU = Originals((nn.SiLU, "forward"), (SiLUActivation, "forward"), (nn.functional, "silu"))
GELU = Originals((nn.GELU, "forward"), (GELUActivation, "forward"), (GELUTanh, "forward"), (nn.functional, "gelu"))
LAYER_NORM = Originals((nn.functional, "layer_norm"))
CROSS_ENTROPY = Originals((nn.CrossEntropyLoss, "forward"), (nn.functional, "cross_entropy"))
SDPA = Originals((nn.functional, "scaled_dot_product_attention"))


def note_originals() -> None:
    """One may have been replaced when this module was imported, and put back since."""
    for each in (LINEAR, SILU, GELU, LAYER_NORM, CROSS_ENTROPY, SDPA):
        each.note()
