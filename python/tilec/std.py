"""The standard library, for kernels in Python files to call, as in `std.activations.relu(x)`."""

from tilec._names import LibraryName as _LibraryName


class _Module:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, name: str) -> _LibraryName:
        if name.startswith("_"):
            raise AttributeError(name)
        return _LibraryName(self.__name, name)


def __getattr__(name: str) -> _Module:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Module(name)
