"""Every wrong call raises an exception that names the argument, and writes nothing."""

import numpy as np
import pytest
import torch
from kit import KERNELS

import tilec

k = tilec.load(KERNELS)
x = torch.ones(4)

WRONG_FOR_ALL = [object(), [1.0], (1,), {}, b"bytes", 1j, float, torch.complex64, np.complex64(1)]
WRONG = {
    "total": [1, 1.5, "x", tilec.f32, None, x.double(), x[None], x[0], x[:1].expand(4)],
    "x": [
        1,
        True,
        None,
        x.half(),
        x[:3],
        x.to(torch.complex64),
        x.to_sparse(),
        np.array(["a"] * 4),
        np.zeros(4, ">f4"),
    ],
    "mode": [x, 2**64, "a\0b"],
    "count": [x, x[0], 1.5, "1", 2**31, -(2**31) - 1, 2**64, -(2**70), tilec.i32],
}


@pytest.mark.parametrize(("name", "value"), [(n, v) for n, values in WRONG.items() for v in values + WRONG_FOR_ALL])
def test_a_wrong_argument_is_named(name, value):
    total = torch.zeros(4)
    arguments = {"total": total, "x": x, "mode": "add", "count": 1} | {name: value}
    for call in (lambda: k.accumulate(**arguments), lambda: k.accumulate(*arguments.values())):
        with pytest.raises((TypeError, ValueError), match=f"'{name}'"):
            call()
    assert not total.any()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: k.axpy(x), TypeError, "'y' is missing"),
        (lambda: k.axpy(), TypeError, "'x' is missing"),
        (lambda: k.axpy(x, x, x, 1, 64, 0), TypeError, "'axpy' takes at most 5"),
        (lambda: k.axpy(x, x, x=x), TypeError, "'x' is given twice"),
        (lambda: k.axpy(x, x, beta=object()), TypeError, "no parameter 'beta'; it has x, y, z"),
        (lambda: k.axpy(x, x.double()), TypeError, r"kernels.tile:10:\d+: error: 'y' holds f64, but T is f32"),
        (lambda: k.axpy(x, x[:2]), ValueError, "dimension 0 of 'y' has 2 elements, but N is 4"),
        (lambda: k.halves(x), TypeError, "'U' has no value"),
        (lambda: k.iota(T=tilec.bf16, N=-1), (TypeError, ValueError), "'N'"),
        (lambda: k.iota(T=tilec.u8, N=2**60), MemoryError, "allocate"),
        (lambda: k.axpy(x, x, np.broadcast_to(x.numpy(), 4)), ValueError, "'z' is written, but the array is read-only"),
        (lambda: k.axpy(x, (x * 1j).conj().imag), ValueError, "'y' cannot be passed: it is a negated view"),
        (lambda: k.axpy(x, x.to("meta")), ValueError, "'x' has memory"),
        (lambda: k.axpy(x, x, B=0), tilec.CompileError, r"kernels.tile:11:\d+: error"),
        (lambda: k.accumulate(x.clone(), x, count=-1), tilec.Error, "count is negative"),
        (lambda: tilec.load("absent.tile"), FileNotFoundError, "absent.tile"),
        (lambda: tilec.load(KERNELS, BM=64), TypeError, "no option 'BM'"),
        (lambda: tilec.load(KERNELS, target=90), TypeError, "'target' must be a string"),
        (lambda: tilec.load(KERNELS, target="sm_1"), (ValueError, tilec.Error), "sm_1"),
        (lambda: tilec.load(KERNELS, schedule="speed=11"), (ValueError, tilec.Error), "speed"),
        (lambda: tilec.compile(KERNELS), TypeError, "tilec.load reads a file"),
        (lambda: tilec.compile(str(KERNELS)), TypeError, "is a path, not source text"),
        (lambda: tilec.load(KERNELS.read_text()), TypeError, "tilec.compile takes source text"),
        (lambda: k.axpy[(1,)](x, x), TypeError, r"write axpy\(...\) with no \[grid\]"),
        (lambda: k.axpy(x, x, num_warps=4), TypeError, r"write 'grid\(..., warps=8"),
        (lambda: tilec.jit, AttributeError, "write '@tilec.kernel'"),
        (lambda: tilec.bfloat16, AttributeError, "write 'tilec.bf16'"),
        (lambda: tilec.compile("def f(:"), tilec.CompileError, "<source>:1:"),
        (lambda: tilec.compile("A = 1"), tilec.Error, "there is no kernel"),
    ],
)
def test_a_wrong_call(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.gpu
def test_devices_must_agree():
    for first, second in ((x.cuda(), x), (x, x.cuda()), (x.cuda(), x.numpy())):
        with pytest.raises(ValueError, match=r"'y' is on .*, but 'x' is on"):
            k.axpy(first, second)
