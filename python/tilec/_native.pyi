from typing import Any

version: str

class Handle:
    @property
    def name(self) -> str: ...
    def list_parameters(self) -> list[tuple[str, int, bool, str, tuple[str, ...], tuple[Any, ...]]]: ...
    def count_variants(self) -> int: ...

class Callable:
    _handle: Handle | None
    _tune: bool
    def __init__(self) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

def create_kernels(
    name: bytes,
    text: bytes,
    target: str,
    schedule: str,
    include_path: bytes,
    debug: bool,
    verbose: bool,
    simulate: bool,
) -> tuple[int, str, list[Handle]]: ...
