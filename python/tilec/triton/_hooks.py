"""Puts tilec in the place of Triton's compiler, and takes it out again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import triton
from triton.backends import Backend, backends
from triton.runtime import Autotuner, JITFunction, driver

from tilec.triton import _host, _kernel

MISSING = object()

undo: ExitStack | None = None


def replace(stack: ExitStack, owner: Any, name: str, value: object) -> None:
    before = vars(owner).get(name, MISSING)
    setattr(owner, name, value)
    stack.callback(lambda: delattr(owner, name) if before is MISSING else setattr(owner, name, before))


def hide(stack: ExitStack, kind: type, name: str, make: Callable[[Any], object]) -> None:
    """Gives each instance a second attribute of this name, so that Triton finds its own as it left them."""
    own = f"_tilec_{name}"

    def get(instance: object) -> object:
        if own not in (attributes := vars(instance)):
            attributes[own] = make(instance)
        return attributes[own]

    replace(stack, kind, name, property(get, lambda instance, value: vars(instance).__setitem__(name, value)))


def stand_in_for_gpu(stack: ExitStack) -> None:
    stack.callback(backends.update, {name: each for name, each in backends.items() if name == _host.NAME})
    stack.callback(backends.pop, _host.NAME)
    backends[_host.NAME] = Backend(_host.HostBackend, _host.HostDriver)
    for name in ("_default", "_active"):
        replace(stack, driver, name, _host.HostDriver())


def steer_inductor(stack: ExitStack) -> None:
    """It would compile in other processes, and load Triton's cubins itself."""
    from torch._inductor import config

    wanted = {"compile_threads": 1, "use_static_cuda_launcher": False, "use_static_triton_launcher": False}
    for name, value in wanted.items():
        if hasattr(config, name):
            stack.callback(setattr, config, name, getattr(config, name))
            setattr(config, name, value)


def install() -> None:
    global undo
    if undo is not None:
        return
    with ExitStack() as stack:
        for module in (triton, triton.compiler):
            replace(stack, module, "compile", _kernel.compile)
        hide(stack, JITFunction, "compile", lambda function: _kernel.compile)
        hide(stack, JITFunction, "device_caches", lambda function: defaultdict(function.create_binder))
        # The best configuration for one compiler need not be that for the other.
        hide(stack, Autotuner, "cache", lambda tuner: {})
        hide(stack, Autotuner, "cache_results", lambda tuner: False)
        if not _host.has_gpu():
            stand_in_for_gpu(stack)
        if find_spec("torch"):
            steer_inductor(stack)
        undo = stack.pop_all()


def remove() -> None:
    global undo
    if undo is not None:
        undo.close()
        undo = None
