"""Tells torch.compile when an operator has been edited.

Its caches know an operator by name alone, but what they hold depends on the types and shapes that the operator
returns, and has its `backward` traced in. So a traced call passes a digest of all the code and values that those can
reach. Within a process, a guard also watches the variables that they name.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import importlib
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import torch

import tilec
from tilec._kernel import Kernel, Program
from tilec._names import FOREIGN_LIBRARIES
from tilec._torch.state import constant_when_compiled
from tilec._types import ElementType

CONSTANTS = (type(None), int, float, complex, str, bytes, range, Enum, ElementType, torch.dtype, torch.device)
# What decides the types of results. A number that only the forward pass reads is read again in each call.
STRUCTURAL = (FunctionType, Kernel, Program, ElementType, torch.dtype)
WRAPPED = ("func", "args", "keywords", "__func__", "__self__", "fget")
WRAPPERS = (functools.partial, MethodType, staticmethod, classmethod, property)
CHANGING_METHODS = ("append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault")
MISSING = object()
# A larger tensor is data, which no trace can hold.
MOST_ELEMENTS = 256

packages_with_operators: set[str] = set()


@functools.cache
def describe_tilec() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.parent.rglob("*.py")))
    return tilec.__version__ + hashlib.sha256(sources).hexdigest()


def get_package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_foreign(module: str | None) -> bool:
    """Whether it is a library's that has no operators of its own. Only another version changes those."""
    package = get_package(module)
    if package in FOREIGN_LIBRARIES:
        return not (module or "").startswith("tilec.ops")
    path = Path(getattr(sys.modules.get(package), "__dict__", {}).get("__file__") or "")
    return package not in packages_with_operators and not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def find_version(module: str | None) -> object:
    return getattr(sys.modules.get(get_package(module)), "__dict__", {}).get("__version__")


def is_array(value: Any) -> bool:
    return hasattr(type(value), "__array_interface__")


def is_same(a: object, b: object) -> bool:
    return a is b or (type(a) in (int, float, str, bytes) and type(a) is type(b) and a == b)


def list_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions that it defines."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from list_instructions(constant)


class Binding(NamedTuple):
    """A variable, an attribute or an entry of a dictionary, and the value that it had."""

    scope: Mapping[str, Any] | CellType
    name: str
    value: Any

    def has_changed(self) -> bool:
        return not is_same(self.read(), self.value)

    def read(self) -> Any:
        if not isinstance(self.scope, CellType):
            return self.scope.get(self.name, MISSING)
        with suppress(ValueError):
            return self.scope.cell_contents
        return MISSING


class Contents(NamedTuple):
    """A container or an array, and what `look_inside` gave for it."""

    container: Any
    members: list[Any]

    def has_changed(self) -> bool:
        members = look_inside(self.container)
        return len(members) != len(self.members) or not all(map(is_same, members, self.members))


def look_inside(container: Any) -> list[Any]:
    if isinstance(container, torch.Tensor):
        return [] if container.is_inference() else [container._version]
    if isinstance(container, dict):
        return [*dict.keys(container), *dict.values(container)]
    return list(container) if isinstance(container, (list, set)) else [container.tobytes()]


