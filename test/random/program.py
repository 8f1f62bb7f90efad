"""A generated kernel and its arguments."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

INTEGERS = tuple(f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64))
# Each float type holds every whole number up to this size.
WHOLE = {"f8e4m3": 16, "f8e5m2": 8, "f16": 2**11, "bf16": 2**8, "f32": 2**24, "f64": 2**53}
FLOATS = ("f16", "bf16", "f32", "f64")
NUMBERS = INTEGERS + FLOATS
TYPES = ("bool", *INTEGERS, *WHOLE)

# Ends a line without which the kernel might race or hang.
NEEDED = "  # needed"


def count_bits(dtype):
    return 8 if dtype == "bool" else int(re.search(r"\d+", dtype)[0])


def list_names(text):
    return re.findall(r"[A-Za-z_]\w*", text)


@dataclass
class Tensor:
    kind: str  # Tensor, Out or InOut
    dtype: str
    extents: list[str]
    data: np.ndarray | None = None
    # Results agree if |got - want| <= tolerance * (|want| + 1).
    tolerance: float = 0
    # Picks the tensor out of `data`, which gives it other strides and another alignment.
    view: str = ""


@dataclass
class Program:
    """Only the parameters that `lines` use are declared, so lines can be taken away."""

    lines: list[str] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    scalars: dict[str, tuple[str, int]] = field(default_factory=dict)
    # What both devices are told, and what only the one under test is.
    options: list[str] = field(default_factory=list)
    schedule: list[str] = field(default_factory=list)

    def list_tensors(self):
        used = set(list_names("\n".join(self.lines)))
        return {name: tensor for name, tensor in self.tensors.items() if name in used}

    def list_scalars(self):
        """Those that the body uses, and the extents that annotations imply."""
        implied = {extent for tensor in self.list_tensors().values() for extent in tensor.extents} & set(self.scalars)
        return sorted(set(list_names("\n".join(self.lines))) & set(self.scalars) - implied), sorted(implied)

    def render(self):
        parameters = [
            f"{name}: {t.kind}[{', '.join([t.dtype, *t.extents])}]" for name, t in self.list_tensors().items()
        ]
        parameters += [f"{name}: {self.scalars[name][0]}" for name in self.list_scalars()[0]]
        head = ["@kernel", "def generated(", *(f"    {parameter}," for parameter in parameters), "):"]
        return "\n".join([*head, *(f"    {line}" for line in self.lines), ""])

    def write(self, folder: Path):
        """Saves the source and the inputs, and returns the arguments that name them from inside `folder`."""
        (folder / "kernel.tile").write_text(self.render())
        arguments = ["kernel.tile"]
        for name, tensor in self.list_tensors().items():
            if tensor.data is not None:
                np.save(folder / f"{name}.npy", tensor.data)
                arguments += [f"{name}={name}.npy:{tensor.dtype}{tensor.view}"]
        return arguments + [f"{name}={self.scalars[name][1]}" for names in self.list_scalars() for name in names]
