"""Triton kernels as tutorials write them: with pointers and masks, and a few configurations to tune over."""

import torch
import triton
import triton.language as tl


@triton.jit
def vector_add(x, y, z, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def dropout(x, y, count, chance, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.where(tl.rand(seed, at) > chance, tl.load(x + at, at < count) / (1 - chance), 0)
    tl.store(y + at, kept, at < count)


@triton.autotune([triton.Config({}, num_warps=w) for w in (4, 8)], key=["rows", "cols"])
@triton.jit
def transpose(x, y, rows, cols, BLOCK: tl.constexpr):
    r = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    c = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[None, :]
    inside = (r < rows) & (c < cols)
    tl.store(y + c * rows + r, tl.load(x + r * cols + c, inside), inside)


@triton.autotune(
    [
        triton.Config({"BM": m, "BN": n, "BK": 64}, num_warps=w, num_stages=s)
        for m, n, w, s in [(128, 256, 8, 3), (256, 128, 8, 3), (128, 128, 4, 4), (64, 256, 4, 4)]
    ],
    key=["M", "N", "K"],
)
@triton.jit
def pointer_matmul(a, b, c, M, N, K, a_row, b_row, c_row, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    across = tl.cdiv(N, BN)
    down, right = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, tl.cdiv(M, BM), across, 8)
    m, n, k = down * BM + tl.arange(0, BM), right * BN + tl.arange(0, BN), tl.arange(0, BK)
    a += (m % M)[:, None] * a_row + k[None, :]
    b += k[:, None] * b_row + (n % N)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        total = tl.dot(tl.load(a, k[None, :] < K - done, 0), tl.load(b, k[:, None] < K - done, 0), total)
        a += BK
        b += BK * b_row
    tl.store(c + m[:, None] * c_row + n[None, :], total, (m < M)[:, None] & (n < N)[None, :])


@triton.autotune(
    [
        triton.Config({"BM": m, "BN": n}, num_warps=w, num_stages=s)
        for m, n, w, s in [(128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 3), (64, 64, 4, 3)]
    ],
    key=["S"],
)
@triton.jit
def pointer_attention(q, k, v, o, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * S * D
    features = tl.arange(0, D)[None, :]
    own = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + features
    query = tl.load(q + own)
    top, total = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32)
    result = tl.zeros((BM, D), tl.float32)
    for start in range(0, S, BN):
        others = head + (start + tl.arange(0, BN))[:, None] * D + features
        scores = tl.dot(query, tl.load(k + others).T)
        new = tl.maximum(top, tl.max(scores, 1) * scale)
        weights, fading = tl.exp2(scores * scale - new[:, None]), tl.exp2(top - new)
        total, top = total * fading + tl.sum(weights, 1), new
        result = tl.dot(weights.to(query.dtype), tl.load(v + others), result * fading[:, None])
    tl.store(o + own, result / total[:, None])


def run_elementwise(x: torch.Tensor, y: torch.Tensor) -> None:
    z, (rows, cols) = torch.empty_like(x), x.shape
    vector_add[(triton.cdiv(x.numel(), 1024),)](x, y, z, x.numel(), 1024)
    dropout[(triton.cdiv(x.numel(), 1024),)](x, z, x.numel(), 0.1, 123, 1024)
    transpose[(triton.cdiv(rows, 64), triton.cdiv(cols, 64))](x, z, rows, cols, 64)


def run_matmul(a: torch.Tensor, b: torch.Tensor) -> None:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    pointer_matmul[lambda p: (triton.cdiv(m, p["BM"]) * triton.cdiv(n, p["BN"]),)](a, b, c, m, n, k, k, n, n)


def run_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    heads, length, dim = q.shape
    o, scale = torch.empty_like(q), dim**-0.5 * 1.4426950408889634
    pointer_attention[lambda p: (length // p["BM"], heads)](q, k, v, o, length, scale, dim)
