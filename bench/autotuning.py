"""Lets peers that Triton tunes compile while others use the GPU."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch


@contextmanager
def hasty_autotuning() -> Iterator[None]:
    """Has Triton compile its candidates in threads, and then forget its choices, since the GPU is not yet quiet."""
    import triton.testing

    run, tuners = triton.runtime.Autotuner.run, set()

    def run_hastily(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if tuner not in tuners:
            tuners.add(tuner)
            tuner.do_bench = partial(triton.testing.do_bench, warmup=2, rep=10)
            tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
            with ThreadPoolExecutor(8) as pool:
                for config in tuner.prune_configs(kwargs):
                    pool.submit(tuner.fn.run, *args, **kwargs | config.all_kwargs() | {"warmup": True})
        return run(tuner, *args, **kwargs)

    with patch.object(triton.runtime.Autotuner, "run", run_hastily):
        yield
    for tuner in tuners:
        tuner.cache.clear()
