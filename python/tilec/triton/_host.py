"""A back end and a driver for Triton on a machine with no GPU.

Their name is `cpu`, which libraries and Inductor know. Triton's front end behaves as it does for an H100.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend

NAME, CAPABILITY = "cpu", 90
TARGET = GPUTarget(NAME, CAPABILITY, 32)
PROPERTIES = {"max_shared_mem": 232448, "multiprocessor_count": 132, "max_num_regs": 65536, "warpSize": 32}


@cache
def has_gpu() -> bool:
    return any(name != NAME and backend.driver.is_active() for name, backend in backends.items())


class HostBackend(CUDABackend):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        super().__init__(TARGET)  # Inductor names no capability.

    @staticmethod
    def supports_target(target: Any) -> bool:
        return bool(target.backend == NAME)


def skip_benchmark(run: Callable[[], None], quantiles: Sequence[float] | None = None, **_: Any) -> Any:
    """Times on the CPU say nothing of a GPU's, so all configurations tie, and the first is taken."""
    return [0.0] * len(quantiles) if quantiles else 0.0


class HostDriver:
    utils = SimpleNamespace(get_device_properties=lambda device: PROPERTIES)

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_target(self) -> Any:
        return TARGET

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device(NAME)

    def get_benchmarker(self) -> Callable[..., Any]:
        return skip_benchmark
