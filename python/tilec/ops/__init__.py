"""The standard library as PyTorch operators, and `operator`, which makes more."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("error: tilec.ops needs PyTorch 2.5 or later; run `pip install 'tilec[torch]'`") from error

from tilec.ops import _flops  # noqa: F401
from tilec.ops._attention import attention
from tilec.ops._conv import conv2d
from tilec.ops._cross_entropy import cross_entropy, cross_entropy_with_gradient
from tilec.ops._elementwise import add, dropout, swiglu
from tilec.ops._head import linear_cross_entropy
from tilec.ops._latent_attention import mla_decode
from tilec.ops._linear_attention import based_attention, gated_delta_rule, hedgehog_attention, mamba2
from tilec.ops._matmul import matmul
from tilec.ops._moe import combine_tokens, gather_tokens, grouped_matmul, route
from tilec.ops._norms import layer_norm, rms_norm
from tilec.ops._operator import operator
from tilec.ops._quantized import fp4_matmul, int4_matmul, quantize, quantize_fp4, quantize_int4, scaled_matmul
from tilec.ops._rotary import rotary
from tilec.ops._softmax import softmax

__all__ = [
    "add",
    "attention",
    "based_attention",
    "combine_tokens",
    "conv2d",
    "cross_entropy",
    "cross_entropy_with_gradient",
    "dropout",
    "fp4_matmul",
    "gated_delta_rule",
    "gather_tokens",
    "grouped_matmul",
    "hedgehog_attention",
    "int4_matmul",
    "layer_norm",
    "linear_cross_entropy",
    "mamba2",
    "matmul",
    "mla_decode",
    "operator",
    "quantize",
    "quantize_fp4",
    "quantize_int4",
    "rms_norm",
    "rotary",
    "route",
    "scaled_matmul",
    "softmax",
    "swiglu",
]
