"""What `enable` was asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class FallbackWarning(RuntimeWarning):
    """A kernel stays with Triton."""

    __module__ = "tilec.triton"


@dataclass(frozen=True)
class Settings:
    strict: bool = False
    tune: bool = False
    simulate: bool = False
    check: bool = True
    target: str = ""
    record: Callable[[Any], None] | None = None  # It takes each `Launch`.
    runs: bool = True


current: Settings | None = None
