"""Kernels within JAX's programs. On the CPU they run on the interpreter, in XLA's buffers."""

import os
from pathlib import Path

import numpy as np
import pytest
from kit import KERNELS

import tilec

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax = pytest.importorskip("jax", minversion="0.7")
jnp, P = jax.numpy, jax.sharding.PartitionSpec

k = tilec.load(KERNELS)
norm = tilec.load(Path(__file__).parents[2] / "examples/layer_norm.tile").forward


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def place(request):
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


def draw(*shapes, dtype=jnp.float32):
    generator = np.random.default_rng(0)
    return [jnp.asarray(generator.normal(size=shape), dtype) for shape in shapes]


def plain_norm(x, weight, bias):
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias


def assert_alike(got, want, tolerance=1e-4):
    for one, other in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
        assert one.shape == other.shape and np.linalg.norm(one - other) <= tolerance * np.linalg.norm(other)


def grad(function):
    return jax.grad(lambda *x: jnp.sin(function(*x).astype(jnp.float32)).sum(), (0, 1, 2))


def sharded(function, place):
    mesh = jax.sharding.Mesh(np.array(jax.devices(place)[:2]), ("rows",))
    return jax.shard_map(function, mesh=mesh, in_specs=(P("rows"), P(), P()), out_specs=P("rows"))


def batched(function):
    return lambda x, *rest: jax.vmap(function, (1, None, None))(jnp.stack([x, x * x], 1), *rest)


TRANSFORMS = {
    "nothing": lambda f, place: f,
    "grad": lambda f, place: grad(f),
    "grad of grad": lambda f, place: grad(lambda *x: grad(f)(*x)[0]),
    "vmap": lambda f, place: batched(f),
    "vmap of grad": lambda f, place: batched(grad(f)),
    "grad of vmap": lambda f, place: grad(batched(f)),
    "shard_map": sharded,
    "grad of shard_map": lambda f, place: grad(sharded(f, place)),
    "scan": lambda f, place: grad(lambda x, *rest: jax.lax.scan(lambda y, _: (f(y, *rest), None), x, length=2)[0]),
    "checkpoint": lambda f, place: grad(jax.checkpoint(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("compile", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_a_kernel(name, compile, place):
    if "shard_map" in name and compile is not jax.jit:
        pytest.skip("JAX's eager shard_map takes no symbolic zeros")
    inputs = draw((6, 20), (20,), (20,))
    got, want = (compile(TRANSFORMS[name](f, place))(*inputs) for f in (lambda *x: norm(*x), plain_norm))
    assert_alike(got, want)


@pytest.mark.parametrize("name", ["nothing", "grad", "vmap of grad"])
def test_attention(name, place):
    from tilec.jax import attention

    def plain(*operands):
        turned = (each.astype(jnp.float32).swapaxes(1, 2) for each in operands)
        return jax.nn.dot_product_attention(*turned, is_causal=True).swapaxes(1, 2)

    inputs = draw((1, 4, 70, 64), (1, 2, 70, 64), (1, 2, 70, 64), dtype=jnp.float16)
    got, want = (jax.jit(TRANSFORMS[name](f, place))(*inputs) for f in (lambda *x: attention(*x, True), plain))
    assert_alike(got, want, 1e-2)
    with pytest.raises(ValueError, match="'window' must be positive"):
        attention(*inputs, window=0)


def test_narrow_floats_scratch_and_several_results(place):
    a, x = jnp.ones((64, 128), jnp.bfloat16), jnp.arange(4.0)
    assert bool((jax.jit(lambda a: k.matmul(a, a.T))(a) == 128).all())
    assert jax.jit(lambda x: k.twice(x))(x).tolist() == [0, 2, 4, 6]
    assert jax.jit(lambda x: k.halves(x, U=jnp.int8))(x)[1].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: k.axpy(x, x, alpha=x[0]), "'alpha' must be a number that JAX does not trace"),
        (lambda x: k.accumulate(x, x), "'total' is written, but the array is read-only"),
        (lambda x: k.halves(x, U=jnp.float64), "needs jax_enable_x64"),
        (lambda x: k.axpy(x, x[:2]), "'y'"),
        (lambda x: k.twice(x[None]), "'x' must have rank 1"),
    ],
)
def test_errors(call, message):
    with pytest.raises(Exception, match=message):
        jax.block_until_ready(jax.jit(call)(jnp.arange(4.0)))
