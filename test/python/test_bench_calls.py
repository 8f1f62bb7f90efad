"""The benchmark's cases reach the library's kernels through its stand-ins."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_each_case_calls_a_kernel() -> None:
    calls = json.loads(subprocess.check_output([sys.executable, ROOT / "bench/calls.py"]))
    assert [name for name, made in calls.items() if not made] == []
    [(module, kernel, *bindings)] = calls["gemm/bf16-512x8192x4096-nn"]
    assert (module, kernel) == ("matmul", "matmul")
    assert "a=bf16[512,4096]" in bindings
