"""Kernels, and the programs that hold them."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from importlib import import_module

from tilec import _native
from tilec._described import described
from tilec._errors import CompileError, PerformanceWarning, make_error
from tilec._types import as_constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from typing_extensions import Unpack

    from tilec._inspection import Explanation, Timing
    from tilec._records import Options, Parameter

OPTIONS = ("target", "schedule", "include", "tune", "debug", "verbose", "simulate")


class Origin:
    """What any process needs to read a program's kernels again."""

    def __init__(self, name: str, text: bytes, options: Options) -> None:
        self.name, self.text, self.options = name, text, options
        if not stands_alone(text):  # That process may work in another folder.
            self.name = os.path.abspath(name)
            self.options = {**options, "include": [os.path.abspath(each) for each in list_folders(options)]}

    def open_program(self) -> Program:
        return Program(self.name, self.text, self.options)

    def open_kernel(self, name: str) -> Kernel:
        for each in self.open_program():
            if each.__name__ == name:
                return each
        original, _, how = name.rpartition(".")
        return self.open_kernel(original)._derive(how)


call_natively = _native.Callable.__call__
# The threads whose calls only start to compile.
rehearsers: set[int] = set()


class Kernel(_native.Callable):
    """A kernel, to call with arrays, scalars and constants. It returns the outputs that the call leaves out."""

    __module__ = "tilec"

    def __init__(self, name: str, open_handle: Callable[[], _native.Handle], origin: Origin) -> None:
        super().__init__()
        self.__name__ = name
        self._open_handle = open_handle
        self._origin = origin
        self._tune = bool(origin.options.get("tune"))
        self._derived: dict[str, Kernel] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # torch.compile reads this function, and knows the answer.
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            from tilec._torch.dynamo import call_compiled

            return call_compiled(self, args, kwargs)
        if rehearsers and get_ident() in rehearsers:
            return _native.rehearse(self, args, kwargs)
        return call_natively(self, *args, **kwargs)

    @property
    def vjp(self) -> Kernel:
        """The gradient: from the inputs and `dy` for an output `y`, it writes `dx` for an input `x`."""
        return self._derive("vjp")

    @property
    def jvp(self) -> Kernel:
        """The tangent: from the inputs and `dx` for an input `x`, it writes `dy` for an output `y`."""
        return self._derive("jvp")

    @property
    def vmap(self) -> Kernel:
        """The same kernel for a batch, which is the first dimension of each tensor."""
        return self._derive("vmap")

    def _derive(self, how: str) -> Kernel:
        if how not in self._derived:
            status, handle = self._open().derive(how)
            if status:
                raise self._make_error(status, handle)
            derived = Kernel(handle.name, constantly(handle), self._get_origin())
            vars(derived)["_relocate"] = self._relocate
            self._derived.setdefault(how, derived)
        return self._derived[how]

    @cached_property
    def _by_name(self) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters}

    def _describe(self) -> str:
        """A text from which `find_described` gets this kernel, in any process."""
        import json

        origin = self._get_origin()
        text = json.dumps([origin.name, origin.text.decode("latin-1"), origin.options, self._open().name], default=str)
        while described.setdefault(text, self) is not self and not stands_alone(origin.text):
            text += " "  # The files that the two import may differ.
        return text

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that are written, then the types and extents that only annotations name."""
        from tilec._records import KINDS, Parameter

        return tuple(Parameter(each[0], KINDS[each[1]], *each[2:]) for each in self._open().list_parameters())

    def count_variants(self) -> int:
        """How many variants calls have compiled, or read from the cache."""
        return self._open().count_variants()

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """A call's roofline, its schedule and the fast paths that it misses. It runs nothing, and needs no GPU.

        It takes the call's arguments, but types and extents may stand for tensors, as in `T=tilec.bf16, M=4096`.
        `gpu="h200"` names the GPU to model, in place of the one that has the tensors, or else the H100.
        """
        from tilec._inspection import EXPLANATION, Explanation

        text, page = self._inspect(EXPLANATION, args, kwargs)
        explanation = Explanation(self._relocate(text))
        explanation.html = page
        return explanation

    def ptx(self, /, *args: Any, **kwargs: Any) -> str:
        """The PTX that a call would run. It takes what `explain` does."""
        from tilec._inspection import PTX

        return str(*self._inspect(PTX, args, kwargs))

    def sass(self, /, *args: Any, **kwargs: Any) -> str:
        """The machine code that a call would run, disassembled. It takes what `explain` does."""
        from tilec._inspection import SASS

        return str(*self._inspect(SASS, args, kwargs))

    def tilebin(self, /, *args: Any, **kwargs: Any) -> bytes:
        """A `.tilebin` with the one variant that a call would run. It takes what `explain` does."""
        from tilec._inspection import TILEBIN

        return bytes(*self._inspect(TILEBIN, args, kwargs))

    def bench(self, /, *args: Any, **kwargs: Any) -> Timing:
        """Times a call on the GPU that has its arrays. It works on copies, so they stay as they are."""
        from tilec._inspection import Timing

        return Timing(*_native.time(self, args, kwargs))

    def _inspect(self, what: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        gpu = "" if any(each.name == "gpu" for each in self.parameters) else kwargs.pop("gpu", "")
        if not isinstance(gpu, str):
            raise TypeError(f"error: 'gpu' must name a model, such as 'h200', but is {gpu!r}")
        return _native.inspect(self, what, gpu, args, kwargs)

    def __getitem__(self, grid: object) -> NoReturn:
        raise TypeError(f"a kernel's 'grid' loops launch it, so write {self.__name__}(...) with no [grid]")

    __iter__ = None  # Else `__getitem__` would make it a sequence.

    def __repr__(self) -> str:
        return f"<tilec.Kernel {self.__name__}>"

    def __deepcopy__(self, memo: object) -> Kernel:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self._get_origin().open_kernel, (self._open().name,)

    def _get_origin(self) -> Origin:
        return self._origin

    # The extension calls the methods below.

    def _open(self) -> _native.Handle:
        if self._handle is None:
            handle = self._open_handle()
            self._handle = self._handle or handle  # Another thread may have been faster.
        return self._handle

    def _convert(self, name: str, value: object) -> object:
        if (constant := as_constant(value)) is None:
            kind = next(parameter.kind for parameter in self.parameters if parameter.name == name)
            wanted = {"scalar": "a number", "const": "a constant", "type": "an element type", "extent": "an int"}
            found = repr(value) if isinstance(value, type) else f"of type {type(value).__name__}"
            raise TypeError(f"error: '{name}' must be {wanted.get(kind, 'an array')}, but is {found}")
        return constant

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        jax = sys.modules.get("jax")
        if jax and any(isinstance(each, jax.core.Tracer) for each in (*args, *kwargs.values())):
            return import_module("tilec._jax").trace_call(self, args, kwargs)
        return import_module("tilec._tracing").trace_call(self, args, kwargs)

    def _call_watched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return import_module("tilec._torch.calls").call_watched(self, args, kwargs)

    def _may_stand_in(self) -> bool:
        return False

    def _warn(self, message: str) -> None:
        import warnings

        warnings.warn(self._relocate(message).rstrip(), PerformanceWarning, stacklevel=3)

    def _relocate(self, message: str) -> str:
        return message

    def _make_error(self, status: int, message: str) -> Exception:
        if "has no parameter 'num_warps'" in message or "has no parameter 'num_stages'" in message:
            message += "\nnote: the compiler picks the schedule; to override it, write 'grid(..., warps=8, stages=3)'"
        return make_error(status, self._relocate(message))


class Program:
    """The kernels of one source or `.tilebin`, as attributes. One with a single kernel may be called itself."""

    __module__ = "tilec"

    def __init__(self, name: str, text: bytes, options: Options) -> None:
        handles = create_handles(name, text, options)
        self.__name, self.__origin = name, Origin(name, text, options)
        self.__kernels = {handle.name: Kernel(handle.name, constantly(handle), self.__origin) for handle in handles}
        vars(self).update(self.__kernels)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_Program__"):
            raise AttributeError(name)
        raise AttributeError(f"{self.__name} has no kernel '{name}'; it has {', '.join(self.__kernels)}")

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self.__kernels.values())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(self.__kernels) != 1:
            raise TypeError(f"{self.__name} has several kernels; call one of {', '.join(self.__kernels)}")
        return next(iter(self))(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<tilec.Program {self.__name}: {', '.join(self.__kernels)}>"

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__origin.open_program, ()


def constantly(handle: _native.Handle) -> Callable[[], _native.Handle]:
    return lambda: handle


def check_options(options: Options) -> None:
    for name in options.keys() - OPTIONS:
        raise TypeError(f"there is no option '{name}'; there are {', '.join(OPTIONS)}. Constants go in the call")
    for name in ("target", "schedule"):
        if not isinstance(options.get(name, ""), str):
            raise TypeError(f"the option '{name}' must be a string")


def parse(name: str, text: bytes, *settings: Any) -> list[_native.Handle]:
    status, message, handles = _native.create_kernels(os.fsencode(name), text, *settings)
    if status:
        raise make_error(status, message)
    if not handles:
        raise CompileError(f"{name}: error: there is no kernel here; put '@kernel' on the line before a 'def'")
    return handles


# A program that is loaded again and again then keeps its variants, and loads its code into a GPU once.
parse_once = lru_cache(maxsize=256)(parse)


def stands_alone(text: bytes) -> bool:
    """Whether it imports no file of the user's. UTF-16 and UTF-32 pad letters with nulls."""
    return text.replace(b"\0", b"").count(b"import") == text.count(b"from std.")


