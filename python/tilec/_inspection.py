"""What `Kernel.explain` and `Kernel.bench` return."""

from __future__ import annotations

import html
from typing import NamedTuple

# The values of TilecInspection.
EXPLANATION, PTX, SASS, TILEBIN = range(4)


class Explanation(str):
    """The text of `tilec explain`. A notebook shows its `html`, which is the page with drawings."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook's alone.
        style = "width: 100%; height: 48rem; border: none; resize: vertical; background: white"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class Timing(NamedTuple):
    """Microseconds per call: on the GPU, by the cost model, and the least that the GPU's peak rates allow."""

    measured: float
    predicted: float
    floor: float

    def __repr__(self) -> str:
        return f"{self.measured:.2f} us per call; predicted {self.predicted:.2f}, floor {self.floor:.2f}"
