"""Arrays on AMD's GPUs, over the stand-in for HIP, which runs kernels on the simulator."""

import textwrap
from pathlib import Path

import pytest

from tilec import _native

STAND_IN = Path(_native.__file__).parents[2] / "hip-stand-in" / "libamdhip64.so.7"

pytestmark = pytest.mark.skipif(not STAND_IN.exists(), reason="needs the build's stand-in for HIP")

# As PyTorch does, this loads HIP from a folder that the loader does not search.
PRELUDE = f"""
import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import tilec

hip = ctypes.CDLL({str(STAND_IN)!r})
open_capsule = ctypes.pythonapi.PyCapsule_GetPointer
open_capsule.argtypes, open_capsule.restype = [ctypes.py_object, ctypes.c_char_p], c_void_p

class Array:
    def __init__(self, values):
        self.host, self.address, self.streams = np.array(values, np.float32), c_void_p(), []
        hip.hipMalloc(byref(self.address), c_size_t(self.host.nbytes))
        hip.hipMemcpyHtoD(self.address, self.host.ctypes, c_size_t(self.host.nbytes))

    def read(self):
        hip.hipMemcpyDtoH(self.host.ctypes, self.address, c_size_t(self.host.nbytes))
        return self.host.tolist()

    def __dlpack_device__(self):
        return 10, 0

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.host.__dlpack__()
        # A DLTensor starts with its address, and then its device's type and number.
        (ctypes.c_uint64 * 2).from_address(open_capsule(capsule, b"dltensor"))[:] = self.address.value, 10
        return capsule

double = tilec.compile('''
@kernel
def double(x: Tensor[f32, N], y: Out[f32, N]):
    for n in grid(tiles(N, 64)):
        y[n] = 2 * x[n]
''', target="gfx942")
"""


def test_a_rocm_array_runs_on_the_hip_that_the_process_has(run_python):
    script = """
        x, y = Array([1, 2, 3]), Array([0, 0, 0])
        double(x, y)
        print(y.read(), x.streams)
    """
    variables = {"TILEC_CACHE_DIR": "cache", "TILEC_CACHE_LIMIT": "100", "STAND_IN_CODE": "cache"}
    output = run_python(PRELUDE + textwrap.dedent(script), **variables)
    # DLPack's name for ROCm's default stream is 0, and it forbids CUDA's 1.
    assert output == "[2.0, 4.0, 6.0] [0]"


def test_ranks_are_refused(run_python):
    script = """
        import torch, torch.distributed, tilec.distributed

        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
        torch.Tensor.__dlpack_device__ = lambda self: (10, 0)
        try:
            tilec.distributed.Ranks("cpu")
        except ValueError as error:
            print(error)
    """
    assert run_python(script) == "error: kernels for several GPUs do not run on AMD's; use one GPU for each call"
