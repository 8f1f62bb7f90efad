"""Gives the command line the kernels of a Python file: `python -m tilec._export FILE KERNELS OUTPUT`."""

import json
import os
import runpy
import sys
from pathlib import Path

from tilec._decorator import PythonKernel
from tilec._errors import Error
from tilec._gather import Listing, Root
from tilec._kernel import list_folders


def find_kernels(path: str) -> dict[str, PythonKernel]:
    """Those that the file makes, or if there are none those that it imports."""
    sys.argv, sys.path[0] = [path], os.path.dirname(os.path.abspath(path))
    name = "<tilec>"
    found = {key: each for key, each in runpy.run_path(path, run_name=name).items() if isinstance(each, PythonKernel)}
    own = {key: each for key, each in found.items() if getattr(sys.modules.get(each.__module__), key, None) is not each}
    return own or found


def export(path: str, wanted: list[str]) -> dict[str, object]:
    kernels = find_kernels(path)
    if not kernels:
        raise Error(f"{path}: error: there is no kernel at the top level; put '@tilec.kernel' before a 'def'")
    # If a name is wrong, the command line lists the right ones.
    if wanted and kernels.keys() >= set(wanted):
        kernels = {name: kernels[name] for name in wanted}
    names = {kernel: name for name, kernel in reversed(kernels.items())}
    listing = Listing(*(Root(each._definition, name, each._listing) for each, name in reversed(names.items())))
    options = [kernel._options for kernel in names]
    agreed = {key: options[0].get(key) for key in ("target", "schedule")}
    return {
        "text": listing.text,
        "respelled": listing.respelled,
        "include": [os.fspath(folder) for each in options for folder in list_folders(each)],
        **{key: value for key, value in agreed.items() if all(each.get(key) == value for each in options)},
    }


def main() -> None:
    path, wanted, output = sys.argv[1:]
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What the file prints is no part of the command's output.
    try:
        exported = export(path, wanted.split(",") if wanted else [])
    except Error as error:
        exported = {"error": str(error)}
    Path(output).write_text(json.dumps(exported))


if __name__ == "__main__":
    main()
