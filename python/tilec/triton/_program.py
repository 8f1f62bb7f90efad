"""A kernel's TTIR as a kernel of tilec's. compiler/triton/Interface.h has its parameters."""

from __future__ import annotations

import ctypes
import struct
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tilec import _native
from tilec._errors import TYPE_ERROR, VALUE_ERROR, CompileError, Error, PerformanceWarning, make_error
from tilec._inspection import EXPLANATION, PTX, SASS, TILEBIN, Explanation
from tilec._kernel import parse
from tilec._records import KINDS
from tilec._types import BY_NAME
from tilec.triton._arguments import Argument
from tilec.triton._settings import Settings

# DLPack's types of device, and ordinals.
Device = tuple[int, int]
CPU, CUDA = (1, 0), 2

# The values of TilecStatus that say that nothing has run.
NOT_RUN = (TYPE_ERROR, VALUE_ERROR, 4, 70)

# Where these stand among a launch's values, from the end.
FORMS, SURVEY = -6, -4
# As in compiler/triton/raise/Raise.h.
SLOW_OPERAND = 8
MOST_ACCESSES = 4096
REMEMBERED_SURVEYS = 1024


@lru_cache(maxsize=1024)
def open_handle(name: str, ttir: str, target: str = "", simulate: bool = False) -> _native.Handle:
    """Configurations that differ only in Triton's schedule have the same text, and so compile once."""
    return parse(f"{name}.ttir", ttir.encode(), target, "", b"", False, False, simulate)[0]


@dataclass(frozen=True, repr=False)
class Launch:
    """One launch of a Triton kernel, as tilec takes it. It holds no tensors."""

    __module__ = "tilec.triton"

    name: str
    ttir: str
    grid: tuple[int, ...]
    _handle: _native.Handle
    _values: list[Any]
    _device: Device

    @property
    def forms(self) -> str:
        """A digit for each access up to the last that these arguments keep from its best form, which is 0."""
        return str(self._values[FORMS])

    def explain(self, gpu: str = "") -> Explanation:
        """Its roofline, its schedule and the fast paths that it misses, as for `Kernel.explain`."""
        text, page = self._inspect(EXPLANATION, gpu)
        explanation = Explanation(text.decode())
        explanation.html = page.decode()
        return explanation

    def ptx(self, gpu: str = "") -> str:
        return self._inspect(PTX, gpu)[0].decode()

    def sass(self, gpu: str = "") -> str:
        return self._inspect(SASS, gpu)[0].decode()

    def tilebin(self, gpu: str = "") -> bytes:
        """A `.tilebin` with its one variant."""
        return self._inspect(TILEBIN, gpu)[0]

    def _inspect(self, what: int, gpu: str) -> list[bytes]:
        status, message, texts = _native.inspect_launch(self._handle, self._values, *self._device, what, gpu)
        if status:
            raise make_error(status, message)
        return texts

    def __repr__(self) -> str:
        return f"<tilec.triton.Launch {self.name}[{self.grid}]>"


def find_converter(type: str) -> Callable[[Any], int | float]:
    """TTIR's integers have no sign, and tilec takes them as signed."""
    if type == "fp32":  # It may round to an infinity.
        return lambda value: ctypes.c_float(value).value
    if type[0] in "fb":
        return float
    if type[1:] == "1":
        return bool
    if type[0] == "i":
        return int
    code = {"8": "b", "16": "h", "32": "i", "64": "q"}[type[1:]]
    return lambda value: int(struct.unpack(code, struct.pack(code.upper(), value))[0])


