"""Kernels that labs run. Each case is built at a production size, or at a small ragged one."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from entry import Attempt, Case, Op, bf16, compiled, f32, i32, in_f32, plain, randn, seeded, twin, uniform
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention


def mla_decode(small: bool, heads: int) -> Case:
    batch, length = (2, 150) if small else (128, 4096)
    pages = -(-length // 64)

    def inputs() -> tuple[Any, ...]:
        table = torch.randperm(batch * pages, dtype=i32).view(batch, pages)
        return (
            randn(batch, heads, 576),
            randn(batch * pages, 64, 576),
            table,
            torch.full([batch], length, dtype=i32),
            192**-0.5,
        )

    def unpaged(q: Tensor, cache: Tensor, table: Tensor, _: Tensor, scale: float) -> Callable[[], Tensor]:
        keys = cache[table].flatten(1, 2)[:, :length]
        return lambda: (q * scale @ keys.mT).softmax(-1) @ keys[..., :512]

    return Case(
        "mla_decode",
        inputs,
        in_f32(lambda *args: unpaged(*args)()),
        {"cublas, unpaged": unpaged, "triton": twin("mla_decode")},
        2 * batch * heads * length * 1088,
        tolerance=2e-2,
    )


def block_sparse_attention(small: bool) -> Case:
    heads, length, width = (2, 450, 2) if small else (32, 16384, 16)
    rows = -(-length // 128)
    row = torch.arange(rows)

    def inputs() -> tuple[Any, ...]:
        priority = torch.rand(1, heads, rows, rows, generator=seeded()).tril() + torch.eye(
            rows
        )  # The diagonal comes first.
        counts = (row + 1).clamp(max=width).expand(1, heads, rows).contiguous()
        return *(randn(1, heads, length, 128) for _ in range(3)), counts.int(), priority.topk(width).indices.int()

    def reference(q: Tensor, k: Tensor, v: Tensor, counts: Tensor, blocks: Tensor) -> Tensor:
        listed = ((blocks[..., None] == row) & (torch.arange(width) < counts[..., None])[..., None]).any(-2)
        block, results = torch.arange(length) // 128, []
        for h in range(heads):
            s = (q[0, h] * 128**-0.5 @ k[0, h].T).masked_fill_(~listed[0, h][block][:, block].tril(), -torch.inf)
            results.append(s.softmax(-1) @ v[0, h])
        return torch.stack(results)[None]

    fused = torch.compile(flex_attention, dynamic=False)

    def causal(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        return i >= j

    def flex(q: Tensor, k: Tensor, v: Tensor, counts: Tensor, blocks: Tensor) -> Callable[[], Any]:
        diagonal, full = F.pad(blocks[..., :1], (0, rows - 1)), F.pad(blocks[..., 1:], (0, rows - width + 1))
        mask = BlockMask.from_kv_blocks(
            torch.ones_like(counts), diagonal, counts - 1, full, mask_mod=causal, seq_lengths=(length, length)
        )
        return partial(fused, q, k, v, block_mask=mask)

    blocks = sum(min(r + 1, width) - 0.5 for r in range(rows))
    return Case("block_sparse_attention", inputs, in_f32(reference), {"flex": flex}, 4 * heads * blocks * 128**3)


def sink_attention(small: bool) -> Case:
    batch, length, heads, groups = (1, 300, 4, 2) if small else (4, 8192, 64, 8)

    def reference(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor) -> Tensor:
        k, v = (t.repeat_interleave(heads // groups, 2) for t in (k, v))
        results, position = [], torch.arange(length)
        for start in range(0, length, 256):
            m, n = slice(start, start + 256), slice(max(start - 128, 0), start + 256)
            gap = position[m, None] - position[n]
            s = torch.einsum("bmhd,bnhd->bhmn", q[:, m] / 8, k[:, n]).masked_fill((gap < 0) | (gap >= 128), -torch.inf)
            p = (s - torch.logaddexp(s.logsumexp(-1), sinks[:, None])[..., None]).exp()
            results.append(torch.einsum("bhmn,bnhd->bmhd", p, v[:, n]))
        return torch.cat(results, 1)

    @torch.compile(dynamic=False)  # type: ignore[untyped-decorator]
    def fused(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor, mask: BlockMask) -> Tensor:
        o, lse = flex_attention(
            *(t.transpose(1, 2) for t in (q, k, v)), block_mask=mask, enable_gqa=True, return_lse=True
        )
        return (o * (lse - sinks[:, None]).sigmoid()[..., None]).to(q.dtype).transpose(1, 2)

    def window(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        return (i >= j) & (i - j < 128)

    def flex(*inputs: Tensor) -> Callable[[], Any]:
        return partial(fused, *inputs, create_block_mask(window, None, None, length, length, inputs[0].device))

    return Case(
        "sink_attention",
        lambda: (*(randn(batch, length, h, 64) for h in (heads, groups, groups)), randn(heads, dtype=f32) + 3),
        in_f32(reference),
        {"flex": flex, "triton": twin("sink_attention")},
        4 * batch * heads * length * 128 * 64,
    )


def delta_inputs(*shape: int) -> tuple[Tensor, ...]:
    q, k = (F.normalize(randn(*shape, 128) + 0.3, dim=-1) for _ in range(2))
    return q, k, randn(*shape, 128), uniform(-0.1, 0, *shape), uniform(0, 1, *shape, dtype=bf16)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, gate: Tensor, beta: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    state = state * gate.exp()[..., None, None]
    state = state + k[..., None] * (v[..., None, :] - k[..., None, :] @ state) * beta[..., None, None]
    return (q[..., None, :] @ state)[..., 0, :] * 128**-0.5, state


def gated_delta(small: bool) -> Case:
    batch, length, heads = (1, 150, 2) if small else (4, 4096, 32)

    def reference(*inputs: Tensor) -> Tensor:
        state, o = torch.zeros(batch, heads, 128, 128), torch.empty_like(inputs[2])
        for t in range(length):
            o[:, t], state = delta_rule(*[*(x[:, t] for x in inputs), state])
        return o

    def fla(*inputs: Tensor) -> Tensor:
        return import_module("fla.ops.gated_delta_rule").chunk_gated_delta_rule(*inputs)[0]

    return Case(
        "gated_delta",
        lambda: delta_inputs(batch, length, heads),
        in_f32(reference),
        {"fla": plain(fla)},
        2 * batch * length * heads * 128 * (3 * 128 + 5 * 64),
        tolerance=2e-2,
    )


def gated_delta_step(small: bool) -> Case:
    shape = (2, 3) if small else (256, 32)

    def fla(q: Tensor, k: Tensor, v: Tensor, gate: Tensor, beta: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        o, state = import_module("fla.ops.gated_delta_rule").fused_recurrent_gated_delta_rule(
            q[:, None],
            k[:, None],
            v[:, None],
            gate[:, None],
            beta=beta[:, None],
            initial_state=state,
            output_final_state=True,
        )
        return o[:, 0], state

    return Case(
        "gated_delta_step",
        lambda: (*delta_inputs(*shape), randn(*shape, 128, 128, dtype=f32)),
        in_f32(delta_rule),
        {"fla": plain(fla)},
    )


def mamba2(small: bool) -> Case:
    batch, length, heads, groups = (1, 150, 4, 2) if small else (4, 4096, 128, 8)

    def inputs() -> tuple[Any, ...]:
        return (
            randn(batch, length, heads, 64),
            uniform(0.001, 0.1, batch, length, heads),
            uniform(-4, -0.1, heads),
            randn(batch, length, groups, 128),
            randn(batch, length, groups, 128),
        )

    def reference(x: Tensor, dt: Tensor, rate: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
        into, out_of = (t.repeat_interleave(heads // groups, 2) for t in (into, out_of))
        state, y, decay, x = (
            torch.zeros(batch, heads, 128, 64),
            torch.empty_like(x),
            (dt * rate).exp(),
            x * dt[..., None],
        )
        for t in range(length):
            state = (state * decay[:, t, :, None, None]).addcmul_(into[:, t, :, :, None], x[:, t, :, None])
            y[:, t] = (out_of[:, t, :, None] @ state)[:, :, 0]
        return y

    def fla(x: Tensor, dt: Tensor, rate: Tensor, into: Tensor, out_of: Tensor) -> Callable[[], Tensor]:
        q, k = (t.repeat_interleave(heads // groups, 2) for t in (out_of, into))
        v, gate, op = (x * dt[..., None]).to(x.dtype), dt * rate, import_module("fla.ops.simple_gla").chunk_simple_gla
        return lambda: op(q, k, v, gate, scale=1.0)[0]

    return Case(
        "mamba2",
        inputs,
        in_f32(reference),
        {"fla, ungrouped": fla, "triton": twin("mamba2")},
        2 * batch * length * heads * 64 * (2 * 128 + 64),
    )


def selective_scan(small: bool) -> Case:
    batch, channels, length = (1, 3, 300) if small else (4, 4096, 2048)

    def inputs() -> tuple[Any, ...]:
        return (
            randn(batch, channels, length),
            uniform(0.001, 0.1, batch, channels, length, dtype=bf16),
            uniform(-16, -1, channels, 16),
            randn(batch, 16, length),
            randn(batch, 16, length),
        )

    def reference(x: Tensor, dt: Tensor, rate: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
        state, y = torch.zeros(batch, channels, 16), torch.empty_like(x)
        for t in range(length):
            step = dt[..., t, None]
            state = state * (step * rate).exp() + step * x[..., t, None] * into[:, None, :, t]
            y[..., t] = (state * out_of[:, None, :, t]).sum(-1)
        return y

    return Case("selective_scan", inputs, in_f32(reference), {"triton": twin("selective_scan")})


def causal_conv1d(small: bool) -> Case:
    batch, length, channels = (2, 45, 136) if small else (4, 4096, 8192)

    def shifted(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, 3, 0))
        return F.silu(bias + sum(padded[:, i : i + length].float() * w[:, i] for i in range(4))).to(x.dtype)

    def fla(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return import_module("fla.modules.causal_conv1d").causal_conv1d(x, w, bias, activation="silu")[0]

    return Case(
        "causal_conv1d",
        lambda: (randn(batch, length, channels), randn(channels, 4), randn(channels)),
        in_f32(shifted),
        {"fla": plain(fla), "inductor": compiled(shifted)},
    )


def linear_cross_entropy(small: bool) -> Case:
    tokens, width, vocabulary = (150, 128, 600) if small else (4096, 4096, 128256)

    def unfused(x: Tensor, w: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy((x @ w.T).float(), target, reduction="none")

    return Case(
        "linear_cross_entropy",
        lambda: (
            randn(tokens, width),
            randn(vocabulary, width, scale=2 * width**-0.5),
            torch.randint(vocabulary, [tokens]),
        ),
        in_f32(unfused),
        {"inductor": compiled(unfused)},
        2 * tokens * width * vocabulary,
    )


def moe(small: bool, tokens: int) -> Case:
    tokens, width, inner, experts = (min(tokens // 64, 40), 128, 128, 10) if small else (tokens, 2048, 768, 128)

    def inputs() -> tuple[Any, ...]:
        weights, choices = torch.randn(tokens, experts, generator=seeded()).topk(8)
        ends = choices.flatten().bincount(minlength=experts).cumsum(0)
        return (
            randn(tokens, width),
            randn(experts, 2 * inner, width, scale=width**-0.5),
            randn(experts, width, inner, scale=inner**-0.5),
            weights.softmax(-1).flatten(),
            choices.flatten().argsort(stable=True).int(),
            ends.int(),
        )

    def reference(x: Tensor, w_in: Tensor, w_out: Tensor, weights: Tensor, order: Tensor, ends: Tensor) -> Tensor:
        y = torch.zeros_like(x)
        for e, pairs in enumerate(order.tensor_split(ends[:-1].tolist())):
            gate, up = (x[pairs // 8] @ w_in[e].T).chunk(2, -1)
            y.index_add_(0, pairs // 8, F.silu(gate) * up @ w_out[e].T * weights[pairs, None])
        return y

    @torch.compile(dynamic=False)  # type: ignore[untyped-decorator]
    def grouped(
        x: Tensor, w_in: Tensor, w_out: Tensor, weights: Tensor, order: Tensor, ends: Tensor, place: Tensor
    ) -> Tensor:
        gate, up = torch._grouped_mm(x[order // 8], w_in.mT, ends).chunk(2, -1)
        parts = torch._grouped_mm(F.silu(gate) * up, w_out.mT, ends)
        total: Tensor = sum(parts[place[i::8]] * weights[i::8, None] for i in range(8))
        return total.to(x.dtype)

    return Case(
        "moe",
        inputs,
        in_f32(reference),
        {"grouped_mm": lambda *args: partial(grouped, *args, args[4].argsort())},
        6 * tokens * 8 * width * inner,
    )


def four_bit_matmul(kernel: str, m: int, n: int, k: int, extras: Callable[[], tuple[Tensor, ...]], expand: Op) -> Case:
    def weights(packed: Tensor, *rest: Tensor) -> Tensor:
        return expand(torch.stack([packed & 15, packed >> 4], -1).flatten(1).int(), *rest).flatten(1).to(bf16)

    fused = torch.compile(weights, dynamic=False)
    peers = {"inductor + cublas": plain(lambda x, *w: x @ fused(*w).T)}
    if m <= 64:  # Where memory binds, 4-bit weights are pointless unless they beat 16-bit ones.
        peers["cublas, 16-bit weights"] = lambda x, *w: partial(torch.matmul, x, weights(*w).T)
    return Case(
        kernel,
        lambda: (randn(m, k), torch.randint(256, [n, k // 2], dtype=torch.uint8), *extras()),
        lambda x, *w: x.float() @ weights(*w).float().T,
        peers,
        2 * m * n * k,
    )


def mxfp4_matmul(small: bool, m: int, n: int) -> Case:
    m, n, k = (min(m, 70), 136, 320) if small else (m, n, 8192)
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
    case = four_bit_matmul(
        "mxfp4_matmul",
        m,
        n,
        k,
        lambda: (torch.randint(118, 124, [n, k // 32], dtype=torch.uint8),),
        lambda codes, scales: levels[codes].view(n, -1, 32) * (scales.float() - 127).exp2()[..., None],
    )
    case.peers["triton"] = twin("mxfp4_matmul")
    return case


def nf4_matmul(small: bool) -> Case:
    m, n, k = (70, 136, 320) if small else (4096, 8192, 8192)
    return four_bit_matmul(
        "nf4_matmul",
        m,
        n,
        k,
        lambda: (uniform(0.01, 0.1, n, k // 64), torch.linspace(-0.93, 0.93, 16).erfinv()),
        lambda codes, scales, levels: levels[codes].view(n, -1, 64) * scales[..., None],
    )


def lora_inputs(tokens: int, width: int, adapters: int, routing: Tensor) -> tuple[Tensor, ...]:
    return (
        randn(tokens, width),
        randn(adapters, 16, width, scale=width**-0.5),
        randn(adapters, width, 16, scale=0.25),
        routing.int(),
        randn(tokens, width),
    )


def lora_prefill(small: bool) -> Case:
    tokens, width, adapters = (150, 264, 3) if small else (16384, 4096, 32)
    shares = (torch.rand(adapters, generator=seeded()) + 0.2).cumsum(0)
    ends = (shares / shares[-1] * tokens).round()
    longest = int(ends.diff(prepend=torch.zeros(1)).max())

    def reference(x: Tensor, down: Tensor, up: Tensor, ends: Tensor, y: Tensor) -> Tensor:
        return y + torch.cat([rows @ down[a].T @ up[a].T for a, rows in enumerate(x.tensor_split(ends[:-1].tolist()))])

    def grouped(x: Tensor, down: Tensor, up: Tensor, ends: Tensor, y: Tensor) -> Tensor:
        return y.add_(torch._grouped_mm(torch._grouped_mm(x, down.mT, ends), up.mT, ends))

    return Case(
        "lora.lora_prefill",
        lambda: lora_inputs(tokens, width, adapters, ends),
        in_f32(reference),
        {"grouped_mm": plain(grouped), "triton": lambda *args: twin("lora_prefill")(*args, longest)},
        4 * tokens * width * 16,
        updates=(4,),
    )


def lora_decode(small: bool) -> Case:
    tokens, width, adapters = (6, 600, 3) if small else (256, 4096, 64)

    def gathered(x: Tensor, down: Tensor, up: Tensor, ids: Tensor, y: Tensor) -> Tensor:
        return y.add_((up[ids] * (down[ids].float() * x[:, None]).sum(-1)[:, None]).sum(-1))

    return Case(
        "lora.lora_decode",
        lambda: lora_inputs(tokens, width, adapters, torch.randperm(tokens) % adapters),
        in_f32(gathered),
        {"inductor": compiled(gathered), "triton": twin("lora_decode")},
        updates=(4,),
    )


def sample_top_k(small: bool) -> Case:
    batch, vocabulary = (3, 5000) if small else (256, 128256)

    def eager(logits: Tensor, coins: Tensor, p: float) -> Tensor:
        best, ids = logits.topk(50)
        mass = best.softmax(-1)
        running = mass.cumsum(-1)
        kept = (mass * (running - mass < p)).sum(-1)
        return ids.gather(1, (running <= (coins * kept)[:, None]).sum(-1, keepdim=True))[:, 0]

    return Case(
        "sampling.sample_top_k",
        lambda: (randn(batch, vocabulary, scale=3, dtype=f32), uniform(0, 1, batch), 0.9),
        eager,
        {"torch.topk": plain(eager)},
        tolerance=0,
    )


def top_p_filter(small: bool) -> Case:
    batch, vocabulary = (2, 5000) if small else (256, 128256)

    def eager(logits: Tensor, p: float) -> Tensor:
        mass = logits.softmax(-1)
        ordered = mass.sort(descending=True).values
        kept = mass * (mass >= ordered.gather(1, (ordered.cumsum(-1) < p).sum(-1, keepdim=True)))
        return kept / kept.sum(-1, keepdim=True)

    return Case(
        "sampling.top_p_filter",
        lambda: (randn(batch, vocabulary, scale=3, dtype=f32), 0.9),
        eager,
        {"torch.sort": plain(eager)},
    )


def gram(small: bool) -> Case:
    m, k = (400, 136) if small else (4096, 14336)
    return Case(
        "gram",
        lambda: (randn(m, k),),
        in_f32(lambda x: x @ x.T),
        {"cublas, both halves": plain(lambda x: x @ x.T), "triton": twin("gram")},
        m * (m + 1) * k,
    )


def triangle(small: bool) -> Case:
    n, channels = (72, 16) if small else (768, 128)

    def batched(a: Tensor, b: Tensor) -> Tensor:
        return (a.permute(2, 0, 1).contiguous() @ b.permute(2, 0, 1).contiguous().mT).permute(1, 2, 0).contiguous()

    return Case(
        "triangle",
        lambda: (randn(n, n, channels), randn(n, n, channels)),
        in_f32(batched),
        {"eager": plain(batched), "inductor": compiled(batched)},
        2 * n**3 * channels,
    )


def group_norm_silu(small: bool) -> Case:
    batch, pixels = (2, 70) if small else (16, 128 * 128)

    def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.silu(F.group_norm(x.mT, 32, weight, bias)).mT.contiguous()

    def reshaped(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        v = x.float()
        mean, square = (t.mean(1).view(batch, 32, 10).mean(-1).repeat_interleave(10, 1)[:, None] for t in (v, v * v))
        return F.silu((v - mean) * (square - mean * mean + 1e-5).rsqrt() * weight + bias).to(x.dtype)

    return Case(
        "group_norm.group_norm_silu",
        lambda: (randn(batch, pixels, 320) + 0.5, randn(320), randn(320)),
        in_f32(eager),
        {"inductor": compiled(eager), "inductor, by hand": compiled(reshaped)},
        traffic=3 * batch * pixels * 320 * 2,
    )  # x exceeds L2, and is counted twice.


def adamw(small: bool) -> Case:
    size = 3000 if small else 4096 * 14336
    step = torch.tensor(10.0)

    def eager(p: Tensor, g: Tensor, m: Tensor, v: Tensor, t: int, lr: float) -> tuple[Tensor, ...]:
        m.lerp_(g, 0.1), v.lerp_(g * g, 0.05)
        return p.mul_(1 - lr * 0.1).sub_(lr / (1 - 0.9**t) * m / ((v / (1 - 0.95**t)).sqrt() + 1e-8)), m, v

    def fused(p: Tensor, g: Tensor, m: Tensor, v: Tensor, _: int, lr: float) -> None:
        torch._fused_adamw_(
            [p],
            [g],
            [m],
            [v],
            [],
            [step],
            lr=lr,
            beta1=0.9,
            beta2=0.95,
            weight_decay=0.1,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    return Case(
        "adamw",
        lambda: (*(randn(size, dtype=f32) for _ in range(3)), uniform(0.1, 1, size), 10, 0.1),
        eager,
        {"torch fused": plain(fused), "inductor": compiled(eager)},
        updates=(0, 2, 3),
        tolerance=1e-5,
    )


def wave(small: bool) -> Case:
    n = 20 if small else 512

    def shifted(now: Tensor, before: Tensor, speed: Tensor) -> Tensor:
        padded, laplacian = F.pad(now, (4,) * 6), -205 / 24 * now
        for r, weight in enumerate((8 / 5, -1 / 5, 8 / 315, -1 / 560), 1):
            for z, y, x in ((r, 0, 0), (-r, 0, 0), (0, r, 0), (0, -r, 0), (0, 0, r), (0, 0, -r)):
                laplacian = laplacian + weight * padded[4 + z : 4 + z + n, 4 + y : 4 + y + n, 4 + x : 4 + x + n]
        return 2 * now - before + speed * laplacian

    return Case(
        "wave",
        lambda: tuple(randn(n, n, n, dtype=f32) for _ in range(3)),
        shifted,
        {"inductor": compiled(shifted), "triton": twin("wave")},
        tolerance=1e-5,
    )


def fft(small: bool) -> Case:
    def library(x: Tensor) -> Tensor:
        return torch.view_as_real(torch.fft.fft(torch.view_as_complex(x)))

    return Case(
        "fft",
        lambda: (randn(1 if small else 8192, 4096, 2, dtype=f32),),
        library,
        {"cufft": plain(library)},
        tolerance=1e-4,
    )


CASES: dict[str, Callable[[bool], Case]] = {
    "mla_decode-h128": partial(mla_decode, heads=128),
    "mla_decode-h16": partial(mla_decode, heads=16),
    "moe-8192": partial(moe, tokens=8192),
    "moe-128": partial(moe, tokens=128),
    "mxfp4_matmul-16": partial(mxfp4_matmul, m=16, n=28672),
    "mxfp4_matmul-4096": partial(mxfp4_matmul, m=4096, n=8192),
} | {
    build.__name__: build
    for build in (
        nf4_matmul,
        block_sparse_attention,
        sink_attention,
        gated_delta,
        gated_delta_step,
        mamba2,
        selective_scan,
        causal_conv1d,
        linear_cross_entropy,
        lora_prefill,
        lora_decode,
        sample_top_k,
        top_p_filter,
        gram,
        triangle,
        group_norm_silu,
        adamw,
        wave,
        fft,
    )
}


UNEQUAL = {"top_p_filter"}  # Its peer has another algorithm, so it is left out of the mean.

MXFP4 = {
    "brackets": Attempt("four_bits.mxfp4"),
    "swapped": Attempt("four_bits.mxfp4", constants={"swap": True}),
    "swapped, bits": Attempt("four_bits.mxfp4", constants={"swap": True, "bits": True}),
}
ATTEMPTS: dict[str, dict[str, Attempt]] = {
    "mla_decode-h128": {"two loads": Attempt("mla_decode.two_loads")},
    "mla_decode-h16": {
        "two loads": Attempt("mla_decode.two_loads"),
        "transposed": Attempt("mla_decode.transposed", constants={"BH": 16}),
    },
    "moe-8192": {"row by row": Attempt("moe.row_by_row")},
    "mxfp4_matmul-16": MXFP4,
    "mxfp4_matmul-4096": MXFP4,
    "nf4_matmul": {"table in a tile": Attempt("four_bits.nf4")},
    "sink_attention": {"packed heads": Attempt("sink_attention.packed_heads")},
    "gated_delta": {"transposed": Attempt("chunked.gated_delta")},
    "gated_delta_step": {"sums": Attempt("gated_delta_step.sums"), "4 warps": Attempt(schedule="warps=4")},
    "mamba2": {"sums apart": Attempt("chunked.mamba2")},
    "selective_scan": {"step by step": Attempt("selective_scan.step_by_step")},
    "linear_cross_entropy": {"target apart": Attempt("linear_cross_entropy.target_apart")},
    "lora_prefill": {"two grids": Attempt("lora.two_grids")},
    "lora_decode": {"sums": Attempt("lora.sums"), "8 warps": Attempt(schedule="warps=8")},
    "sample_top_k": {"prefiltered": Attempt("top_k.prefiltered")},
    "triangle": {"three passes": Attempt("triangle.three_passes")},
    "group_norm_silu": {"by channel": Attempt("group_norm.by_channel")},
    "wave": {"8 warps": Attempt(schedule="warps=8")},
}
