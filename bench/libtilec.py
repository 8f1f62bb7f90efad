"""Calls kernels on PyTorch tensors through the C interface of libtilec.so."""

import ctypes as c
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeAlias

import torch

ROOT = Path(__file__).resolve().parent.parent

Value: TypeAlias = torch.Tensor | bool | int | float | str

DLPACK_TYPES = {torch.float16: (2, 16), torch.bfloat16: (4, 16), torch.float32: (2, 32), torch.int32: (0, 32)}
DLPACK_DEVICES = {"cpu": 1, "cuda": 2}
TENSOR, BOOL, INTEGER, REAL, STRING = 1, 2, 3, 5, 6


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Payload(c.Union):
    _fields_ = (("tensor", c.POINTER(DLTensor)), ("integer", c.c_int64), ("real", c.c_double), ("string", c.c_char_p))


class Argument(c.Structure):
    _fields_ = (("name", c.c_char_p), ("kind", c.c_int32), ("value", Payload))


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("kernel", c.c_char_p),
        ("target", c.c_char_p),
        ("schedule", c.c_char_p),
        ("include_path", c.c_char_p),
        ("debug", c.c_int32),
        ("verbose", c.c_int32),
    )


class TilecError(Exception):
    pass


@cache
def _library() -> c.CDLL:
    library = c.CDLL(os.environ.get("TILEC_LIBRARY", str(ROOT / "build/lib/libtilec.so")))
    library.tilecGetError.restype = c.c_char_p
    library.tilecLoadKernel.argtypes = [c.c_char_p, c.POINTER(Options), c.POINTER(c.c_void_p)]
    library.tilecCallKernel.argtypes = [c.c_void_p, c.POINTER(Argument), c.c_size_t, c.c_void_p]
    return library


def _check(status: int) -> None:
    if status:
        raise TilecError(_library().tilecGetError().decode(errors="replace"))


def _encode(name: str, value: Value) -> Argument:
    if isinstance(value, torch.Tensor):
        sizes = c.c_int64 * value.ndim
        device = DLPACK_DEVICES[value.device.type], value.device.index or 0
        layout = sizes(*value.shape), sizes(*value.stride())
        tensor = DLTensor(value.data_ptr(), *device, value.ndim, *DLPACK_TYPES[value.dtype], 1, *layout, 0)
        return Argument(name.encode(), TENSOR, Payload(tensor=c.pointer(tensor)))
    if isinstance(value, str):
        return Argument(name.encode(), STRING, Payload(string=value.encode()))
    if isinstance(value, float):
        return Argument(name.encode(), REAL, Payload(real=value))
    return Argument(name.encode(), BOOL if isinstance(value, bool) else INTEGER, Payload(integer=value))


class Kernel:
    """Stays loaded until the process ends, since CUDA graphs may outlive it."""

    def __init__(self, path: Path, target: str = "", schedule: str = "", verbose: bool = False) -> None:
        options = Options(c.sizeof(Options), None, target.encode(), schedule.encode(), None, 0, verbose)
        self.handle = c.c_void_p()
        _check(_library().tilecLoadKernel(bytes(path), c.byref(options), c.byref(self.handle)))

    def bind(self, values: dict[str, Value]) -> Callable[[], None]:
        """Returns a call that runs in whichever stream is current then."""
        arguments = (Argument * len(values))(*(_encode(name, value) for name, value in values.items()))
        on_gpu = any(isinstance(value, torch.Tensor) and value.is_cuda for value in values.values())

        def call() -> None:
            stream = torch.cuda.current_stream().cuda_stream if on_gpu else None
            _check(_library().tilecCallKernel(self.handle, arguments, len(values), stream))

        return call
