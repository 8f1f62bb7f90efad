"""Runs Triton's kernels, as they are written, through tilec."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

try:
    import triton as _triton  # noqa: F401
except ImportError as error:
    raise ImportError("tilec.triton needs Triton's own front end; run 'pip install triton'") from error

from tilec.triton import _hooks, _settings
from tilec.triton._program import Launch
from tilec.triton._settings import FallbackWarning, Settings

__all__ = ["FallbackWarning", "Launch", "disable", "enable", "enabled", "record"]


def _switch(settings: Settings | None) -> None:
    if settings is None:
        _hooks.remove()
    else:
        _hooks.install()
    _settings.current = settings


@contextmanager
def _using(settings: Settings) -> Iterator[None]:
    before = _settings.current
    _switch(settings)
    try:
        yield
    finally:
        _switch(before)


def enable(
    *, strict: bool = False, tune: bool = False, simulate: bool = False, check: bool = True, target: str = ""
) -> None:
    """From now on, and in every thread, tilec compiles and launches Triton's kernels.

    A kernel that it cannot take stays with Triton, with a `FallbackWarning`; `strict` makes that an error. `tune`
    times both on a GPU, and keeps the faster. Tensors on the CPU go to the interpreter, or with `simulate` to the
    simulator of `target`; there `check` makes an access outside its tensor's storage an error.
    """
    _switch(Settings(strict, tune, simulate, check, target))


def disable() -> None:
    """Gives Triton its kernels back."""
    _switch(None)


@contextmanager
def enabled(
    *, strict: bool = False, tune: bool = False, simulate: bool = False, check: bool = True, target: str = ""
) -> Iterator[None]:
    """As `enable`, for a `with` block. Afterwards all is as it was before."""
    with _using(Settings(strict, tune, simulate, check, target)):
        yield


@contextmanager
def record(*, run: bool = True) -> Iterator[list[Launch]]:
    """Lists the launches that tilec takes in a `with` block, to explain or export. It enables tilec if need be.

    Without `run` they do nothing, so tensors of any size on the CPU can stand for those on a GPU.
    """
    launches: list[Launch] = []
    with _using(replace(_settings.current or Settings(), record=launches.append, runs=run)):
        yield launches
