"""The ptxas that TILEC_PTXAS names assembles the library."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADS = "T=bf16 D=64 E=64 causal=True"
KERNELS = [
    "matmul --kernel matmul T=bf16",
    f"attention {HEADS}",
    f"attention_backward {HEADS}",
    "attention_decode T=bf16 D=128 E=128",
    "norms --kernel norm T=bf16 C=4096",
    "softmax --kernel softmax T=f32 C=4096",
    "cross_entropy --kernel cross_entropy T=bf16 I=i64 U=f32 F=f32",
    "_gated_mlp --kernel expand T=bf16",
    "_gated_mlp --kernel expand_without_gate T=bf16",
    "int4_matmul --kernel int4_matmul T=f16",
    "moe --kernel grouped_matmul T=bf16",
]


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_library_assembles(kernel, target, tmp_path):
    name, *arguments = kernel.split()
    output = tmp_path / "kernel.cubin"
    command = [ROOT / "build/bin/tilec", "compile", ROOT / f"stdlib/{name}.tile", *arguments, "--target", target]
    subprocess.run([*command, "--emit", "cubin", "-o", output], check=True)
    assert output.read_bytes().startswith(b"\x7fELF")
