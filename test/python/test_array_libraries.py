"""NumPy's and JAX's arrays, whose ways into DLPack differ from version to version."""

import numpy as np
import pytest
from kit import KERNELS

import tilec
from tilec._types import TYPES

k = tilec.load(KERNELS)
NUMPYS_TYPES = [each.foreign_name for each in TYPES if each.foreign_name in np.sctypeDict]


@pytest.mark.parametrize("dtype", NUMPYS_TYPES)
def test_a_read_only_array_is_read_but_not_written(dtype):
    base = np.frombuffer((np.arange(24) % 5).astype(dtype).tobytes(), dtype).reshape(4, 6)
    for x in (base, base.T, base[::-1, 1::2], np.broadcast_to(base[1], (3, 6)), base[:0]):
        y = k.copy(x)
        assert y.dtype == x.dtype and np.array_equal(y, x) and not x.flags.writeable
    with pytest.raises(ValueError, match="is written, but the array is read-only"):
        k.copy(base.copy(), base)


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_jax(platform):
    jax = pytest.importorskip("jax")
    jnp, place = jax.numpy, jax.devices(platform)[0]
    a = jax.device_put(jnp.ones((64, 128), jnp.bfloat16), place)
    first, second = k.matmul(a, a.T), k.matmul(a * 2, a.T)
    assert isinstance(first, jax.Array) and first.devices() == {place} and first.dtype == jnp.bfloat16
    assert bool((first == 128).all()) and bool((second == 256).all())
    assert k.halves(jax.device_put(jnp.arange(4.0), place), U=jnp.int8)[1].tolist() == [1, 3]
    with pytest.raises(ValueError, match="'c' is written, but the array is read-only"):
        k.matmul(a, a.T, first)


def test_numpy_with_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    x = np.arange(6).astype(ml_dtypes.bfloat16)
    z = k.axpy(x, x, alpha=ml_dtypes.bfloat16(2))
    assert z.dtype == x.dtype and z.tolist() == (3 * x).tolist()
