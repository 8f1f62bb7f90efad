"""Continuous batching, as in `generate_batch`, which takes only the kinds of attention that it knows by name."""

from functools import cache
from typing import Any

from tilec._patch.attachments import Attachment
from tilec._patch.calls import make_twin
from tilec._patch.configs import get_source


@cache
def derive(original: Any) -> Any:
    config = property(lambda model: get_source(vars(model)["config"]))
    return type(original.__name__, (original,), {"__module__": original.__module__, "config": config})


class Batching(Attachment):
    """The `init_continuous_batching` of a patched model.

    The manager gets a twin with the very same attributes, but for the configuration that the model had.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        model: Any = self.model()
        twin = make_twin(derive(model.__class__), model)
        return type(model).init_continuous_batching(twin, *args, **kwargs)
