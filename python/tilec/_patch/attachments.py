"""What is set on a model, and follows it into its copies and pickles."""

import weakref
from typing import Any


class Attachment:
    def __init__(self, model: Any) -> None:
        # A cycle would keep the weights alive until the next collection.
        self.model = (lambda: None) if model is None else weakref.ref(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model(),)
