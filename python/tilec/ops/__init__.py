"""The standard library as PyTorch operators, and `operator`, which makes more."""

from tilec.ops._attention import attention
from tilec.ops._conv import conv2d
from tilec.ops._elementwise import add
from tilec.ops._linear_attention import based_attention, hedgehog_attention, mamba2
from tilec.ops._matmul import matmul
from tilec.ops._moe import combine_tokens, gather_tokens, grouped_matmul, route
from tilec.ops._operator import operator
from tilec.ops._quantized import int4_matmul, quantize, quantize_int4, scaled_matmul
from tilec.ops._softmax import softmax

__all__ = [
    "add",
    "attention",
    "based_attention",
    "combine_tokens",
    "conv2d",
    "gather_tokens",
    "grouped_matmul",
    "hedgehog_attention",
    "int4_matmul",
    "mamba2",
    "matmul",
    "operator",
    "quantize",
    "quantize_int4",
    "route",
    "scaled_matmul",
    "softmax",
]
