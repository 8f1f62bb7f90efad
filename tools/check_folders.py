#!/usr/bin/env python3
"""Holds a checkout's includes to the table in docs/folders.md, and finds circles in that and in Python's imports."""

import argparse
import ast
import os
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

TABLE = "docs/folders.md"
PUBLIC = "include/tilec"
SOURCE_TREES = ("compiler", "dialects", "include", "python", "runtime", "simulator", "tools")
SUFFIXES = (".c", ".cpp", ".h", ".in", ".td")
INCLUDE = re.compile(r'\s*#?\s*include\s*["<]([^">]+)')

Graph = dict[str, set[str]]


def read_table(root: Path) -> Graph:
    rows = re.findall(r"^\| `([^`]+)` \|.*\|(.*)\|$", (root / TABLE).read_text(), re.MULTILINE)
    return {folder: set(re.findall(r"`([^`]+)`", used)) for folder, used in rows}


def find_circle(graph: Graph) -> str | None:
    try:
        TopologicalSorter({node: sorted(graph[node]) for node in sorted(graph)}).prepare()
    except CycleError as error:
        return " -> ".join(reversed(error.args[1]))
    return None


def check_table(root: Path, table: Graph) -> Iterator[str]:
    for folder, used in table.items():
        if not (root / folder).is_dir():
            yield f"{TABLE}: there is no folder {folder}"
        for other in sorted(used - table.keys()):
            yield f"{TABLE}: {folder} uses {other}, which has no row"
    if circle := find_circle(table):
        yield f"{TABLE}: folders use each other in a circle: {circle}"


def list_usable(table: Graph, folder: str) -> set[str]:
    usable, pending = {PUBLIC}, {folder}
    while pending:
        usable |= pending
        pending = {other for each in pending for other in table.get(each, ())} - usable
    return usable


def find_row(table: Graph, path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in table), None)


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `source` means by `name`. One that TableGen makes counts as in its folder."""
    for start in (source.parent, Path(), Path("include")):
        path = Path(os.path.normpath(start / name))
        if (root / path).is_file() or (start == Path() and path.suffix == ".inc" and (root / path.parent).is_dir()):
            return path
    return None


def check_includes(root: Path, table: Graph) -> Iterator[str]:
    files = (path.relative_to(root) for tree in SOURCE_TREES for path in (root / tree).rglob("*"))
    for source in sorted(path for path in files if path.suffix in SUFFIXES):
        if (folder := find_row(table, source)) is None:
            yield f"{source}: its folder has no row in {TABLE}"
            continue
        usable = list_usable(table, folder)
        for number, line in enumerate((root / source).read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (path := resolve(root, source, match[1])) and find_row(table, path) not in usable:
                yield f"{source}:{number}: {folder} may not use {path}"


def list_imports(node: ast.AST, package: list[str]) -> Iterator[tuple[str, ...]]:
    """For each import that runs, in functions too, the modules that it may mean, the likeliest first."""
    match node:
        case ast.Import(names):
            yield from ((each.name,) for each in names)
        case ast.ImportFrom(module, names, level):
            parts = package[: len(package) + 1 - level] if level else []
            base = ".".join([*parts, *filter(None, [module])])
            yield from ((f"{base}.{each.name}", base) for each in names)
        case ast.If(ast.Name("TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from list_imports(child, package)


def check_imports(root: Path) -> Iterator[str]:
    top = root / "python"
    modules = {
        ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__"): path
        for path in top.glob("tilec/**/*.py*")
        if path.suffix in (".py", ".pyi")
    }
    graph: Graph = {}
    for module, path in modules.items():
        imports = list_imports(ast.parse(path.read_text()), list(path.relative_to(top).parent.parts))
        graph[module] = {next((name for name in names if name in modules), "") for names in imports}
    if circle := find_circle(graph):
        yield f"python: modules import each other in a circle: {circle}"


def check_vendor_names(root: Path) -> Iterator[str]:
    exempt = re.compile(r"/(amd|hip)/|/(Targets|Platforms)\.cpp$")
    names = re.compile(r"\b(AMD|amd|HIP|hip)(\b|[A-Z])|gfx9|ROC[Mm]|MFMA")
    for folder in ("compiler", "dialects", "include", "python", "runtime", "simulator", "stdlib", "tools/tilec"):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".c", ".cpp", ".h", ".in", ".py", ".td", ".tile"):
                name = path.relative_to(root).as_posix()
                if not exempt.search(name) and (found := names.search(path.read_text())):
                    yield f"{name}: names '{found[0]}' outside that vendor's folders and the lists of targets"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parent.parent)
    root = parser.parse_args().root
    table = read_table(root)
    faults = [*check_table(root, table), *check_includes(root, table), *check_imports(root), *check_vendor_names(root)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