def list_folders(options: Options) -> Sequence[str | os.PathLike[str]]:
    include = options.get("include", ())
    return [include] if isinstance(include, (str, os.PathLike)) else include


def create_handles(name: str, text: bytes, options: Options) -> list[_native.Handle]:
    check_options(options)
    # Files that it imports may have changed since the last time.
    return (parse_once if stands_alone(text) else parse)(
        name,
        text,
        options.get("target", ""),
        options.get("schedule", ""),
        b":".join(map(os.fsencode, list_folders(options))),
        *(bool(options.get(flag)) for flag in ("debug", "verbose", "simulate")),
    )


def load(path: str | os.PathLike[str], /, **options: Unpack[Options]) -> Program:
    """Reads a `.tile` or `.tilebin` file. Each variant of a kernel is compiled when a call first needs it."""
    name = os.fsdecode(path)
    if "@kernel" in name and "\n" in name:
        raise TypeError("tilec.load takes a path; tilec.compile takes source text")
    with open(name, "rb") as file:
        return Program(name, file.read(), options)


def compile(source: str, /, *, name: str = "<source>", **options: Unpack[Options]) -> Program:
    """As `load`, for source text. Messages call it `name`, and its imports are sought beside that."""
    if not isinstance(source, str):
        raise TypeError(f"the source must be a string, but is of type {type(source).__name__}; tilec.load reads a file")
    if "\n" not in source and source.endswith((".tile", ".tilebin")):
        raise TypeError(f"'{source}' is a path, not source text; tilec.load reads a file")
    return Program(name, source.encode(), options)
