"""Loading kernels, and passing them each kind of argument."""

import copy
import enum

import numpy as np
import pytest
import torch
from kit import KERNELS, integers, load_fresh
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import tilec
from tilec._types import TYPES

k = tilec.load(KERNELS)


def test_matmul_allocates_its_output_or_fills_the_one_given(device):
    a, b = integers(70, 40, device=device, dtype=torch.bfloat16), integers(40, 24, device=device, dtype=torch.bfloat16)
    c = k.matmul(a, b)
    assert type(c) is torch.Tensor and c.device == a.device and torch.equal(c, a @ b)
    given = torch.zeros_like(c)
    assert k.matmul(b=b, c=given, a=a) is None
    assert torch.equal(given, c)


def test_numpy_gets_numpy():
    x = np.arange(100, dtype=np.float32)
    z = k.axpy(x, x[::-1], alpha=2)
    assert type(z) is np.ndarray and z.flags.writeable and np.array_equal(z, 2 * x + x[::-1])


@pytest.mark.parametrize("held", TYPES, ids=str)
def test_every_element_type_and_stride(held, device):
    dtype = getattr(torch, held.foreign_name)
    base = torch.randint(0, 2 if dtype == torch.bool else 7, (6, 40), device=device).to(dtype)
    for x in (base, base.T, base[1:, 3::2], base[:1].expand(3, 40), base[:0]):
        y = k.copy(x)
        assert y.dtype == dtype and y.is_contiguous() and torch.equal(y.double(), x.double())


def test_several_outputs_come_in_order_and_none_means_left_out(device):
    x = torch.arange(7.0, device=device)
    even, odd = k.halves(x, U=torch.int16)
    assert even.tolist() == [0, 2, 4, 6] and odd.tolist() == [1, 3, 5] and odd.dtype == torch.int16
    odd = torch.zeros(3, device=device)
    assert k.halves(x, None, odd, torch.ones(1, device=device)).tolist() == [1, 3, 5, 7]
    assert odd.tolist() == [1, 3, 5]
    assert torch.equal(k.axpy(x, x, None, None, 32), 2 * x)


@pytest.mark.parametrize("spelling", [tilec.f16, torch.float16, np.float16, np.dtype("f2")], ids=repr)
def test_spellings_of_a_type(spelling):
    y = k.iota(T=spelling, N=5)
    assert type(y) is np.ndarray and y.dtype == np.float16 and y.tolist() == [0, 1, 2, 3, 4]


def test_scalars_of_other_classes():
    class Mode(str, enum.Enum):
        ADD = "add"

    class Count(enum.IntEnum):
        TWO = 2

    x, total = np.ones(3, np.float32), np.zeros(3, np.float32)
    k.accumulate(total, x, Mode.ADD, Count.TWO)
    k.accumulate(total, x, count=np.int8(5))
    k.accumulate(total, x, "subtract", True)
    assert total.tolist() == [6] * 3
    assert k.axpy(x, x, alpha=np.float32(0.5), B=np.int64(32)).tolist() == [1.5] * 3
    big = np.ones(1, np.uint64)
    assert k.axpy(big, big, alpha=2**64 - 2).tolist() == [2**64 - 1]


def test_parameters_are_read_as_tensors():
    x = torch.nn.Parameter(torch.ones(4))
    z = k.axpy(x, x * 2)
    assert type(z) is torch.Tensor and z.tolist() == [3] * 4


def test_libraries_mix_and_the_first_array_decides():
    x = torch.ones(4)
    assert type(k.axpy(x, x.numpy())) is torch.Tensor
    assert type(k.axpy(x.numpy(), x)) is np.ndarray


