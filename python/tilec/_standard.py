"""The kernels of the standard library, which is built into the compiler."""

from tilec._kernel import Kernel, create_handles
from tilec._records import Options


def standard(module: str, name: str, options: Options | None = None) -> Kernel:
    """The kernel `name` of stdlib/`module`.tile. Nothing is parsed until it is first used."""
    text = f"from std.{module} import {name}\n".encode()
    settings = options or {}
    return Kernel(name, lambda: create_handles(f"<std.{module}>", text, settings)[0], bool(settings.get("tune")))