class Program:
    """Whatever keeps tilec from running a launch is raised as a `CompileError`, before anything has run."""

    def __init__(self, name: str, ttir: str, arguments: list[Argument]) -> None:
        self.name, self.ttir = name, ttir
        self.surveyor = open_handle(name, ttir)
        parameters = self.surveyor.list_parameters()
        self.scalars = []
        self.pointers = []
        self.written = []
        for number, (argument, (own, kind, _, type, *_)) in enumerate(zip(arguments, parameters, strict=False)):
            if not argument.type.startswith("*"):
                self.scalars.append((number, argument.get, find_converter(argument.type)))
                continue
            self.pointers.append((number, argument.get, own, BY_NAME[type].bits // 8, BY_NAME[type].code))
            if KINDS[kind] == "InOut":
                self.written.append(argument.get)
        self.count = len(arguments)
        self.handles: dict[tuple[str, bool], _native.Handle] = {}
        # Once a launch has had the best forms, later ones try those first.
        self.is_confident = False
        self.surveys: dict[tuple[Any, ...], bytes] = {}

    def bind(self, grid: tuple[int, ...], given: Sequence[Any], settings: Settings) -> tuple[list[Any], int | None]:
        """A launch's values, and the GPU that has its tensors: -1 if they are on the CPU, and None if it has none."""
        values: list[Any] = [None] * self.count
        for number, get, convert in self.scalars:
            values[number] = convert(get(given))
        gpu = None
        for number, get, name, size, code in self.pointers:
            tensor = get(given)
            if not hasattr(tensor, "untyped_storage"):
                tensor = getattr(tensor, "base", None)  # as in what `triton.reinterpret` gives
                if not hasattr(tensor, "untyped_storage"):
                    raise CompileError(f"error: tilec cannot take '{name}' of '{self.name}', which is no tensor")
            storage, address = tensor.untyped_storage(), tensor.data_ptr()
            first = storage.data_ptr() if address else 0
            values[number] = (first, storage.nbytes() // size if address else 0, code)
            values.append((address - first) // size)
            if address and (own := tensor.get_device()) != gpu:
                if gpu is not None:
                    raise CompileError(
                        f"error: '{name}' of '{self.name}' is on another device than the tensors before it"
                    )
                gpu = own
        axes = 3 if grid[2] > 1 else 2 if grid[1] > 1 else 1
        values += (axes, "", settings.check and gpu == -1 and settings.runs, None, *grid)
        return values, gpu

    def survey(self, values: list[Any]) -> bytes:
        """The form that each access can take, as far as the last that is not 0."""
        shapes = [(each[0] % 16, each[1]) if type(each) is tuple else each for each in values]
        key = tuple(each for each in shapes if type(each) is not float)
        if (known := self.surveys.get(key)) is None:
            digits = ctypes.create_string_buffer(MOST_ACCESSES)
            asking = values.copy()
            asking[SURVEY] = (ctypes.addressof(digits), MOST_ACCESSES, BY_NAME["i8"].code)
            # It reads no tensor, so the interpreter does for those on a GPU too.
            if fault := _native.launch(self.surveyor, asking, *CPU, 0):
                raise CompileError(fault[1])
            if len(self.surveys) >= REMEMBERED_SURVEYS:
                self.surveys.clear()
            known = self.surveys[key] = digits.raw.rstrip(b"\0")
        return known

    def choose_forms(self, values: list[Any], needs_speed: bool) -> None:
        digits = self.survey(values)
        self.is_confident = not any(digits)
        if needs_speed and max(digits, default=0) >= SLOW_OPERAND:
            raise CompileError(
                f"error: nothing proves that the operands of a dot in '{self.name}' lie in rows, "
                "so tilec would load them an element at a time"
            )
        values[FORMS] = "".join(str(digit % SLOW_OPERAND) for digit in digits).rstrip("0")

    def open(self, settings: Settings) -> _native.Handle:
        key = settings.target, settings.simulate
        if key not in self.handles:
            self.handles[key] = open_handle(self.name, self.ttir, *key)
        return self.handles[key]

    def launch(self, values: list[Any], device: Device, stream: int, settings: Settings) -> None:
        handle, fault = self.open(settings), None
        is_guess = self.is_confident and settings.runs
        if is_guess:
            fault = _native.launch(handle, values, *device, stream)
        if not is_guess or (fault and fault[0] == VALUE_ERROR):
            self.choose_forms(values, needs_speed=device != CPU and not settings.strict)
            fault = _native.launch(handle, values, *device, stream) if settings.runs else None
        if fault and fault[0]:
            raise (CompileError if fault[0] in NOT_RUN else Error)(fault[1])
        if fault:
            warnings.warn(fault[1].rstrip(), PerformanceWarning, stacklevel=1)
        if settings.record:
            settings.record(Launch(self.name, self.ttir, tuple(values[SURVEY + 1 :]), handle, values, device))
