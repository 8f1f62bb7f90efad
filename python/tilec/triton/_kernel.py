"""What stands for Triton's `CompiledKernel`, and decides who runs each launch."""

from __future__ import annotations

import hashlib
import operator
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

from triton import knobs
from triton.compiler import compiler
from triton.runtime import driver
from triton.runtime.errors import OutOfResources

from tilec._errors import CompileError
from tilec.triton import _host, _settings
from tilec.triton._arguments import list_arguments
from tilec.triton._program import CPU, CUDA, Program
from tilec.triton._race import find_fastest, is_capturing
from tilec.triton._settings import FallbackWarning, Settings
from tilec.triton._ttir import get_ttir

compile_with_triton = compiler.compile


def warn_of_fallback(name: str, error: CompileError) -> None:
    reason = str(error).replace("error: ", "", 1)
    warnings.warn(f"'{name}' stays with Triton: {reason}", FallbackWarning, stacklevel=1)


class Kernel:
    """Its public attributes are those that Triton and Inductor read."""

    function = module = packed_metadata = n_regs = None
    n_spills = 0

    def __init__(self, source: Any, backend: Any, options: Any, compile_original: Callable[[], Any]) -> None:
        self.src, self._compile_original = source, compile_original
        self._arguments = list_arguments(source)
        self.name, ttir = get_ttir(source, self._arguments, backend, options)
        self.asm = {"ttir": ttir}
        self.hash = hashlib.sha256(ttir.encode()).hexdigest()
        own = {"name": self.name, "hash": self.hash, "target": backend.target, "shared": 0}
        self.metadata = SimpleNamespace(**vars(options) | own)
        self._has_warned = False
        self._is_faster: dict[tuple[int, ...], bool] = {}

    @cached_property
    def _program(self) -> Program | str:
        """Or else why tilec cannot take it."""
        if self.metadata.launch_cooperative_grid and '"scf.while"' in self.asm["ttir"]:
            return f"error: tilec cannot take '{self.name}', whose programs may all have to be resident at once"
        try:
            return Program(self.name, self.asm["ttir"], self._arguments)
        except CompileError as error:
            return str(error)

    @cached_property
    def _original(self) -> Any:
        return self._compile_original()

    def _init_handles(self) -> None:
        """Nothing is compiled until a launch shows its arguments."""

    def launch_metadata(self, grid: object, stream: object, *arguments: object) -> None:
        return None

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        def launch(*given: Any, stream: int | None = None) -> None:
            if stream is None:
                stream = driver.active.get_current_stream(driver.active.get_current_device())
            self._launch((*map(operator.index, grid), 1, 1)[:3], stream, given)

        return launch

    def run(self, x: int, y: int, z: int, stream: int | None, *rest: Any) -> None:
        # Before the arguments come the function, two kinds of metadata and two hooks.
        self._launch((int(x), int(y), int(z)), stream or 0, rest[5:])

    def _launch(self, grid: tuple[int, ...], stream: int, given: Sequence[Any]) -> None:
        settings, gpu = _settings.current, None
        if settings is None:  # Inductor keeps its kernels after `disable`.
            return self._launch_original(grid, stream, given)
        try:
            if isinstance(program := self._program, str):
                raise CompileError(program)
            values, gpu = program.bind(grid, given, settings)
            if gpu is None:
                gpu = driver.active.get_current_device() if _host.has_gpu() else -1
            if min(grid) <= 0:
                return None
            device = CPU if gpu < 0 else (CUDA, gpu)
            if settings.tune and gpu >= 0 and not self._wins(program, values, gpu, stream, given, settings):
                return self._launch_original(grid, stream, given)
            return program.launch(values, device, stream, settings)
        except CompileError as error:
            if settings.strict or gpu == -1 or not _host.has_gpu():
                raise
            if not self._has_warned:
                self._has_warned = True
                warn_of_fallback(self.name, error)
        return self._launch_original(grid, stream, given) if settings.runs else None

    def _launch_original(self, grid: tuple[int, ...], stream: int, given: Sequence[Any]) -> None:
        kernel, hooks = self._original, (knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook)
        run = kernel.run  # This loads `function`.
        run(
            *grid,
            stream,
            kernel.function,
            kernel.packed_metadata,
            kernel.launch_metadata(grid, stream, *given),
            *hooks,
            *given,
        )

    def _wins(
        self, program: Program, values: list[Any], gpu: int, stream: int, given: Sequence[Any], settings: Settings
    ) -> bool:
        """Whether tilec is the faster, for integers and a grid of about these sizes."""
        key = tuple(each.bit_length() for each in values if type(each) is int)
        if key in self._is_faster or is_capturing():
            return self._is_faster.get(key, True)
        trial = Settings(strict=True, target=settings.target)
        runs: list[Callable[[], None]] = [
            lambda: program.launch(values.copy(), (CUDA, gpu), stream, trial),
            partial(self._launch_original, tuple(values[-3:]), stream, given),
        ]
        try:
            self._is_faster[key] = find_fastest(runs, [get(given) for get in program.written]) == 0
        except OutOfResources:
            self._is_faster[key] = True
        return self._is_faster[key]


def compile(source: Any, target: Any = None, options: dict[str, Any] | None = None, **rest: Any) -> Any:
    """In place of `triton.compile`."""
    original = partial(compile_with_triton, source, target, options, **rest)
    if (settings := _settings.current) is None:
        return original()
    target = target or driver.active.get_current_target()
    if getattr(source, "ext", None) == "ttir" and hasattr(source, "fn") and target.backend in ("cuda", "cpu"):
        backend = compiler.make_backend(target)
        return Kernel(source, backend, backend.parse_options(dict(options or {})), original)
    error = CompileError("error: tilec takes only functions in Triton's own language, for NVIDIA's GPUs")
    if settings.strict:
        raise error
    warn_of_fallback(str(getattr(source, "name", source)), error)
    return original()
