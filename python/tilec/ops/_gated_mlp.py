"""The gated MLP of a Llama, as one operator."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._elementwise import as_long_rows, swiglu, swiglu_backward_kernel
from tilec.ops._matmul import matmul, matmul_kernel
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

expand_kernel = standard("_gated_mlp", "expand")
expand_backward_kernel = standard("_gated_mlp", "expand_backward")
gate_kernel = standard("_gated_mlp", "apply_gate")
gate_backward_kernel = standard("_gated_mlp", "apply_gate_backward")


@operator
def gate_backward(dhidden: Tensor, gate: Tensor, up: Tensor, activation: str) -> tuple[Tensor, Tensor, Tensor]:
    dgate, dup, hidden = (gate.new_empty(gate.shape) for _ in range(3))
    tensors = as_long_rows(dhidden, gate, up, dgate, dup, hidden)
    if activation == "silu":
        swiglu_backward_kernel(*tensors)
    else:
        gate_backward_kernel(*tensors, activation=activation)
    return dgate, dup, hidden


@operator(backward=lambda grad, gate, up, activation: gate_backward(grad, gate, up, activation)[:2])
def apply_gate(gate: Tensor, up: Tensor, activation: str) -> Tensor:
    hidden = gate.new_empty(gate.shape)
    gate_kernel(*as_long_rows(gate, up, hidden), activation=activation)
    return hidden


def gated(gate: Tensor, up: Tensor, activation: str) -> Tensor:
    """`activation(gate) * up`, for tensors of one shape and type."""
    return swiglu(gate, up) if activation == "silu" else apply_gate(gate, up, activation)


@operator
def expand_backward(dgate: Tensor, dup: Tensor, w_gate: Tensor, w_up: Tensor) -> Tensor:
    return expand_backward_kernel(dgate, dup, w_gate, w_up)


def differentiate(
    grads: tuple[Tensor, None, None],
    output_1: Tensor,
    output_2: Tensor,
    needs: tuple[bool, ...],
    x: Tensor,
    w_gate: Tensor,
    w_up: Tensor,
    w_down: Tensor,
    activation: str,
) -> tuple[Tensor | None, ...]:
    dy = grads[0].contiguous()
    dgate, dup, hidden = gate_backward(matmul(dy, w_down), output_1, output_2, activation)
    dw_down = matmul(dy.T, hidden) if needs[3] else None
    del hidden
    return (
        expand_backward(dgate, dup, w_gate, w_up) if needs[0] else None,
        matmul(dgate.T, x) if needs[1] else None,
        matmul(dup.T, x) if needs[2] else None,
        dw_down,
    )


@operator(backward=differentiate, needed_for={"x": ("w_gate", "w_up")}, rehearse=1)
def gated_mlp_rows(
    x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor, activation: str, trains: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and if it `trains` the two projections, which the gradients need."""
    shape = x.shape[0], w_gate.shape[0]
    gate, up = (x.new_empty(shape if trains else 0) for _ in range(2))
    hidden = x.new_empty(shape)
    expand_kernel(x, w_gate, w_up, hidden, *((gate, up) if trains else ()), activation=activation)
    return matmul_kernel(hidden, w_down.T), gate, up


def gated_mlp(x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor, activation: str = "silu") -> Tensor:
    """`(activation(x @ w_gate.T) * (x @ w_up.T)) @ w_down.T`, in 16-bit floats."""
    trains = torch.is_grad_enabled() and any(each.requires_grad for each in (x, w_gate, w_up, w_down))
    y = gated_mlp_rows(as_rows(x), w_gate, w_up, w_down, activation, trains)[0]
    return y.view(*x.shape[:-1], w_down.shape[0])
