"""Gathers a Python function, and all that it names, into one text in the tile language.

Nothing is translated. The text is the functions' own lines, after one line of constants and imports. It differs from
them only where Python's spelling is not the language's, and there it keeps the columns. A `#line` before each
function ties it to its file:

    @tilec.kernel                               @kernel
    def f(x: tl.Tensor[T, N], ...):      ->     def f(x: Tensor   [T, N], ...):
        ... helpers.gelu(x[n]) * math.pi            ... gelu        (x[n]) * math_pi
"""

from __future__ import annotations

import ast
import itertools
import math
import re
from types import FunctionType
from typing import NamedTuple

from tilec._definition import MISSING, Definition, Edit
from tilec._errors import CompileError
from tilec._kernel import Kernel
from tilec._names import BUILT_IN, FOREIGN_LIBRARIES, LibraryName, Name
from tilec._types import as_constant

ADVICE = (
    "a kernel takes from Python only constants, plain 'def's and other '@tilec.kernel's. Pass an array as an argument, "
    "and import from a .tile file inside the function"
)

NO_VALUES = {"Tensor", "Out", "InOut", "Peers", "list", "const", "tune", "grid"}

Use = tuple[Definition, ast.expr]
# What the top level must define: a function, an import, or a constant's name and text.
Global = Definition | LibraryName | tuple[str, str]


def describe_refusal(name: str, value: object) -> str:
    return f"in Python '{name}' is of type {type(value).__name__}; {ADVICE}"


def write_constant(value: object) -> str | None:
    """Nothing if the language has no such constant."""
    if isinstance(value, (tuple, list)):
        members = list(map(write_constant, value))
        return None if None in members else f"({''.join(f'{member}, ' for member in members)})"
    if isinstance(value, Name) and value.candidates:
        return (candidates := write_constant(value.candidates)) and f"tune{candidates}"
    constant = as_constant(value)
    if isinstance(constant, str):
        return '"' + re.sub(r'["\\]', r"\\\g<0>", constant).replace("\n", "\\n") + '"'
    if isinstance(constant, float) and math.isnan(constant):
        return "nan"
    return repr(constant) if constant is not None or value is None else None


def replace(node: ast.expr | ast.stmt, text: str) -> Edit:
    return Edit(node.lineno - 2, node.col_offset, (node.end_lineno or 0) - 2, node.end_col_offset or 0, text)


def get_own_name(key: Global) -> str:
    if isinstance(key, Definition):
        return key.tree.name
    return key.name if isinstance(key, LibraryName) else key[0]


def apply_edits(lines: list[str], edits: list[Edit]) -> list[str]:
    result = [line.encode() for line in lines]
    for line, column, end_line, end_column, text in sorted(edits, reverse=True):
        if end_line > line:  # Only within brackets, or for a whole statement, so the lines between may be blank.
            result[end_line] = b" " * end_column + result[end_line][end_column:]
            result[line + 1 : end_line] = [b""] * (end_line - line - 1)
            end_column = len(result[line])
        width = len(result[line][column:end_column].decode())
        result[line] = result[line][:column] + text.ljust(width).encode() + result[line][end_column:]
    return [line.decode() for line in result]


class Root(NamedTuple):
    kernel: Definition
    name: str
    # The helpers that it has read keep the values that their constants had then.
    earlier: Listing | None = None


