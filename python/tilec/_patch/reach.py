"""The code that a function leads to, through decorators, helpers and methods.

This says what must stay in place for a probe's verdict to stand. It never says what the code computes.
"""

import dis
import logging
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch import nn

Scope = dict[str, Any]

SCALARS = (type(None), bool, int, float, str, torch.dtype)
FUNCTIONS = (FunctionType, BuiltinFunctionType)
PLUMBING = ("torch.", "kernels.", "transformers.utils.", *(f"{name}." for name in sys.stdlib_module_names))
LIBRARIES = (*PLUMBING, "peft.", "transformers.")


def is_from(function: FunctionType, packages: tuple[str, ...]) -> bool:
    return f"{getattr(function, '__globals__', {}).get('__name__')}.".startswith(packages)


def list_words(code: CodeType) -> Iterator[str]:
    """The globals, attributes, keywords and keys that it may use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from list_words(constant)
        for each in constant if isinstance(constant, tuple) else (constant,):
            if isinstance(each, str) and each.isidentifier():
                yield each


def list_global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from list_global_names(constant)


def list_captures(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():
            yield name, cell.cell_contents


def is_hub_function(value: Any) -> bool:
    """Where the package `kernels` is installed, a function that it could replace is a module that calls it."""
    return isinstance(value, nn.Module) and is_from(type(value).forward, ("kernels.",))


def may_hide_state(value: Any) -> bool:
    if isinstance(value, (ModuleType, type)):
        return not f"{getattr(value, '__module__', value.__name__)}.".startswith(LIBRARIES)
    return not isinstance(value, (*SCALARS, *FUNCTIONS, logging.Logger)) and not is_hub_function(value)


class Reach:
    """Starts at `root`, which is a method if there is an `owner`."""

    def __init__(self, root: Any, owner: type | None = None) -> None:
        self.owner = owner
        self.functions: list[FunctionType] = []
        self.globals: list[tuple[Scope, str, Any]] = []
        self.attributes: list[tuple[ModuleType, str, Any]] = []  # PyTorch's functions, such as `torch.rsqrt`.
        self.methods: list[tuple[str, Any]] = [("forward", root)] if owner else []
        self.wrappers: list[nn.Module] = []  # Modules that stand for functions.
        # The names of objects in which somebody's own code may keep a switch or a record.
        self.state: list[str] = []
        self.visit(root)

    def visit(self, function: Any) -> None:
        if isinstance(function, nn.Module) and "forward" not in vars(function):
            self.wrappers.append(function)
            function = type(function).forward
        if not isinstance(function, FunctionType) or function in self.functions:
            return
        self.functions.append(function)
        is_foreign = not is_from(function, LIBRARIES)
        for name, value in list_captures(function):
            self.visit(value)
            # A captured number can be a switch too, since nothing here would see it change.
            is_state = isinstance(value, SCALARS) or may_hide_state(value)
            self.state += [name] * (is_foreign and is_state and name != "__class__")
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        self.state += [type(each).__name__ for each in defaults if is_foreign and may_hide_state(each)]
        if is_from(function, PLUMBING):
            return
        for name in list_words(function.__code__):
            self.visit_method(name)
        for name in dict.fromkeys(list_global_names(function.__code__)):
            if name in function.__globals__:
                value = function.__globals__[name]
                self.state += [name] * (is_foreign and may_hide_state(value))
                if not isinstance(value, ModuleType):
                    self.globals.append((function.__globals__, name, value))
                    self.visit(value)
                else:
                    self.visit_package(value, tuple(list_words(function.__code__)))

    def visit_package(self, package: ModuleType, words: tuple[str, ...]) -> None:
        if not f"{package.__name__}.".startswith("torch."):
            return
        for name in words:
            value = vars(package).get(name)
            if isinstance(value, ModuleType):
                if value.__name__ == f"{package.__name__}.{name}":
                    self.visit_package(value, words)
            elif callable(value) and not isinstance(value, type) and (package, name, value) not in self.attributes:
                self.attributes.append((package, name, value))
                if not is_from(value, PLUMBING):
                    self.visit(value)

    def visit_method(self, name: str) -> None:
        method = getattr(self.owner, name, None)
        if self.owner and isinstance(method, FunctionType) and not is_from(method, PLUMBING):
            self.methods += [(name, method)] * ((name, method) not in self.methods)
            for each in self.owner.__mro__:
                self.visit(vars(each).get(name))

    def is_unchanged(self, module: Any = None) -> bool:
        """Also for the instance `module`, which may have been given helpers of its own."""
        for name, method in self.methods:
            if getattr(self.owner, name) is not method:
                return False
            if module is not None and name != "forward" and name in module.__dict__:
                return False
        for scope, name, value in self.globals:
            if scope[name] is not value:
                return False
        for package, name, value in self.attributes:
            if getattr(package, name) is not value:
                return False
        for wrapper in self.wrappers:  # noqa: SIM110 (a generator would double the time of each call)
            if "forward" in wrapper.__dict__:
                return False
        return True

    def mentions(self, word: str) -> bool:
        return any(word in list_words(each.__code__) for each in self.functions)

    def rebind(self, replacements: dict[str, Any]) -> dict[str, FunctionType]:
        """Copies of the methods, in which some global names mean something else."""
        # torch.compile would look names up in the module that `__name__` gives.
        scopes = {id(scope): {key: scope[key] for key in scope if key != "__name__"} for scope, _, _ in self.globals}
        copies: dict[int, FunctionType] = {}
        for each in self.functions:
            cells = tuple(CellType() for _ in each.__code__.co_freevars)
            scope = scopes.get(id(each.__globals__), each.__globals__)
            copies[id(each)] = FunctionType(each.__code__, scope, each.__name__, each.__defaults__, cells)
            copies[id(each)].__kwdefaults__ = each.__kwdefaults__
        for each in self.functions:
            cells_by_name = dict(zip(each.__code__.co_freevars, copies[id(each)].__closure__ or (), strict=True))
            for name, value in list_captures(each):
                cells_by_name[name].cell_contents = copies.get(id(value), value)
        for scope, name, value in self.globals:
            scopes[id(scope)][name] = replacements.get(name, copies.get(id(value), value))
        return {name: copies[id(method)] for name, method in self.methods}
