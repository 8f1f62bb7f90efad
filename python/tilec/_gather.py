"""Gathers a Python function, and all that it names, into one text in the tile language.

Nothing is translated. The text is the functions' own lines, after one line of constants and imports. It differs from
them only where Python's spelling is not the language's, and there it keeps the columns:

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
from tilec._kernel import Kernel
from tilec._names import BUILT_IN, FOREIGN_LIBRARIES, Name
from tilec._types import as_constant

ADVICE = (
    "a kernel takes from Python only constants, plain 'def's and other '@tilec.kernel's. Pass an array as an argument, "
    "and import from a .tile file inside the function"
)

Use = tuple[Definition, ast.expr]


class Origin(NamedTuple):
    """Where a line of the text is from."""

    file: str
    line: int
    margin: int  # the columns that were cut off
    text: str
    shown: str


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


class Listing:
    """The text for one kernel, and the way from its lines back to Python's."""

    def __init__(self, kernel: Definition, earlier: Listing | None = None) -> None:
        """The helpers that an `earlier` listing has read keep the values that their constants had then."""
        self.file = kernel.file
        self.known = earlier.definitions if earlier else {}
        self.is_complete = True
        self.definitions: dict[FunctionType, Definition] = {}
        self.edits: dict[Definition, list[Edit]] = {}  # with helpers before their users
        # What the top level must define, which is a function or a constant's name and text, and where it is used.
        self.uses: dict[Definition | tuple[str, str], list[Use]] = {kernel: []}
        self.left_to_language: set[str] = set()
        self.refused: dict[str, object] = {}
        self.lines: list[str] = []
        self.origins: dict[int, Origin] = {}

        self.gather(kernel)
        names = self.choose_names()
        self.kernel_name = names[kernel]
        self.add_imports()
        self.lines.append("; ".join(f"{name} = {key[1]}" for key, name in names.items() if isinstance(key, tuple)))
        for key, uses in self.uses.items():
            for user, node in uses:
                self.edits[user].append(replace(node, names[key]))
        for definition in self.edits:
            self.add_function(definition, names[definition])
        self.text = "\n".join(self.lines) + "\n"

    def gather(self, definition: Definition) -> None:
        self.definitions[definition.function] = definition
        self.is_complete &= definition.find_missing()
        edits = []
        for node, value in definition.defaults:
            if (constant := write_constant(value)) is not None:
                edits.append(replace(node, constant))
            else:
                edits += self.use(definition, node, value)
        for reference in definition.references:
            edits += self.use(definition, *definition.resolve(reference))
        self.edits[definition] = edits

    def use(self, definition: Definition, node: ast.expr, value: object) -> list[Edit]:
        """Has the top level define what `node` stands for, or returns what to write in its place."""
        written, constant = ast.unparse(node), write_constant(value)
        spelling, first = written.replace(".", "_"), written.partition(".")[0]
        if isinstance(value, Name) and value.text:
            self.left_to_language.add(value.text)
            return [replace(node, value.text)]
        if constant is not None and constant != spelling:
            self.uses.setdefault((spelling, constant), []).append((definition, node))
        elif helper := self.find_helper(value):
            self.uses.setdefault(helper, []).append((definition, node))
        else:
            self.left_to_language.add(first)
            if value is not MISSING and first not in BUILT_IN | definition.implied:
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

    def choose_names(self) -> dict[Definition | tuple[str, str], str]:
        """Each module has had names of its own, and now they share one space."""
        nodes = [node for definition in self.edits for node in ast.walk(definition.tree)]
        identifiers = {getattr(node, field, None) for node in nodes for field in ("id", "arg", "name", "asname")}
        taken = self.left_to_language | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        names = {}
        for key, uses in self.uses.items():
            name = stem = key[0] if isinstance(key, tuple) else key.tree.name
            # Where it was written in another way, the name might be a local one.
            is_free = all(
                ast.unparse(node) == stem or stem not in user.local_names | user.implied for user, node in uses
            )
            if name in taken or not is_free:
                name = next(new for n in itertools.count(2) if (new := f"{stem}_{n}") not in taken | identifiers)
            taken.add(name)
            names[key] = name
        return names

    def add_imports(self) -> None:
        """An import in a body, which Python never runs, is one of the language's."""
        for definition, edits in self.edits.items():
            for node in ast.walk(definition.tree):
                if isinstance(node, ast.ImportFrom):
                    self.add_line(ast.unparse(node), definition, node.lineno - 2, node.col_offset)
                    edits.append(replace(node, "pass"))

    def add_function(self, definition: Definition, name: str) -> None:
        tree = definition.tree
        start = tree.lineno - 2
        lines = apply_edits(definition.lines, self.edits[definition] + definition.respelled)
        header = re.compile(r"def\s+\w+(\s*\[[^]]*\])?")  # Python 3.12 may list the implied names after it.
        lines[start] = header.sub(lambda match: f"def {name}".ljust(len(match[0])), lines[start], 1)
        # Where it can, a function keeps its line numbers, since remarks and device asserts print them.
        if definition.file == self.file:
            self.lines += [""] * (definition.first_line + start - definition.is_kernel - 1 - len(self.lines))
        if definition.is_kernel:
            self.add_line("@kernel", definition, max(start - 1, 0), len(definition.indent))
        for index in range(start, len(lines)):
            line = lines[index].removeprefix(definition.indent)
            self.add_line(line, definition, index, len(lines[index]) - len(line))

    def add_line(self, line: str, definition: Definition, index: int, margin: int) -> None:
        self.lines.append(line)
        original = definition.lines[index][margin:]
        shown = original if len(original) == len(line) else line
        self.origins[len(self.lines)] = Origin(definition.file, definition.first_line + index, margin, line, shown)

    def relocate(self, message: str) -> str:
        """Points the compiler's message into the Python files."""

        def move(match: re.Match[str]) -> str:
            if not (origin := self.origins.get(int(match["line"]))):
                return match[0]
            column = f":{int(match['column']) + origin.margin}" if match["column"] else ""
            rest = match["rest"].replace(f"\n{origin.text}", f"\n{origin.shown}")
            return f"{origin.file}:{origin.line}{column}{rest}"

        place = (
            rf"^{re.escape(self.file)}:(?P<line>\d+)(:(?P<column>\d+))?(?P<rest>.*(\n(?!{re.escape(self.file)}).*)?)"
        )
        message = re.sub(place, move, message, flags=re.MULTILINE)
        for name, value in self.refused.items():
            if f"'{name.partition('.')[0]}'" in message:
                message += f"\nnote: in Python '{name}' is of type {type(value).__name__}; {ADVICE}"
        return message