class Listing:
    """The text for some kernels."""

    def __init__(self, *roots: Root) -> None:
        self.file = roots[0].kernel.file
        self.is_complete = True
        self.definitions: dict[FunctionType, Definition] = {}
        self.edits: dict[Definition, list[Edit]] = {}  # with helpers before their users
        self.uses: dict[Global, list[Use]] = {root.kernel: [] for root in roots}
        self.gradients: dict[Definition, Definition] = {}
        self.left_to_language: set[str] = set()
        self.refused: dict[str, object] = {}
        self.lines: list[str] = []
        self.respelled: dict[str, str] = {}  # lines of the text, each with Python's own

        for root in roots:
            # Each kernel has its own copy of a helper, whose constants may have changed in between.
            self.known = root.earlier.definitions if root.earlier else {}
            self.definitions = {key: each for key, each in self.definitions.items() if each.is_kernel}
            self.gather(root.kernel)
        names = self.choose_names({root.kernel: root.name for root in roots})
        self.kernel_name = names[roots[0].kernel]
        self.add_imports(names)
        self.lines.append("; ".join(f"{name} = {key[1]}" for key, name in names.items() if isinstance(key, tuple)))
        for key, uses in self.uses.items():
            for user, node in uses:
                self.edits[user].append(replace(node, names[key]))
        for definition in self.edits:
            if definition in self.gradients:
                self.lines.append(f"@gradient({names[self.gradients[definition]]})")
            self.add_function(definition, names[definition])
        self.text = "\n".join(self.lines) + "\n"

    def gather(self, definition: Definition) -> None:
        self.definitions[definition.function] = definition
        self.is_complete &= definition.find_missing()
        edits = []
        for node, value in definition.defaults:
            if (constant := write_constant(value)) is not None:
                edits.append(replace(node, constant))
            elif not callable(value):  # Left to the language, its name might mean a built-in.
                place = f"{definition.file}:{definition.first_line + node.lineno - 2}:{node.col_offset + 1}"
                raise CompileError(f"{place}: error: {describe_refusal(ast.unparse(node), value)}")
            else:
                edits += self.use(definition, node, value)
        for reference in definition.references:
            edits += self.use(definition, *definition.resolve(reference))
        if helper := self.find_helper(getattr(definition.function, "_tilec_gradient", None)):
            self.gradients[definition] = helper
            self.uses.setdefault(helper, [])
        self.edits[definition] = edits

    def use(self, definition: Definition, node: ast.expr, value: object) -> list[Edit]:
        """Has the top level define what `node` stands for, or returns what to write in its place."""
        written, constant = ast.unparse(node), write_constant(value)
        spelling, first = written.replace(".", "_"), written.partition(".")[0]
        if isinstance(value, Name) and value.text:
            self.left_to_language.add(value.text)
            if written == value.text or value.text not in BUILT_IN & definition.local_names - NO_VALUES:
                return [replace(node, value.text)]
            constant = value.text  # As in `max = tl.max(x)`, it needs another name.
        if isinstance(value, LibraryName):
            self.uses.setdefault(value, []).append((definition, node))
        elif constant is not None and constant != spelling:
            self.uses.setdefault((spelling, constant), []).append((definition, node))
        elif helper := self.find_helper(value):
            self.uses.setdefault(helper, []).append((definition, node))
        else:
            self.left_to_language.add(first)
            may_be_ours = first in definition.implied or (first in BUILT_IN and callable(value))
            if value is not MISSING and not may_be_ours:
                self.refused[written] = value
        return []

    def find_helper(self, value: object) -> Definition | None:
        of_kernel: Definition | None = getattr(value, "_definition", None) if isinstance(value, Kernel) else None
        function = of_kernel.function if of_kernel else value
        if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
            return None
        if not of_kernel and (function.__module__ or "").partition(".")[0] in FOREIGN_LIBRARIES:
            return None
        if function not in self.definitions:
            self.gather(of_kernel or self.known.get(function) or Definition(function, {}, is_kernel=False))
        return self.definitions[function]

    def choose_names(self, given: dict[Global, str]) -> dict[Global, str]:
        """Each module has had names of its own, and now they share one space."""
        nodes = [node for definition in self.edits for node in ast.walk(definition.tree)]
        identifiers = {getattr(node, field, None) for node in nodes for field in ("id", "arg", "name", "asname")}
        taken = self.left_to_language | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        names = {}
        for key, uses in self.uses.items():
            name = stem = given.get(key) or get_own_name(key)
            # Where it was written in another way, the name might be a local one.
            is_free = all(
                ast.unparse(node) == stem or stem not in user.local_names | user.implied for user, node in uses
            )
            if name in taken or not is_free:
                name = next(new for n in itertools.count(2) if (new := f"{stem}_{n}") not in taken | identifiers)
            taken.add(name)
            names[key] = name
        return names

    def add_imports(self, names: dict[Global, str]) -> None:
        for key, uses in self.uses.items():
            if isinstance(key, LibraryName):
                user, use = uses[0]
                # In two lines, so that an error about either name points at its use.
                column = max((use.end_col_offset or 0) - len(key.name), 0)
                self.mark(user, use.lineno - 2, max(use.col_offset - len("from "), 0))
                self.lines.append(f"from std.{key.module} import (")
                self.mark(user, use.lineno - 2, column)
                self.lines.append(f"{key.name} as {names[key]})")
                self.respelled[self.lines[-1]] = user.lines[use.lineno - 2][column:]
        # An import in a body, which Python never runs, is one of the language's.
        for definition, edits in self.edits.items():
            for node in ast.walk(definition.tree):
                if isinstance(node, ast.ImportFrom):
                    self.mark(definition, node.lineno - 2, node.col_offset)
                    self.lines.append(ast.unparse(node))
                    edits.append(replace(node, "pass"))

    def add_function(self, definition: Definition, name: str) -> None:
        tree = definition.tree
        start = tree.lineno - 2
        lines = apply_edits(definition.lines, self.edits[definition] + definition.respelled)
        header = re.compile(r"def\s+\w+(\s*\[[^]]*\])?")  # Python 3.12 may list the implied names after it.
        lines[start] = header.sub(lambda match: f"def {name}".ljust(len(match[0])), lines[start], 1)
        if definition.is_kernel:
            self.lines.append("@kernel")
        self.mark(definition, start, len(definition.indent))
        for line, original in zip(lines[start:], definition.lines[start:], strict=True):
            self.lines.append(line.removeprefix(definition.indent))
            if line != original and len(line) == len(original):
                self.respelled[self.lines[-1]] = original.removeprefix(definition.indent)

    def mark(self, definition: Definition, index: int, margin: int) -> None:
        """Says that the next lines are those of `definition` from `index` on, less a margin."""
        file = definition.file.encode(errors="replace").decode().replace("\n", " ").replace("\r", " ")
        self.lines.append(f'#line {definition.first_line + index} "{file}" {margin}')

    def relocate(self, message: str) -> str:
        """Has the compiler's message quote Python's own lines."""
        message = "\n".join(self.respelled.get(line, line) for line in message.split("\n"))
        for name, value in self.refused.items():
            if f"'{name.partition('.')[0]}'" in message:
                message += f"\nnote: {describe_refusal(name, value)}"
        return message
