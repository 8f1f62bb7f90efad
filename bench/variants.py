"""Lets contestants run one operator with other constants, another schedule, another target or another file.

`install` puts a stand-in wherever `tilec.ops` would hold a kernel of the standard library. The stand-in calls the
kernel that this thread's variant asks for.
"""

import ast
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from bindings import spell_arguments

import tilec
from tilec import _standard

OPTIONS: dict[str, Any] = {"target": str, "schedule": str, "tune": ast.literal_eval, "verbose": ast.literal_eval}

load_standard = _standard.standard
current = threading.local()


class Variant:
    """Is written as in `BM=64 schedule=stages=3,cluster=1 target=sm_80 file=other.tile tune=True only=matmul`.

    A constant goes to each kernel that has it. `file` replaces the kernels whose names it has. `only` limits the rest
    to the kernels that it lists, and `cases` the variant to the cases whose names match.
    """

    def __init__(self, words: str = "") -> None:
        settings = dict(word.split("=", 1) for word in words.split())
        self.file = Path(settings.pop("file")) if "file" in settings else None
        self.cases = settings.pop("cases", "")
        self.only = settings.pop("only").split(",") if "only" in settings else None
        self.options: Any = {name: read(settings.pop(name)) for name, read in OPTIONS.items() if name in settings}
        self.constants = {name: read_constant(text) for name, text in settings.items()}
        self.unused = {*self.constants, *(["file"] if self.file else []), *(self.only or [])}
        self.find = cache(self.load)

    def load(self, module: str, name: str) -> tuple[tilec.Kernel, dict[str, Any]]:
        if self.only and name not in self.only:
            return load_standard(module, name), {}
        self.unused.discard(name)
        kernel = getattr(tilec.load(self.file, **self.options), name, None) if self.file else None
        if kernel is None:
            kernel = load_standard(module, name, self.options)
        else:
            self.unused.discard("file")
        constants = {each.name: self.constants[each.name] for each in kernel.parameters if each.name in self.constants}
        self.unused -= constants.keys()
        return kernel, constants

    @contextmanager
    def chosen(self) -> Iterator[None]:
        current.variant = self
        try:
            yield
        finally:
            del current.variant


def read_constant(text: str) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


DEFAULT = Variant()


class StandIn(tilec.Kernel):
    def __init__(self, module: str, name: str) -> None:
        kernel = load_standard(module, name)
        super().__init__(name, kernel._open, kernel._get_origin())
        self.module = module

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        kernel, constants = getattr(current, "variant", DEFAULT).find(self.module, self.__name__)
        if hasattr(current, "calls"):
            current.calls.append((self.module, self.__name__, args, kwargs | constants))
        return kernel(*args, **kwargs | constants)


def record_calls(function: Callable[[], object]) -> list[tuple[str, str, tuple[Any, ...], dict[str, Any]]]:
    """Runs `function`. Gives the module, the name and the arguments of each kernel that it calls."""
    current.calls = []
    try:
        function()
        return list(current.calls)
    finally:
        del current.calls


def list_calls(function: Callable[[], object]) -> list[list[str]]:
    """The same, with the arguments as the command line spells them."""
    return [
        [module, name, *spell_arguments(load_standard(module, name), args, kwargs)]
        for module, name, args, kwargs in record_calls(function)
    ]


def install() -> None:
    """Must come before `tilec.ops` is imported."""
    vars(_standard)["standard"] = StandIn
