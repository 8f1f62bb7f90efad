"""How the arrays of each library are borrowed and allocated, and which stream their work belongs in.

No library is imported until one of its arrays turns up. The extension calls these methods, and skips `export` and
`get_stream` for a type that offers DLPack's C exchange API.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

from tilec._native import get_default_stream
from tilec._types import BY_CODE, BY_FOREIGN_NAME, TYPES

# A capsule, the code of the true element type if the capsule's is a stand-in, and whether the array is read-only.
Export = tuple[object, int | None, bool]

Sizes = tuple[int, ...]

# What allocates from a shape, strides and an element type; those types by their codes; and what names the current
# GPU, if there are several.
Shortcut = tuple[Callable[[Sizes, Sizes, Any], Any], dict[int, Any], Callable[[], int] | None]

# DLPack's name for no synchronisation.
NO_STREAM = -1


def get_capsule(array: Any, stream: int | None) -> object:
    """On a GPU, `stream` is made to wait for the contents, unless it is None."""
    options = {}
    if (default := get_default_stream(int(array.__dlpack_device__()[0]))) >= 0:
        options["stream"] = NO_STREAM if stream is None else stream or default
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # The library predates DLPack 1.
        return array.__dlpack__(**options)


class Framework:
    """Any library that speaks DLPack. Its streams are unknown, so a call runs in the default one and waits."""

    has_streams = False
    is_abstract = False
    has_autograd = False
    is_negated: Callable[[Any], bool] | None = None
    # From a size and a GPU: memory for work in the current stream, as its owner and its address. Without this,
    # scratch is an array of bytes.
    allocate_scratch: Any = None

    def export(self, array: Any, stream: int | None) -> Export:
        return get_capsule(array, stream if self.has_streams else stream or 0), None, False

    def get_stream(self, device: int) -> int:
        return 0

    def allocate(self, like: Any, shape: Sizes, strides: Sizes, code: int, device: int) -> Any:
        """The strides are row-major, and the device is -1 for the CPU."""
        if not hasattr(like, "__array_namespace__"):
            raise TypeError(f"error: tilec cannot allocate a {type(like).__name__}; pass every output")
        library = like.__array_namespace__()
        return library.empty(shape, dtype=getattr(library, BY_CODE[code].foreign_name), device=like.device)

    def find_shortcut(self, array_type: type) -> Shortcut | None:
        """What the extension calls in place of `allocate`, for arrays with elements on the current GPU."""
        return None


@cache
def find_numpy_type(code: int) -> Any:
    import numpy

    name = BY_CODE[code].foreign_name
    if name != "bool" and not hasattr(numpy, name):
        try:
            import ml_dtypes  # noqa: F401 (it teaches NumPy the names)
        except ImportError:
            raise TypeError(f"error: NumPy has no {name}; install ml_dtypes, or pass PyTorch tensors") from None
    return numpy.dtype(name)


def disguise_extended_type(array: Any) -> tuple[Any, int | None]:
    """NumPy and CuPy hold the floats of ml_dtypes, but may refuse to export them as such."""
    if array.dtype.type.__module__ == "ml_dtypes" and (known := BY_FOREIGN_NAME.get(array.dtype.name)):
        return array.view(f"u{array.itemsize}"), known.code
    return array, None


def view_as_writable(array: Any) -> Any:
    interface = array.__array_interface__
    holder = SimpleNamespace(array=array, __array_interface__=interface | {"data": (interface["data"][0], False)})
    return sys.modules["numpy"].asarray(holder)


class NumPy(Framework):
    def export(self, array: Any, stream: int | None) -> Export:
        array, code = disguise_extended_type(array)
        try:
            return get_capsule(array, None), code, False
        except BufferError:  # Before 2.1 it exports no array that is read-only.
            return get_capsule(view_as_writable(array), None), code, not array.flags.writeable

    def allocate(self, like: Any, shape: Sizes, strides: Sizes, code: int, device: int) -> Any:
        return sys.modules["numpy"].empty(shape, find_numpy_type(code))


class CuPy(Framework):
    has_streams = True

    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def export(self, array: Any, stream: int | None) -> Export:
        array, code = disguise_extended_type(array)
        return get_capsule(array, stream), code, False

    def get_stream(self, device: int) -> int:
        return int(self.cupy.cuda.get_current_stream(device).ptr)

    def allocate(self, like: Any, shape: Sizes, strides: Sizes, code: int, device: int) -> Any:
        with self.cupy.cuda.Device(device):
            return self.cupy.empty(shape, find_numpy_type(code))

    def allocate_scratch(self, size: int, device: int) -> tuple[object, int]:
        cuda = self.cupy.cuda
        with cuda.Device(device):
            # CuPy's pool would hand a graph's memory to others between replays.
            memory = cuda.malloc_async(size) if cuda.get_current_stream().is_capturing() else cuda.alloc(size)
        return memory, memory.ptr


class Jax(Framework):
    def export(self, array: Any, stream: int | None) -> Export:
        return get_capsule(array.block_until_ready(), stream or 0), None, True

    def allocate(self, like: Any, shape: Sizes, strides: Sizes, code: int, device: int) -> Any:
        jax, wanted = sys.modules["jax"], find_numpy_type(code)
        if jax.dtypes.canonicalize_dtype(wanted) != wanted:
            raise TypeError(f"error: an output holds {BY_CODE[code]}, for which JAX needs jax_enable_x64")
        # Nothing else has seen this array, so it may still be written.
        return jax.numpy.zeros(shape, wanted, device=next(iter(like.devices())))


class TracedJax(Jax):
    is_abstract = True


class Torch(Framework):
    has_streams = True
    has_autograd = True

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.is_negated = self.torch._C.TensorBase.is_neg
        self.types = {each.code: getattr(self.torch, each.foreign_name) for each in TYPES}
        self.byte_floats = {self.types[each.code]: each.code for each in TYPES if each.name.startswith("f8")}

    def export(self, array: Any, stream: int | None) -> Export:
        if code := self.byte_floats.get(array.dtype):  # Older versions cannot export these.
            array = array.view(self.torch.uint8)
        capsule = self.torch._C._to_dlpack(array) if stream is None else get_capsule(array.detach(), stream)
        return capsule, code, False

    def get_stream(self, device: int) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(device))

    def allocate(self, like: Any, shape: Sizes, strides: Sizes, code: int, device: int) -> Any:
        return like.new_empty(shape, dtype=self.types[code])

    def find_shortcut(self, array_type: type) -> Shortcut | None:
        # What Inductor's own code allocates with. It skips the dispatcher, which takes as long as a launch.
        allocate = getattr(self.torch._C._dynamo.guards, "_empty_strided_cuda", None)
        get_device = getattr(self.torch._C, "_cuda_getDevice", None)
        is_plain = array_type in (self.torch.Tensor, self.torch.nn.Parameter)
        if not (allocate and get_device and is_plain):
            return None
        return allocate, self.types, get_device if self.torch.cuda.device_count() > 1 else None


class TracedTorch(Torch):
    """The fake tensors with which torch.compile finds the shapes of outputs."""

    is_abstract = True


class WrappedTorch(Torch):
    """A subclass that dispatches operations itself, and so has no memory of its own."""

    has_streams = False

    def export(self, array: Any, stream: int | None) -> Export:
        raise BufferError(f"a {type(array).__name__} has no memory of its own; see tilec.ops.operator")


@cache
def get_instance(kind: type[Framework]) -> Framework:
    return kind()


def find_framework(array_type: type) -> Framework | None:
    """None unless `array_type` is an array's."""
    bases = {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in array_type.__mro__}
    if bases & {"torch.FakeTensor", "torch.FunctionalTensor"}:
        return get_instance(TracedTorch)
    if "torch.Tensor" in bases:
        plain = sys.modules["torch"].Tensor.__torch_dispatch__
        return get_instance(Torch if getattr(array_type, "__torch_dispatch__", plain) is plain else WrappedTorch)
    if "numpy.ndarray" in bases:
        return get_instance(NumPy)
    if "numpy.generic" in bases:  # A scalar, though newer ones speak DLPack.
        return None
    if "cupy.ndarray" in bases:
        return get_instance(CuPy)
    if "jax.Tracer" in bases:
        return get_instance(TracedJax)
    if bases & {"jax.Array", "jaxlib.ArrayImpl"}:
        return get_instance(Jax)
    return get_instance(Framework) if hasattr(array_type, "__dlpack__") else None