class Survey:
    """Visits all that a fingerprint's functions can reach. A value `is_traced` if a `backward` reaches it."""

    def __init__(self, root: Fingerprint) -> None:
        self.digest = hashlib.sha256(describe_tilec().encode())
        self.waiting: deque[tuple[Any, bool]] = deque([(root, False)])
        self.seen: dict[tuple[int, bool], tuple[int, Any]] = {}
        self.namespaces: list[tuple[Mapping[str, Any], bool, set[str]]] = []
        self.mentioned = {"__call__", "__init__", "__getattr__", "__getitem__", "__wrapped__", "forward"}
        self.assigned: set[str] = set()
        self.found: list[Binding] = []
        self.contents: list[Contents] = []
        self.changes_containers = False
        while self.waiting:
            while self.waiting:
                self.digest.update(f"{self.visit(*self.waiting.popleft())!a};".encode())
            # Of a module, a class or an object, only what some code names. That may have grown since it was met.
            for scope, is_traced, followed in self.namespaces:
                for name in sorted(self.mentioned & scope.keys() - followed):
                    followed.add(name)
                    self.follow(scope, name, is_traced)
        # What the code itself assigns is its state, and no edit.
        self.watched: list[Binding | Contents] = [] if self.changes_containers else [*self.contents]
        self.watched += (each for each in self.found if each.name in self.mentioned and each.name not in self.assigned)

    def follow(self, scope: Mapping[str, Any] | CellType, name: str, is_traced: bool) -> None:
        value = Binding(scope, name, None).read()
        self.waiting += [(name, is_traced), (value, is_traced)]
        if type(scope) is dict and str(scope.get("__name__")).startswith("tilec."):
            return
        if is_traced or isinstance(value, STRUCTURAL) or hasattr(type(value), "_fingerprint"):
            self.found.append(Binding(scope, name, value))

    def visit(self, value: Any, is_traced: bool) -> object:
        """Describes `value` itself, and queues what it holds."""
        if isinstance(value, CONSTANTS) or (is_array(value) and value.shape == ()):
            return value
        if (key := (id(value), is_traced)) in self.seen:
            return self.seen[key][0]
        self.seen[key] = len(self.seen), value
        if is_traced and (isinstance(value, (list, dict, set, torch.Tensor)) or is_array(value)):
            self.contents.append(Contents(value, look_inside(value)))

        def queue(*values: Any) -> None:
            self.waiting += ((each, is_traced) for each in values)

        match value:
            case Fingerprint():
                self.waiting += [(value.target, False), (dict(value.options), True)]
            case Kernel():
                with suppress(tilec.Error):  # Its call will say what is wrong.
                    return value.parameters, hashlib.sha256(value._get_origin().text).digest()
            case torch.Tensor():
                is_small = type(value) in (torch.Tensor, torch.nn.Parameter) and value.numel() <= MOST_ELEMENTS
                with torch.utils._python_dispatch._disable_current_modes():
                    return value.shape, value.dtype, is_traced and is_small and not value.is_meta and value.tolist()
            case ModuleType():
                if not is_foreign(value.__name__):
                    self.namespaces.append((vars(value), is_traced, set()))
                return value.__name__, find_version(value.__name__)
            case FunctionType() | type() if is_foreign(value.__module__):
                return value.__module__, value.__qualname__, find_version(value.__module__)
            case FunctionType():
                self.visit_function(value, is_traced)
            case CodeType():
                queue(*value.co_consts)
                return value.co_code, value.co_names, value.co_varnames, len(value.co_consts)
            case tuple() | list():
                queue(*value)
                return type(value).__name__, len(value)
            case set() | frozenset():
                queue(*sorted(value, key=repr))
            case _ if hasattr(type(value), "_fingerprint"):
                queue(value._fingerprint)
            case _ if isinstance(value, WRAPPERS):
                queue(*(getattr(value, name, None) for name in WRAPPED))
            case _ if is_array(value):
                return value.shape, value.dtype, is_traced and hashlib.sha256(value.tobytes()).digest()
            case dict():
                for name, member in dict.items(value):
                    if type(value) is dict and isinstance(name, str):
                        self.follow(value, name, is_traced)
                    else:
                        queue(name, member)
                return len(dict.keys(value))
            case _:
                queue(*value.__bases__ if isinstance(value, type) else [type(value)])
                queue(*(getattr(value, name, None) for name in getattr(type(value), "__slots__", ())))
                if type(value).__dictoffset__:
                    self.namespaces.append((vars(value), is_traced, set()))
                return value.__name__ if isinstance(value, (type, BuiltinFunctionType)) else None
        return type(value).__name__

    def visit_function(self, function: FunctionType, is_traced: bool) -> None:
        code, instructions = function.__code__, list(list_instructions(function.__code__))
        self.waiting += ((each, is_traced) for each in (code, function.__defaults__, function.__kwdefaults__))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self.follow(cell, name, is_traced)
        names = [each for each in instructions if isinstance(each.argval, str)]
        self.mentioned |= {each.argval for each in names}
        self.assigned |= {each.argval for each in names if each.opname in ("STORE_GLOBAL", "STORE_ATTR")}
        self.assigned |= {each.argval for each in names if each.opname == "STORE_DEREF"} & set(code.co_freevars)
        assigns_items = any(each.opname == "STORE_SUBSCR" for each in instructions)
        if not (function.__module__ or "").startswith("tilec."):
            self.changes_containers |= assigns_items or any(each.argval in CHANGING_METHODS for each in names)
        if assigns_items:
            self.assigned |= {each.argval for each in names if each.opname == "LOAD_CONST"}
        for name in sorted({each.argval for each in names if each.opname == "LOAD_GLOBAL"}):
            self.follow(function.__globals__, name, is_traced)
        for name in [each.argval for each in names if each.opname == "IMPORT_NAME" and not is_foreign(each.argval)]:
            for spelling in (name, f".{name}"):
                with suppress(ImportError, TypeError, ValueError):
                    module = importlib.import_module(spelling, function.__globals__.get("__package__"))
                    self.waiting.append((module, is_traced))


class Fingerprint:
    """Of the operator `name`. One of tilec's own cannot be edited while the process runs."""

    def __init__(self, name: str, target: Any, options: Mapping[str, Any], is_fixed: bool) -> None:
        self.name, self.target, self.options, self.is_fixed = name, target, options, is_fixed
        self.digest, self.edition = "", 0
        self.watched: list[Binding | Contents] = []
        by_name[name] = self
        packages_with_operators.update(
            get_package(getattr(each, "__module__", "")) for each in (target, *options.values())
        )

    def take(self) -> str:
        """For tracers. Under torch.compile it leaves a guard, which fails once the operator has been edited."""
        if not torch.compiler.is_dynamo_compiling():
            return self.get_digest()
        return renew(self.name, "" if self.is_fixed else getattr(editions, self.name))

    def get_digest(self) -> str:
        self.get_edition()
        if not self.digest:
            survey = Survey(self)
            self.digest, self.watched = survey.digest.hexdigest()[:16], [] if self.is_fixed else survey.watched
        return self.digest

    def get_edition(self) -> str:
        if any(each.has_changed() for each in self.watched):
            self.digest, self.edition, self.watched = "", self.edition + 1, []
        return str(self.edition)


by_name: dict[str, Fingerprint] = {}


@constant_when_compiled
def renew(name: str, edition: str) -> str:
    """Looks again at everything, watched or not, as the operators in a `backward` will when that is traced."""
    for each in by_name.values():
        if not each.is_fixed:
            each.digest = ""
    return by_name[name].get_digest()


def find_edition(name: str) -> str:
    if name not in by_name:
        raise AttributeError(name)
    return by_name[name].get_edition()


# A module's attribute is the one thing that Dynamo's guards compute anew, with no look at how.
editions = ModuleType("editions")
vars(editions)["__getattr__"] = find_edition
