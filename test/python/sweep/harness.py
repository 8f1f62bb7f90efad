"""Runs a case on memory that holds NaN wherever nothing should be read, and compares it with its reference."""

import itertools
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import torch

import tilec

BF16, F16, F32, F64, FP8 = torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.float8_e4m3fn
HALVES, FLOATS = (BF16, F16), (BF16, F16, F32, F64)
LEVELS = ("usual", "high", "low")
TOLERANCES = {BF16: 3e-2, F16: 4e-3, F32: 1e-4, F64: 1e-11}

CASES = {}


def case(dtypes, levels=LEVELS, **choices):
    """Registers `function(draw, **choice)`, which returns a `Call`, for each type, level and choice."""

    def register(function):
        for dtype, level, *chosen in itertools.product(dtypes, levels, *choices.values()):
            name = "-".join(map(str, (function.__name__, str(dtype).removeprefix("torch."), level, *chosen)))
            CASES[name] = function, Draw(dtype, level), dict(zip(choices, chosen, strict=True))
        return function

    return register


@dataclass
class Draw:
    dtype: torch.dtype
    level: str

    @property
    def size(self):
        limits = torch.finfo(self.dtype)
        return {"usual": 2.0, "high": limits.max, "low": 16 * limits.tiny}[self.level]

    def ends(self, *shape, room=1):
        """Values up to the size of the level. `room` is how much they may grow."""
        size = self.size / room if self.level == "high" else self.size
        return ((2 * torch.rand(shape, dtype=F64) - 1) * size).to(self.dtype)

    def usual(self, *shape, times=1.0, dtype=None):
        return (torch.randn(shape, dtype=F64) * times).to(dtype or self.dtype)


@dataclass
class Call:
    ours: Callable
    reference: Callable
    inputs: tuple
    wanted: tuple | None = None  # the inputs whose gradients are checked; by default all floats
    seed_size: float = 1  # of the results' gradients
    slack: float = 1
    deterministic: bool = False


def standard(module, name):
    return getattr(tilec.compile(f"from std.{module} import {name}"), name)


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def as_tuple(value):
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def surround(x, device):
    """A copy of `x` with NaN before it, after it and between its rows."""
    if not x.is_floating_point() or x.ndim == 0:
        return x.to(device)
    shape = 3, *x.shape[:-1], x.shape[-1] + 16
    room = torch.full(shape, torch.nan, device=device).to(x.dtype)
    return room[1, ..., : x.shape[-1]].copy_(x)


@contextmanager
def poisoned(device, deterministic=False):
    """PyTorch fills what it allocates with NaN under this setting. The interpreter does so for scratch."""
    if device == "cuda":
        stale = [torch.full((size,), torch.nan, device=device) for size in (2**24, *[2**17] * 16)]
        del stale
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with mock.patch("torch.are_deterministic_algorithms_enabled", return_value=deterministic):
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def assert_matches(got, want, tolerance, label):
    """Within `tolerance` of each value and of the typical one, which the type's least normal number bounds."""
    assert got.shape == want.shape, label
    if not got.is_floating_point():
        assert torch.equal(got.cpu().long(), want.long()), label
        return
    limits, got = torch.finfo(got.dtype), got.detach().cpu().double()
    want = torch.where(want.abs() > limits.max, want * torch.inf, want).detach()
    sizes = want.nan_to_num(0, 0, 0).abs()
    top = sizes.max().clamp(min=limits.tiny)
    typical = (top * (sizes / top).square().mean().sqrt()).clamp(min=limits.tiny)
    is_right = ((got - want).abs() <= tolerance * sizes + tolerance * typical) | (got == want)
    is_right |= got.isnan() & want.isnan()
    wrong = ~is_right
    assert not wrong.any(), f"{label}, at {wrong.nonzero()[:3].tolist()}: {got[wrong][:3]} for {want[wrong][:3]}"


def run(name, device):
    function, draw, chosen = CASES[name]
    torch.manual_seed(0)
    call = function(draw, **chosen)
    wanted = [i for i, x in enumerate(call.inputs) if x.is_floating_point()] if call.wanted is None else call.wanted
    exact = [x.double() if x.is_floating_point() else x for x in call.inputs]
    exact = [x.clone().requires_grad_(i in wanted) for i, x in enumerate(exact)]
    inputs = [surround(x, device).requires_grad_(i in wanted) for i, x in enumerate(call.inputs)]
    with poisoned(device, call.deterministic):
        got = as_tuple(call.ours(*inputs))
    want = as_tuple(call.reference(*exact))
    if wanted:
        places = [i for i, y in enumerate(got) if y.is_floating_point()]
        seeds = [draw.usual(*got[i].shape, times=call.seed_size, dtype=got[i].dtype) for i in places]
        with poisoned(device, call.deterministic):
            given = [surround(seed, device) for seed in seeds]
            got += torch.autograd.grad([got[i] for i in places], [inputs[i] for i in wanted], given)
        want += torch.autograd.grad([want[i] for i in places], [exact[i] for i in wanted], [s.double() for s in seeds])
    for index, pair in enumerate(zip(got, want, strict=True)):
        assert_matches(*pair, TOLERANCES[draw.dtype] * call.slack, f"result {index}")
