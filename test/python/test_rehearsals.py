"""An operator's first call has the kernels of its gradient compiled in the background."""

import time

import models
import pytest
import torch
from torch import Tensor

import tilec
from tilec import _kernel, _native, ops
from tilec.ops import _operator

SOURCE = """
@kernel
def count_and_triple(x: Tensor[f32, N], runs: InOut[i32, 1], y: Out[f32, N], B: const = tune(64, 256)):
    for n in grid(tiles(N, B)):
        y[n] = 3 * x[n]
    for _ in grid(1):
        runs[0] += 1
"""


@pytest.fixture(autouse=True)
def also_on_the_cpu(monkeypatch):
    monkeypatch.setattr(_operator, "can_rehearse", lambda tensor: True)


def make_triple(backward):
    @ops.operator(backward=backward, rehearse=1)
    def triple(x: Tensor) -> Tensor:
        return 3 * x

    return triple


def test_the_gradient_compiles_and_does_not_run(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEC_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("TILEC_CACHE_LIMIT", raising=False)
    kernel, runs = tilec.compile(SOURCE, simulate=True).count_and_triple, torch.zeros(1, dtype=torch.int32)
    x = torch.ones(100, requires_grad=True)
    y = make_triple(lambda grad: kernel(grad.contiguous(), runs))(x)
    for _ in range(3000):
        if any(tmp_path.rglob("*.tilebin")):
            break
        time.sleep(0.02)
    assert any(tmp_path.rglob("*.tilebin")) and runs.item() == 0 and kernel.count_variants() == 0
    y.sum().backward()
    assert x.grad.eq(3).all() and runs.item() == 1


def test_once_and_only_when_a_gradient_is_recorded():
    calls = []
    triple, x = make_triple(calls.append), torch.ones(4, requires_grad=True)
    triple(x.detach())
    with torch.no_grad():
        triple(x)
    assert not calls
    triple(x), triple(x)
    assert len(calls) == 1


def test_a_fault_waits_for_the_real_pass():
    kernel = tilec.compile(SOURCE).count_and_triple
    y = make_triple(lambda grad: kernel(grad, grad))(torch.ones(4, requires_grad=True))
    assert not _kernel.rehearsers
    with pytest.raises(TypeError, match="'runs'"):
        y.backward(torch.ones(4))


def test_a_model_rehearses_the_calls_that_it_will_make(monkeypatch):
    def outline(value):
        return (value.shape, value.stride(), value.dtype) if torch.is_tensor(value) else value

    def note(calls, kernel, args, kwargs):
        calls.add((kernel.__name__, *map(outline, (*args, *kwargs.values()))))

    def rehearse(kernel, args, kwargs, original=_native.rehearse):
        note(rehearsed, kernel, args, kwargs)
        return original(kernel, args, kwargs)

    def call(kernel, *args, **kwargs):
        note(made, kernel, args, kwargs)
        return _native.Callable.__call__(kernel, *args, **kwargs)

    rehearsed, made = set(), set()
    model = tilec.patch(models.narrow(models.build("qwen3")))
    for each in _operator.by_token.values():
        monkeypatch.setattr(each, "_unrehearsed", each._recipe[1].get("rehearse", 0))
    monkeypatch.setattr(_native, "rehearse", rehearse)
    monkeypatch.setattr(_kernel, "call_natively", call)
    model(**models.make_batch(model)).loss.backward()
    assert rehearsed <= made
    assert {name for name, *_ in rehearsed} >= {"attention_backward", "expand_backward", "mixed_norm_backward"}
