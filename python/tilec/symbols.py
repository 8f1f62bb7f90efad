"""Names for a kernel's extents and element types. Any name can be imported from here:

    from tilec.symbols import T, columns, rows

Python and type checkers then know it, and in a kernel it means just what it would in a `.tile` file.
"""

import typing as _typing

from tilec._names import Name as _Name


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Name(name)
