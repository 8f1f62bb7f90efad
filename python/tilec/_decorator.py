"""`@tilec.kernel` and `@tilec.gradient`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from tilec import _native
from tilec._definition import Definition
from tilec._errors import VALUE_ERROR
from tilec._gather import Listing, Root
from tilec._kernel import Kernel, Origin, check_options, create_handles
from tilec._records import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])

FIXED_EXTENT = (
    "\nnote: '{name}' is a Python variable, which was {value} when the kernel was defined; for an extent that follows "
    "the arguments, rename one of the two"
)


class PythonKernel(Kernel):
    """A kernel whose source is a Python function's."""

    def __init__(self, function: FunctionType, scope: dict[str, Any], options: Options) -> None:
        super().__init__(function.__name__, self._read, Origin(function.__code__.co_filename, b"", options))
        self.__doc__, self.__module__, self.__qualname__ = function.__doc__, function.__module__, function.__qualname__
        self._definition = Definition(function, scope, is_kernel=True)
        self._options = options
        self._listing = Listing(Root(self._definition, self._definition.tree.name))
        # A function that is defined further down can only be found by the first call.
        if self._listing.is_complete:
            self._open()

    @property
    def source(self) -> str:
        """The kernel with its helpers and constants, as a `.tile` file for the command line."""
        self._open()
        return self._listing.text

    def __reduce__(self) -> tuple[Any, ...]:
        return find_kernel, (self.__module__, self.__qualname__, self._get_origin(), self._open().name)

    def _get_origin(self) -> Origin:
        return Origin(self._listing.file, self.source.encode(), self._options)

    def _read(self) -> _native.Handle:
        if not self._listing.is_complete:
            self._listing = Listing(Root(self._definition, self._definition.tree.name, self._listing))
        listing = self._listing
        try:
            handles = create_handles(listing.file, listing.text.encode(), self._options)
        except RuntimeError as error:
            raise type(error)(listing.relocate(str(error))) from None
        return next(handle for handle in handles if handle.name == listing.kernel_name)

    def _relocate(self, message: str) -> str:
        return self._listing.relocate(message)

    def _make_error(self, status: int, message: str) -> Exception:
        if status == VALUE_ERROR and "but must have" in message:
            for name in sorted(self._definition.implied):
                if type(value := self._definition.values.get(name)) is int:
                    message += FIXED_EXTENT.format(name=name, value=value)
        return super()._make_error(status, message)


def gradient(declared: Callable[..., Any], /) -> Callable[[F], F]:
    """Declares the gradient of a helper, or below `@tilec.kernel` that of a kernel."""

    def declare(function: F) -> F:
        if not isinstance(function, FunctionType):
            raise TypeError("'@tilec.gradient' must stand straight before the 'def', below any '@tilec.kernel'")
        if not isinstance(declared, (FunctionType, PythonKernel)) or declared.__name__ == "<lambda>":
            raise TypeError(f"a gradient is a 'def' or a '@tilec.kernel', not {declared!r}")
        vars(function)["_tilec_gradient"] = declared
        return function

    return declare


def find_kernel(module: str, qualified_name: str, origin: Origin, name: str) -> Kernel:
    """For pickle: the very kernel if this process has it, and else one that is made of its text."""
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    is_same = isinstance(found, PythonKernel) and vars(found._get_origin()) == vars(origin)
    return found if is_same else origin.open_kernel(name)


@overload
def kernel(function: Callable[..., Any], /, **options: Unpack[Options]) -> PythonKernel: ...
@overload
def kernel(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], PythonKernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Compiles a function's source as the tile language, with the helpers and constants that it names.

    The options are those of `load`.
    """
    check_options(options)
    if function is None:
        return functools.partial(kernel, **options)
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise TypeError(f"a kernel is made of a 'def', not of {function!r}")
    # Defaults and annotations may use the enclosing function's variables, which no closure then holds.
    caller = sys._getframe(1)
    is_enclosing = any(each is function.__code__ for each in caller.f_code.co_consts)
    return PythonKernel(function, dict(caller.f_locals) if is_enclosing else {}, options)
