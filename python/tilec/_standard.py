"""The kernels of the standard library, which is built into the compiler."""

from tilec._kernel import Kernel, Origin, create_handles
from tilec._records import Options
from tilec._stand_ins import may_stand_in


class StandardKernel(Kernel):
    def _may_stand_in(self) -> bool:
        return may_stand_in()


def standard(module: str, name: str, options: Options | None = None) -> Kernel:
    """The kernel `name` of stdlib/`module`.tile. Nothing is parsed until it is first used."""
    text = f"from std.{module} import {name}\n".encode()
    origin = Origin(f"<std.{module}>", text, options or {})
    return StandardKernel(name, lambda: create_handles(origin.name, text, origin.options)[0], origin)
