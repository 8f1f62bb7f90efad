"""Runs a model of Hugging Face `transformers` on tilec's kernels. docs/transformers.md is the manual.

Only a call imports PyTorch and `transformers`, so that `from tilec import *` and `help(tilec)` need neither.
"""

import importlib
from typing import Any, TypeVar

Model = TypeVar("Model")

OLDEST_TRANSFORMERS = 5, 17


def import_models() -> Any:
    wanted = "error: tilec.patch needs transformers {}.{} or later".format(*OLDEST_TRANSFORMERS)
    try:
        version = importlib.import_module("transformers").__version__
    except ModuleNotFoundError as error:
        raise ImportError(f"{wanted}; run `pip install 'tilec[transformers]'`") from error
    if tuple(map(int, version.split(".")[:2])) < OLDEST_TRANSFORMERS:
        raise ImportError(f"{wanted}, but this is {version}")
    return importlib.import_module("tilec._patch.models")


def patch(model: Model) -> Model:
    """Puts tilec's attention, norms, rotary embedding, MLPs, experts and loss into a model of `transformers`.

    Only this model changes, and it is returned. A warning names whatever is left alone, now or in a later call.
    """
    import_models().patch(model)
    return model


def list_patched(model: Any) -> dict[str, list[str]]:
    """For each part that `patch` has taken over, such as "attention", the names of the modules that have it."""
    return import_models().list_patched(model)  # type: ignore[no-any-return]


def unpatch(model: Model) -> Model:
    """Undoes `patch`, and returns `model`."""
    import_models().unpatch(model)
    return model