class Foreign:
    """An array of a library that tilec has never heard of, from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_dlpack_array():
    x, z = Foreign(np.ones(4)), np.zeros(4)
    k.axpy(x, x, Foreign(z))
    assert z.tolist() == [2] * 4
    with pytest.raises(TypeError, match="cannot allocate a Foreign"):
        k.axpy(x, x)


def test_pytorch_without_the_exchange_api(device):
    old = type("Old", (torch.Tensor,), {"__dlpack_c_exchange_api__": None})
    for dtype in (torch.float32, torch.float8_e5m2):
        x = integers(3, 5, device=device, dtype=dtype)
        assert torch.equal(k.copy(x.T.as_subclass(old)).float(), x.T.float())


@pytest.mark.parametrize("name", ["e4m3fnuz", "e5m2fnuz"])
def test_fnuz_tensors_mean_what_they_do_in_pytorch(device, name):
    dtype = getattr(torch, f"float8_{name}")
    x = torch.arange(256, dtype=torch.uint8, device=device).view(dtype)
    torch.testing.assert_close(k.convert(x, U=tilec.f32), x.float(), rtol=0, atol=0, equal_nan=True)
    for given in (dtype, getattr(tilec, f"f8{name}")):
        back = k.convert(x.float(), U=given)
        assert back.dtype == dtype and torch.equal(back.view(torch.uint8), x.view(torch.uint8))


def test_meta_tensors_give_shapes():
    even, odd = k.halves(torch.empty(7, device="meta"), U=tilec.i8)
    assert even.is_meta and (even.shape, odd.shape, odd.dtype) == ((4,), (3,), torch.int8)


SHAPES = """
@kernel
def f(x: Tensor[f32, N], y: Out[f32, cdiv(N, D) + 1, N // D * 2 - N % D + 99, maximum(minimum(N, 9), D)], D: const):
    for _ in grid(1):
        y[0, 0, 0] = x[0]
"""


@pytest.mark.parametrize("divisor", [3, 0, -20])
def test_a_traced_call_gives_the_shapes_of_a_real_one(divisor):
    f = tilec.compile(SHAPES)
    assert f(torch.empty(7, device="meta"), D=divisor).shape == f(torch.ones(7), D=divisor).shape


def test_symbolic_extents_stay_symbols():
    mode = FakeTensorMode(shape_env=(symbols := ShapeEnv()))
    x = mode.from_tensor(torch.ones(7), static_shapes=False)
    with mode:
        y = tilec.compile(SHAPES)(x, D=3)
    (n,) = x.shape[0].node.expr.free_symbols
    # PyTorch 2.5 guards on which side of a minimum is less, so this is on the same sides as 7.
    assert [size.node.expr.subs(n, 5) for size in y.shape] == [3, 99, 5]
    assert not symbols.replacements


def test_a_traced_call_names_an_extent_that_has_no_value():
    with pytest.raises(TypeError, match="'D' has no value"):
        tilec.compile(SHAPES)(torch.empty(7, device="meta"))


def test_the_simulator():
    a = integers(64, 64, dtype=torch.float16)
    assert torch.equal(load_fresh(simulate=True, target="sm_80").matmul(a, a), a @ a)


def test_a_program_lists_its_kernels():
    assert [kernel.__name__ for kernel in k][:2] == ["matmul", "axpy"]
    assert [(p.name, p.kind) for p in k.iota.parameters] == [("y", "Out"), ("T", "type"), ("N", "extent")]
    assert k.halves.parameters[1].shape == ("cdiv(N, 2)",) and k.axpy.parameters[4].defaults == (64,)
    assert copy.deepcopy([k, k.axpy]) == [k, k.axpy]
    with pytest.raises(AttributeError, match="has no kernel 'nothing'; it has matmul, axpy"):
        _ = k.nothing
    with pytest.raises(TypeError, match="several kernels"):
        k()


def test_a_program_of_one_kernel_is_callable_and_sees_edits(tmp_path):
    source = """
        from helper import VALUE

        @kernel
        def fill(y: Out[i32, 1]):
            for i in grid(1):
                y[i] = VALUE
    """
    for value in (1, 2):
        (tmp_path / "helper.tile").write_text(f"VALUE = {value}")
        assert tilec.compile(source, include=[tmp_path])().tolist() == [value]
        (tmp_path / "fill.tile").write_text(source.replace("from helper import VALUE", f"VALUE = {value}"))
        assert tilec.load(tmp_path / "fill.tile").fill().tolist() == [value]


def test_extents_and_scalars_do_not_recompile(device):
    axpy = load_fresh().axpy
    for size in range(4, 800, 4):
        x = torch.ones(size, device=device)
        assert axpy(x, x, alpha=size % 17).eq(size % 17 + 1).all()
    assert axpy.count_variants() == 1
    axpy(x, x, B=32)
    axpy(x.double(), x.double())
    assert axpy.count_variants() == 3


def test_an_argument_is_not_taken_for_an_earlier_calls_new_output():
    x, y = np.ones((2, 4), np.float32)
    k.twice(x)
    assert k.axpy(x, y).tolist() == [2] * 4 and y.tolist() == [1] * 4


@pytest.mark.parametrize("simulate", [False, True])
def test_a_thread_that_flushes_subnormals_changes_no_result(simulate):
    axpy, least = load_fresh(simulate=simulate).axpy, torch.ones(4, dtype=torch.int32).view(torch.float32)
    torch.set_flush_denormal(True)
    try:
        assert axpy(least, least, alpha=2).view(torch.int32).tolist() == [3] * 4
        assert (least + least).view(torch.int32).tolist() == [0] * 4
    finally:
        torch.set_flush_denormal(False)
