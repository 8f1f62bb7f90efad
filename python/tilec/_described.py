"""Kernels by the texts that describe them, which is how a traced program names one in any process."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tilec._kernel import Kernel

described: dict[str, Kernel] = {}


def find_described(text: str) -> Kernel:
    if text not in described:
        import json

        name, source, options, kernel = json.loads(text)
        origin = import_module("tilec._kernel").Origin(name, source.encode("latin-1"), options)
        described[text] = origin.open_kernel(kernel)
    return described[text]
