"""Reads a Python function's source, and finds the names that it takes from outside."""

from __future__ import annotations

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from tilec._errors import CompileError
from tilec._kernel import Kernel
from tilec._names import BUILT_IN, LibraryName, Name
from tilec._types import ElementType

MISSING: Any = object()


class Reference(NamedTuple):
    """A use of a name that the function does not bind, with the attributes that follow it: `a`, `a.b`, `a.b.c`."""

    name: str
    chain: list[ast.Name | ast.Attribute]


class Edit(NamedTuple):
    """Replaces part of a function's source. Lines count from 0, and columns count bytes, as in `ast`."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str


def list_bound_names(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    names = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    waiting: list[ast.AST] = list(function.body) if isinstance(function.body, list) else [function.body]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif not isinstance(node, ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return names


def list_references(node: ast.AST, bound: set[str], in_kernel: bool = False) -> Iterator[Reference]:
    if isinstance(node, (ast.FunctionDef, ast.Lambda)):
        parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        for default in filter(None, node.args.defaults + node.args.kw_defaults):
            yield from list_references(default, bound)
        for annotation in filter(None, (each.annotation for each in parameters if in_kernel)):
            yield from list_references(annotation, bound | {each.arg for each in parameters})
        bound = bound | list_bound_names(node)
        for statement in node.body if isinstance(node.body, list) else [node.body]:
            yield from list_references(statement, bound)
        return
    chain: list[ast.Name | ast.Attribute] = []
    while isinstance(node, ast.Attribute):
        chain.insert(0, node)
        node = node.value
    if not isinstance(node, ast.Name):
        for child in ast.iter_child_nodes(node):
            yield from list_references(child, bound)
    elif node.id not in bound:
        yield Reference(node.id, [node, *chain])


def pair_defaults(tree: ast.FunctionDef | ast.Lambda, function: FunctionType) -> Iterator[tuple[ast.expr, Any]]:
    """Each default with the value that Python gave it, since the variables in it may have changed since."""
    written, parameters = tree.args, inspect.signature(function, follow_wrapped=False).parameters
    pairs = [
        *zip(reversed(written.posonlyargs + written.args), reversed(written.defaults), strict=False),
        *zip(written.kwonlyargs, written.kw_defaults, strict=True),
    ]
    for parameter, node in pairs:
        value = parameters[parameter.arg].default if parameter.arg in parameters else inspect.Parameter.empty
        if node is not None and value is not inspect.Parameter.empty:
            yield from pair_parts(node, value)


def pair_parts(node: ast.expr, value: Any) -> Iterator[tuple[ast.expr, Any]]:
    """Leaves out what must stay as it is written: literals, a lambda's body, and expressions of the language."""
    match node:
        case ast.Lambda() if isinstance(value, FunctionType):
            yield from pair_defaults(node, value)
        case ast.Tuple(parts) if isinstance(value, tuple) and len(parts) == len(value):
            yield from itertools.chain.from_iterable(map(pair_parts, parts, value))
        case ast.Call(args=parts) if (
            isinstance(value, Name) and value.candidates and len(parts) == len(value.candidates)
        ):
            yield from itertools.chain.from_iterable(map(pair_parts, parts, value.candidates))
        case ast.Constant(literal) if repr(literal) == repr(value):
            pass
        case _ if not isinstance(value, Name) or value.text or value.candidates:
            yield node, value


