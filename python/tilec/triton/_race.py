"""Times ways to do one launch on a GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from triton.runtime import driver

ROUNDS = 9


def is_capturing() -> bool:
    return bool(driver.active.get_device_interface().is_current_stream_capturing())


def time_once(run: Callable[[], None], flushed: Any) -> Callable[[], float]:
    """Returns what gives the milliseconds, once the GPU has finished."""
    events = driver.active.get_device_interface().Event
    start, end = events(enable_timing=True), events(enable_timing=True)
    # This also keeps the GPU busy while the host launches.
    driver.active.clear_cache(flushed)
    start.record()
    run()
    end.record()
    return lambda: float(start.elapsed_time(end))


def find_fastest(runs: Sequence[Callable[[], None]], written: Sequence[Any]) -> int:
    """Each run starts from the tensors in `written` as they are now, and so they are left."""
    storages = [(each if hasattr(each, "untyped_storage") else each.base).untyped_storage() for each in written]
    copies = [each.clone() for each in storages]
    flushed = driver.active.get_empty_cache_for_benchmark()
    readings: list[list[Callable[[], float]]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, own in zip(runs, readings, strict=True):
            try:
                own.append(time_once(run, flushed))
            finally:
                for storage, copy in zip(storages, copies, strict=True):
                    storage.copy_(copy)
    driver.active.get_device_interface().synchronize()
    medians = [sorted(read() for read in own)[ROUNDS // 2] for own in readings]
    return medians.index(min(medians))
