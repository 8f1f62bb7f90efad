"""Holds a kernel's derivatives to finite differences, and to each other."""

import torch
from torch.func import jvp, vjp


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def inner(lefts, rights):
    return sum((left * right).sum() for left, right in zip(lefts, rights, strict=True))


def assert_near(got, want, tolerance, what):
    for one, other in zip(got, want, strict=True):
        error, size = (one - other).abs().max(), 1 + other.abs().max()
        assert error <= tolerance * size, f"{what} is off by {error:.3g}, of {size:.3g}"


def find_slopes(call, inputs, tangents, step):
    ahead, behind = (call(*(x + sign * step * t for x, t in zip(inputs, tangents, strict=True))) for sign in (1, -1))
    return [(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)]


def check(function, inputs, step=1e-6, tolerance=1e-5):
    """The tangent is held to differences, and the gradient by each input to the tangent by that input alone."""
    call = lambda *given: as_tuple(function(*given))  # noqa: E731
    tangents = tuple(map(torch.randn_like, inputs))
    results, pull_back = vjp(call, *inputs)
    slopes = find_slopes(call, inputs, tangents, step)
    assert_near(jvp(call, inputs, tangents)[1], slopes, tolerance, "the tangent")
    cotangents = tuple(map(torch.randn_like, results))
    for index, gradient in enumerate(pull_back(cotangents)):
        alone = tuple(each * (place == index) for place, each in enumerate(tangents))
        wanted = inner(jvp(call, inputs, alone)[1], cotangents)
        assert_near([(gradient * tangents[index]).sum()], [wanted], 1e-9, f"the gradient by input {index}")


def find_gradients(function, inputs, seed=0):
    inputs = [each.detach().requires_grad_() for each in inputs]
    results, generator = as_tuple(function(*inputs)), torch.Generator().manual_seed(seed)
    cotangents = [torch.randn(each.shape, generator=generator).to(each) for each in results]
    return torch.autograd.grad(results, inputs, cotangents)
