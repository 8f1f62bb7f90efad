"""A child would wait for ever for a module that another thread was importing when its parent forked."""

import importlib
import sys


def finish_imports() -> None:
    """Waits for the imports of tilec's modules that are under way, and does those that a first call would start."""
    needed = ["tilec._frameworks", "tilec._records"]
    if "torch" in sys.modules:
        needed.append("tilec._torch.refusals")
    for name in needed + [name for name in list(sys.modules) if name.startswith("tilec.")]:
        importlib.import_module(name)
