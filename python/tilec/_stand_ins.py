"""Says when one of the library's kernels may run a variant that it has, while a better one is compiled."""

import atexit
import sys

from tilec import _native

# A shape that comes so often in a row is here to stay, and worth the wait.
STEADY_STEPS = 3

recent_shapes: list[tuple[int, ...]] = []

atexit.register(_native.stop_background)


def note_step(shape: tuple[int, ...]) -> None:
    recent_shapes[:] = *recent_shapes[1 - STEADY_STEPS :], shape


def may_stand_in() -> bool:
    """Which variant runs then depends on timing, and so may the last bit of a result."""
    return len(set(recent_shapes)) > 1 and not sys.modules["torch"].are_deterministic_algorithms_enabled()
