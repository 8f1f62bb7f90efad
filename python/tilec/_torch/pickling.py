"""Pickles operators, with the lambdas and local functions that pickle itself refuses."""

import importlib
import io
import marshal
import pickle
import sys
from contextlib import suppress
from functools import reduce
from types import CellType, FunctionType, ModuleType
from typing import Any

from tilec._torch.fingerprint import list_instructions


def is_importable(value: Any) -> bool:
    """Whether any process would find `value` by its name."""
    module = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    return reduce(lambda scope, name: getattr(scope, name, None), value.__qualname__.split("."), module) is value


def create_function(version: str, code: bytes, scope: dict[str, Any], attributes: dict[str, Any]) -> FunctionType:
    if version != sys.implementation.cache_tag:
        raise pickle.UnpicklingError(f"error: this operator holds code for {version}; define it in a module")
    loaded = marshal.loads(code)
    function = FunctionType(loaded, scope, closure=tuple(CellType() for _ in loaded.co_freevars))
    for name, value in attributes.items():
        setattr(function, name, value)
    return function


def fill_function(function: FunctionType, variables: tuple[dict[str, Any], dict[int, Any]]) -> None:
    """They come second, since they may lead back to the function."""
    function.__globals__.update(variables[0])
    for index, cell in enumerate(function.__closure__ or ()):
        if index in variables[1]:
            cell.cell_contents = variables[1][index]


def reduce_function(function: FunctionType) -> tuple[Any, ...]:
    code, scope, cells = function.__code__, function.__globals__, {}
    names = {each.argval for each in list_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    for index, cell in enumerate(function.__closure__ or ()):
        with suppress(ValueError):
            cells[index] = cell.cell_contents
    kept = "__name__", "__qualname__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"
    # With a `__name__`, torch.compile would look the function's variables up in that module.
    start = {"__package__": scope.get("__package__"), "__builtins__": importlib.import_module("builtins")}
    parts = sys.implementation.cache_tag, marshal.dumps(code), start, {name: getattr(function, name) for name in kept}
    variables = {name: scope[name] for name in sorted(names & scope.keys())}, cells
    return create_function, parts, variables, None, None, fill_function


class Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        if hasattr(type(value), "_reduce_by_value") and not is_importable(value):
            return value._reduce_by_value()
        return (
            reduce_function(value) if isinstance(value, FunctionType) and not is_importable(value) else NotImplemented
        )


def reduce_operator(operator: Any) -> str | tuple[Any, ...]:
    if is_importable(operator):
        return str(operator.__qualname__)
    file = io.BytesIO()
    Pickler(file).dump(operator)
    return pickle.loads, (file.getvalue(),)
