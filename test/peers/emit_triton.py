"""Compiles small Triton kernels for GPUs that need not be present, with their right answers.

    python3 emit_triton.py OUT sm_100 gfx950 [--only REGEX]     # needs triton 3.9 and NumPy

Triton's code runs daily on real Blackwell and CDNA parts, so a simulator that gets these answers from
it reads those machines as Triton does. For each case, OUT/TARGET holds

    CASE.ptx and .cubin, or CASE.amdgcn and .hsaco     the code; .llir is the LLVM IR behind it
    CASE.json     the entry, threads, CTAs, cluster size, dynamic shared bytes and arguments in order
    CASE.npz      each buffer as raw bits, and `expected`: what the buffer `out` must then hold

Grids have one dimension. A `map` is a tensor map of the buffer, with its box outermost first. Matmuls
are exact, since their inputs are small; attention has an absolute `tolerance`. families.py has more
cases for AMD.
"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.language as tl
from cases import E2M1, RANDOM, Buffer, Case, encode, make_buffer
from families import list_family_cases
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@triton.jit
def pointer_matmul(a, b, out, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) // (n // BN) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(0) % (n // BN) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), out.dtype.element_ty)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows * k + depth[None, :], depth[None, :] < k, 0.0)
        right = tl.load(b + depth[:, None] * n + columns, depth[:, None] < k, 0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(out + rows * n + columns, total)


@triton.jit
def mapped_matmul(a, b, out, m, n, k, ROLES: tl.constexpr):
    BM: tl.constexpr = out.block_shape[0]
    BN: tl.constexpr = out.block_shape[1]
    for item in tl.range(
        tl.program_id(0), (m // BM) * (n // BN), tl.num_programs(0), flatten=ROLES, warp_specialize=ROLES
    ):
        row, column = item // (n // BN) * BM, item % (n // BN) * BN
        total = tl.zeros((BM, BN), tl.float32)
        for start in range(0, k, a.block_shape[1]):
            total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
        out.store([row, column], total)


@gluon.jit
def paired_matmul(a, b, out, k, LOAD: gl.constexpr):
    """`cta_group::2`, for which `num_ctas=2` in plain Triton is not enough."""
    BM: gl.constexpr = a.block_shape[0]
    BN: gl.constexpr = b.block_shape[0]
    left = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    right = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    layout: gl.constexpr = blackwell.TensorMemoryLayout((BM // 2, BN), 1, [[1, 0]], two_ctas=True)
    total = blackwell.allocate_tensor_memory(gl.float32, [BM, BN], layout)
    full, empty = mbarrier.allocate_mbarrier(two_ctas=True), mbarrier.allocate_mbarrier()
    mbarrier.init(full, 1)
    mbarrier.init(empty, 1)
    for step in range(k // 64):
        mbarrier.expect(full, (BM + BN) * 64)
        tma.async_load(a, [0, step * 64], full, left)
        tma.async_load(b, [0, step * 64], full, right)
        mbarrier.wait(full, step % 2)
        blackwell.tcgen05_mma(left, right.permute((1, 0)), total, use_acc=step > 0, mbarriers=[empty])
        mbarrier.wait(empty, step % 2)
    values = total.load(total.get_reg_layout(instr_variant=LOAD))
    rows = gl.arange(0, BM, gl.SliceLayout(1, values.type.layout))[:, None]
    gl.store(out + rows * BN + gl.arange(0, BN, gl.SliceLayout(0, values.type.layout))[None, :], values)


@triton.jit
def scaled_matmul(a, b, a_scales, b_scales, out, k, FORMAT: tl.constexpr, BLOCK: tl.constexpr, IN_CHUNKS: tl.constexpr):
    PER_BYTE: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    SCALES: tl.constexpr = 128 * PER_BYTE // BLOCK
    lines = tl.arange(0, 128)[:, None]
    total = tl.zeros((128, 128), tl.float32)
    for step in range(k // (128 * PER_BYTE)):
        places = lines * (k // PER_BYTE) + step * 128 + tl.arange(0, 128)[None, :]
        if IN_CHUNKS:
            corner = [0, 0, step * (SCALES // 4), 0, 0]
            left = a_scales.load(corner).reshape(1, SCALES // 4, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(128, SCALES)
            right = b_scales.load(corner).reshape(1, SCALES // 4, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(128, SCALES)
        else:
            offsets = lines * (k // BLOCK) + step * SCALES + tl.arange(0, SCALES)[None, :]
            left, right = tl.load(a_scales + offsets), tl.load(b_scales + offsets)
        total = tl.dot_scaled(tl.load(a + places), left, FORMAT, tl.load(b + places).T, right, FORMAT, total)
    tl.store(out + lines * 128 + tl.arange(0, 128)[None, :], total)


@triton.jit
def attention(q, k, v, out, keys, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM)[:, None]) * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + rows)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    weight, total = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for start in range(0, keys, BN):
        places = (start + tl.arange(0, BN)[:, None]) * D + tl.arange(0, D)[None, :]
        scores = tl.dot(queries, tl.load(k + places).T) * 0.125
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        peak, weight = new_peak, weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(queries.dtype), tl.load(v + places), total * decay[:, None])
    tl.store(out + rows, total / weight[:, None])


def make_matmul(
    element: str, tile: tuple[int, int, int], *, mapped: bool = False, roles: bool = False, **options: Any
) -> Case:
    bm, bn, bk = tile
    m, n, k = 2 * bm, 2 * bn, 6 * bk - 16
    a, b, out = RANDOM.integers(-3, 4, (m, k)), RANDOM.integers(-3, 4, (k, n)), np.zeros((m, n), np.float32)
    if not mapped:
        return Case(
            pointer_matmul,
            {
                "a": Buffer(element, encode(a, element)),
                "b": Buffer(element, encode(b, element)),
                "out": make_buffer(out, {"i8": "i32", "fp64": "fp64"}.get(element, "fp32")),
                "n": n,
                "k": k,
            },
            {"BM": bm, "BN": bn, "BK": bk},
            a @ b,
            4,
            options,
        )
    return Case(
        mapped_matmul,
        {
            "a": Buffer(element, encode(a, element), (bm, bk)),
            "b": Buffer(element, encode(b.T.copy(), element), (bn, bk)),
            "out": Buffer("fp32", out, (bm, bn)),
            "m": m,
            "n": n,
            "k": k,
        },
        {"ROLES": roles},
        a @ b,
        1 if roles else 2,
        options,
    )


def make_paired(rows: int, load: str) -> Case:
    a, b = RANDOM.integers(-3, 4, (rows, 256)), RANDOM.integers(-3, 4, (128, 256))
    return Case(
        paired_matmul,
        {
            "a": Buffer("bf16", encode(a, "bf16"), (rows, 64)),
            "b": Buffer("bf16", encode(b, "bf16"), (128, 64)),
            "out": Buffer("fp32", np.zeros((rows, 128), np.float32)),
            "k": 256,
        },
        {"LOAD": load},
        a @ b.T,
        options={"num_ctas": 2},
    )


def make_scaled(form: str, block: int, *, in_chunks: bool = False, **options: int) -> Case:
    """Blocks of 32 have power-of-two scales (MX), and blocks of 16 have e4m3 ones (NVFP4)."""
    k = 1024
    arguments: dict[str, Buffer | int] = {"out": Buffer("fp32", np.zeros((128, 128), np.float32)), "k": k}
    values = []
    for name in "ab":
        codes, powers = RANDOM.integers(0, 16, (128, k)), RANDOM.integers(-1, 2, (128, k // block))
        values.append(E2M1[codes] * np.repeat(2.0**powers, block, 1))
        arguments[name] = (
            Buffer("u8", (codes[:, ::2] | codes[:, 1::2] << 4).astype(np.uint8))
            if form == "e2m1"
            else Buffer("fp8e4nv", encode(E2M1[codes], "fp8e4nv"))
        )
        scales = (
            Buffer("u8", (powers + 127).astype(np.uint8))
            if block == 32
            else Buffer("fp8e4nv", encode(2.0**powers, "fp8e4nv"))
        )
        if in_chunks:
            scales.bits = scales.bits.reshape(4, 32, -1, 4).transpose(2, 1, 0, 3).reshape(1, 1, -1, 2, 256)
            scales.box = (1, 1, (64 if form == "e2m1" else 32) // block, 2, 256)
        arguments[f"{name}_scales"] = scales
    return Case(
        scaled_matmul,
        arguments,
        {"FORMAT": form, "BLOCK": block, "IN_CHUNKS": in_chunks},
        values[0] @ values[1].T,
        options={"num_stages": 2, **options},
    )


def make_attention(queries: int) -> Case:
    q, k, v = (RANDOM.integers(-8, 9, (length, 128)) / 4 for length in (queries, 256, 256))
    powers = np.exp2(q @ k.T / 8)
    inputs = {"q": q, "k": k, "v": v}
    arguments: dict[str, Buffer | int] = {name: Buffer("bf16", encode(x, "bf16")) for name, x in inputs.items()}
    arguments |= {"out": Buffer("fp32", np.zeros(q.shape, np.float32)), "keys": len(k)}
    return Case(
        attention,
        arguments,
        {"D": 128, "BM": queries, "BN": 64},
        powers @ v / powers.sum(1, keepdims=True),
        options={"num_stages": 2},
        tolerance=0.01,
    )


def list_amd_cases(target: str) -> Iterator[tuple[str, Case]]:
    yield "matmul_256", make_matmul("bf16", (256, 256, 64), num_warps=8, matrix_instr_nonkdim=16)
    yield "matmul_global", replace(make_matmul("bf16", (64, 64, 64)), is_small=False)
    yield "matmul_spills", make_matmul("bf16", (128, 128, 64), waves_per_eu=6)
    yield "matmul_fp64", make_matmul("fp64", (32, 32, 32))
    small = ("fp8e4b8", "fp8e5b16") if target == "gfx942" else ("fp8e4nv", "fp8e5")
    for size in (16, 32):  # Triton multiplies `fp32` as xf32 on gfx942.
        for element in ("fp16", "i8", "fp32", *small):
            depth = 32 if element == "fp32" else 128
            yield f"matmul_{element}_{size}", make_matmul(element, (64, 64, depth), matrix_instr_nonkdim=size)
    if target == "gfx942":
        yield "matmul_lds", replace(make_matmul("fp32", (64, 64, 32)), loads_to_lds=True)
    else:
        yield "mxfp8_16", make_scaled("e4m3", 32, matrix_instr_nonkdim=16)
        yield "mxfp4_16", make_scaled("e2m1", 32, matrix_instr_nonkdim=16)
    yield from list_family_cases(small)


def list_cases(target: str) -> Iterator[tuple[str, Case]]:
    yield "matmul", make_matmul("bf16", (128, 128, 64))
    yield "matmul_64", make_matmul("bf16", (64, 64, 32))
    yield "matmul_fp8", make_matmul("fp8e4b8" if target == "gfx942" else "fp8e4nv", (128, 128, 128), num_stages=2)
    yield "attention", make_attention(128)
    yield "attention_64", make_attention(64)
    if target.startswith("gfx"):
        yield from list_amd_cases(target)
    elif target != "sm_89":
        yield "matmul_tma", make_matmul("bf16", (128, 128, 32), mapped=True)
    if target in ("sm_100", "sm_103"):
        yield "matmul_roles", make_matmul("bf16", (128, 128, 64), mapped=True, roles=True)
        yield "matmul_pair", make_paired(256, "16x256b")
        yield "matmul_pair_128", make_paired(128, "32x32b")
        yield "mxfp8_chunks", make_scaled("e4m3", 32, in_chunks=True)
        yield "nvfp4_chunks", make_scaled("e2m1", 16, in_chunks=True)
    if target in ("sm_100", "sm_103", "sm_120", "gfx950"):
        yield "mxfp8", make_scaled("e4m3", 32)
        yield "mxfp4", make_scaled("e2m1", 32)
    if target in ("sm_100", "sm_103", "sm_120"):
        yield "nvfp4", make_scaled("e2m1", 16)


def compile_case(case: Case, target: str) -> Any:
    signature: dict[str, str] = {}
    facts: dict[tuple[int], list[list[Any]]] = {}
    is_amd = target.startswith("gfx")
    for index, name in enumerate(case.kernel.arg_names):
        value = case.arguments.get(name)
        if value is None:
            signature[name] = "constexpr"
        elif isinstance(value, Buffer) and value.box:
            layout = f",{gl.NVMMASharedLayout(128, 16, cga_layout=[[1, 0]])!r}" if case.kernel.is_gluon() else ""
            signature[name] = f"tensordesc<{value.element}{list(value.box)}{layout}>"
        else:
            signature[name] = f"*{value.element}" if isinstance(value, Buffer) else "i32"
            facts[(index,)] = [["tt.divisibility", 16]]
            if is_amd and case.is_small and isinstance(value, Buffer):
                facts[(index,)].append(["tt.pointer_range", 32])
    gpu = GPUTarget("hip", target, 64) if is_amd else GPUTarget("cuda", int(target[3:]), 32)
    source = GluonASTSource if case.kernel.is_gluon() else ASTSource
    with triton.knobs.amd.scope():
        if case.loads_to_lds:
            triton.knobs.amd.use_async_copy = True
        return triton.compile(source(case.kernel, signature, case.constants, facts), gpu, case.options)


def list_arguments(case: Case, metadata: Any) -> Iterator[dict[str, Any]]:
    """A descriptor is a tensor map, then its extents and strides. Two scratch pointers come last."""
    maps = iter(getattr(metadata, "tensordesc_meta", None) or ())
    for name in case.kernel.arg_names:
        value = case.arguments.get(name)
        if isinstance(value, int):
            yield {"i32": value}
        elif value and not value.box:
            yield {"pointer": name}
        elif value:
            chosen = next(maps)
            yield {"map": name, "box": list(chosen["block_size"]), "swizzle_bytes": (0, 32, 64, 128)[chosen["swizzle"]]}
            yield from ({"i32": extent} for extent in value.bits.shape)
            yield from ({"i64": stride // value.bits.itemsize} for stride in value.bits.strides)
    yield from ({"i64": 0}, {"i64": 0})


def emit(case: Case, target: str, stem: Path) -> None:
    compiled = compile_case(case, target)
    metadata = compiled.metadata
    for kind in compiled.asm.keys() & {"llir", "ptx", "cubin", "amdgcn", "hsaco"}:
        code = compiled.asm[kind]
        stem.with_suffix(f".{kind}").write_bytes(code.encode() if isinstance(code, str) else code)
    launch = {
        "triton": triton.__version__,
        "entry": metadata.name,
        "threads": metadata.num_warps * metadata.warp_size,
        "ctas": case.programs * metadata.num_ctas,
        "cluster": metadata.num_ctas,
        "shared_bytes": metadata.shared,
        "arguments": list(list_arguments(case, metadata)),
        "tolerance": case.tolerance,
    }
    stem.with_suffix(".json").write_text(json.dumps(launch) + "\n")
    arrays: dict[str, Any] = {name: value.bits for name, value in case.arguments.items() if isinstance(value, Buffer)}
    np.savez_compressed(stem.with_suffix(".npz"), expected=case.expected.astype(arrays["out"].dtype), **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "targets", nargs="+", choices=["sm_89", "sm_90", "sm_100", "sm_103", "sm_120", "gfx942", "gfx950"]
    )
    parser.add_argument("--only", default="", help="a pattern for the names of cases")
    options = parser.parse_args()
    for target in options.targets:
        (options.out / target).mkdir(parents=True, exist_ok=True)
        for name, case in list_cases(target):
            if re.search(options.only, name):
                emit(case, target, options.out / target / name)
                print(target, name, flush=True)


if __name__ == "__main__":
    main()