class Definition:
    """A function's source, and the values of the names that it does not bind."""

    def __init__(self, function: FunctionType, scope: dict[str, Any], is_kernel: bool) -> None:
        self.function, self.is_kernel = function, is_kernel
        self.file = function.__code__.co_filename
        try:
            # A copy has no `__wrapped__` to follow, and the REPL's source is found only by way of a function.
            lines, self.first_line = inspect.getsourcelines(
                FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
            )
        except OSError:
            raise CompileError(
                f"{self.file}: error: Python has kept no source for '{function.__name__}'; define it in a file, a "
                "notebook or the REPL of Python 3.13 or later, or pass its text to tilec.compile"
            ) from None
        self.lines = [line.rstrip("\r\n") for line in lines]
        self.indent = self.lines[0][: -len(self.lines[0].lstrip())]
        self.tree = self.parse()
        self.respelled = [*self.drop_stars(), *(self.unquote_annotations() if is_kernel else ())]
        own = {each.name for each in getattr(self.tree, "type_params", [])}
        self.defaults = list(pair_defaults(self.tree, function))
        evaluated = {part for node, _ in self.defaults for part in ast.walk(node)}
        self.references = [
            each for each in list_references(self.tree, own, is_kernel) if each.chain[0] not in evaluated
        ]
        self.values = {each.name: self.look_up(each.name, scope) for each in self.references}
        # A class's variables hide the module's from the signature, but not from the body.
        self.body = {part for statement in self.tree.body for part in ast.walk(statement)}
        self.hidden = {name: self.look_up(name, {}) for name in self.values.keys() & scope.keys()}
        functions = [each for each in ast.walk(self.tree) if isinstance(each, (ast.FunctionDef, ast.Lambda))]
        self.local_names = {name for each in functions for name in list_bound_names(each)}
        annotated = [each.annotation for each in self.tree.args.args + self.tree.args.kwonlyargs if each.annotation]
        named = {each.id for tree in annotated for each in ast.walk(tree) if isinstance(each, ast.Name)}
        self.implied = named if is_kernel else set()

    def parse(self) -> ast.FunctionDef:
        """The tree's line 2 is the function's first."""
        with suppress(SyntaxError):
            header = "if True:" if self.indent else ""
            tree = ast.parse("\n".join([header, *self.lines])).body[0]
            tree = tree.body[0] if isinstance(tree, ast.If) else tree
            if isinstance(tree, ast.FunctionDef) and tree.name == self.function.__code__.co_name:
                return tree
        raise CompileError(
            f"{self.file}:{self.first_line}: error: '{self.function.__name__}' must be a plain 'def', in a file that "
            "has not changed since Python read it"
        )

    def drop_stars(self) -> Iterator[Edit]:
        """The language lets any parameter go by name, and has no mark for those that must."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.arguments) and node.kwonlyargs and not node.vararg:
                first = node.kwonlyargs[0]
                for line in range(first.lineno - 2, -1, -1):
                    before = self.lines[line].encode()[: first.col_offset if line == first.lineno - 2 else None]
                    if star := re.search(rb"\*\s*,(?=\s*(#.*)?$)", before):
                        yield Edit(line, star.start(), line, star.end(), "")
                        break

    def unquote_annotations(self) -> Iterator[Edit]:
        for parameter in self.tree.args.args + self.tree.args.kwonlyargs:
            quoted = parameter.annotation
            if isinstance(quoted, ast.Constant) and isinstance(quoted.value, str):
                line, start, stop = quoted.lineno - 2, quoted.col_offset, quoted.end_col_offset or 0
                with suppress(SyntaxError):
                    source = "\n" * (line + 1) + "(" + " " * start + quoted.value + ")"
                    if stop - start == len(quoted.value.encode()) + 2:
                        parameter.annotation = ast.parse(source, mode="eval").body
                        yield from (Edit(line, column, line, column + 1, " ") for column in (start, stop - 1))

    def look_up(self, name: str, scope: dict[str, Any]) -> Any:
        cells = dict(zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True))
        if name in cells:
            with suppress(ValueError):
                return cells[name].cell_contents
            return MISSING
        return scope.get(name, self.function.__globals__.get(name, MISSING))

    def find_missing(self) -> bool:
        """Looks again for the names that had no value, and says whether all now have one."""
        own = BUILT_IN | self.implied
        missing = [name for name, value in self.values.items() if value is MISSING and name not in own]
        self.values |= {name: self.look_up(name, {}) for name in missing}
        return all(self.values[name] is not MISSING for name in missing)

    def resolve(self, reference: Reference) -> tuple[ast.Name | ast.Attribute, Any]:
        """Follows attributes as far as they are Python's, and not the language's."""
        node, value = reference.chain[0], self.values[reference.name]
        if node in self.body and (outer := self.hidden.get(reference.name, MISSING)) is not MISSING:
            value = outer
        for link in reference.chain[1:]:
            assert isinstance(link, ast.Attribute)
            if isinstance(value, (Name, LibraryName, ElementType, Kernel)) or type(value) in (
                bool,
                int,
                float,
                str,
                tuple,
            ):
                break
            if isinstance(value, ModuleType) and value.__name__ == "tilec" and link.attr in BUILT_IN:
                value = Name(link.attr)
            elif value is not MISSING and hasattr(value, link.attr):
                value = getattr(value, link.attr)
            else:
                break
            node = link
        return node, value
