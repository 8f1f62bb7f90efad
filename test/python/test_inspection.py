"""What a kernel compiles to: its methods, the command line on a Python file, and the lines that its code carries."""

import html
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import tilec

ROOT = Path(__file__).resolve().parents[2]
MATMUL = ROOT / "examples/matmul.tile"
SIZES = {"M": 512, "N": 256, "K": 128}

HELPERS = """\
import tilec.language as tl

SHIFT = 1


def soften(v):
    return tl.exp2(v) + SHIFT
"""
MODEL = """\
import helpers
import tilec
import tilec.language as tl
from tilec.symbols import T, größe

print("chatter")


def make(scale):
    @tilec.kernel(schedule="warps=2")
    def inner(x: tl.Tensor[T, größe], y: tl.Out[T, größe]):
        for n in tl.grid(tl.tiles(größe, 256)):
            y[n] = helpers.soften(x[n]) * scale

    return inner


first = make(2)
helpers.SHIFT = 5
second = make(3)
if __name__ == "__main__":
    raise SystemExit("ran as a script")
"""


def command(*words, folder=ROOT):
    environment = os.environ | {"TILEC_PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "build/python")}
    return subprocess.run(
        [ROOT / "build/bin/tilec", *words], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.fixture
def model(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "model.py").write_text(MODEL)
    return tmp_path / "model.py"


def test_they_give_what_the_command_line_does(tmp_path):
    kernel, words = tilec.load(MATMUL).matmul, ["T=bf16", *(f"{name}={size}" for name, size in SIZES.items())]
    a, b = torch.empty(512, 128).bfloat16(), torch.empty(128, 256).bfloat16()
    variants, explanation = kernel.count_variants(), kernel.explain(a, b, gpu="h200")
    assert explanation == repr(explanation) == command("explain", MATMUL, *words, "--gpu", "h200").stdout
    assert explanation.html == command("explain", MATMUL, *words, "--gpu", "h200", "--html", "-").stdout
    assert "<svg" in explanation.html and html.escape(explanation.html) in explanation._repr_html_()
    assert kernel.ptx(a, b) == kernel.ptx(T=torch.bfloat16, **SIZES) == command(MATMUL, *words, "--emit", "ptx").stdout
    assert "HGMMA" in kernel.sass(a, b) and "HMMA" in kernel.sass(a, b, gpu="a100")
    assert kernel.count_variants() == variants


def test_a_call_is_stored_with_its_own_strides_and_constants(tmp_path):
    a, b = torch.randint(4, (2, 64, 64)).half()
    (tmp_path / "one.tilebin").write_bytes(tilec.load(MATMUL).matmul.tilebin(a, b.T, BM=64, BN=64))
    stored = tilec.load(tmp_path / "one.tilebin").matmul
    assert torch.equal(stored(a[:40], b.T), a[:40] @ b.T)
    with pytest.raises(ValueError, match="'b'"):
        stored(a, b)


def test_the_arrays_own_strides_count_and_nothing_is_written():
    kernel, x, z = tilec.load(ROOT / "examples/add.tile", target="sm_80").add, torch.ones(4096), torch.zeros(2048)
    dense, strided = kernel.ptx(x[:2048], x[:2048], z), kernel.ptx(x[::2], x[::2], z)
    assert ".target sm_80" in dense and dense.count(".v4") > strided.count(".v4")
    assert z._version == 0 and not z.any()


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda kernel: kernel.explain(), TypeError, "'T'"),
        (lambda kernel: kernel.ptx(T=tilec.f16, gpu="h9"), ValueError, "no model of the GPU 'h9'"),
        (lambda kernel: kernel.ptx(T=tilec.f16, gpu=0), TypeError, "must name a model"),
        (lambda kernel: kernel.ptx(torch.empty(4, 4, device="meta")), ValueError, "have no memory"),
        (lambda kernel: kernel.bench(np.ones((4, 4)), np.ones((4, 4))), ValueError, "only a call on one GPU"),
    ],
)
def test_refusals(ask, error, message):
    with pytest.raises(error, match=message):
        ask(tilec.load(MATMUL).matmul)


def test_a_tilebin_has_no_source_to_inspect():
    [kernel, *_] = tilec.load(ROOT / "test/lit/cli/Inputs/version2.tilebin")
    with pytest.raises(ValueError, match="compiled already"):
        kernel.explain()


@pytest.mark.gpu
def test_bench_leaves_the_arrays_alone():
    a, c = torch.ones(1024, 1024, device="cuda").half(), torch.zeros(1024, 1024, device="cuda").half()
    timing = tilec.load(MATMUL).matmul.bench(a, a, c)
    assert 0 < timing.floor < timing.measured and not c.any()


def test_the_profiler_names_the_kernel_and_its_place(device):
    kernel, a = tilec.load(MATMUL).matmul, torch.ones(4, 4, device=device)
    line = 1 + MATMUL.read_text().partition("def matmul")[0].count("\n")
    with torch.profiler.profile() as profile:
        kernel(a, a)
        with pytest.raises(ValueError):
            kernel(a, a[:2])
    assert [event.name for event in profile.events()].count(f"tilec::matmul (matmul.tile:{line})") >= 2


def test_the_code_carries_pythons_lines(model, monkeypatch):
    monkeypatch.syspath_prepend(model.parent)
    kernel = runpy.run_path(str(model))["first"]
    del sys.modules["helpers"]
    ptx = kernel.ptx(T=tilec.f32)
    files = {number: Path(path).name for number, path in re.findall(r'\.file\s+(\d+) .*"(.*)"', ptx)}
    lines = {(files[file], int(line)) for file, line in re.findall(r"\.loc\s+(\d+) (\d+)", ptx)}
    assert ".entry inner_0" in ptx and lines >= {("model.py", 13), ("helpers.py", 7)}
    command(model, "--kernel", "first", "T=f32", "--emit", "cubin", folder=model.parent)
    assert all(each in model.with_suffix(".cubin").read_bytes() for each in (b".debug_line", b"helpers.py"))


@pytest.mark.parametrize(("name", "value"), [("first", 4), ("second", 18)])
def test_the_command_line_runs_a_python_file(model, name, value):
    np.save(model.with_name("x.npy"), np.zeros(3, "f4"))
    done = command("run", "model.py", "--kernel", name, "x=x.npy", "--save", "y=y.npy", "--check", folder=model.parent)
    assert done.returncode == 0 and "chatter" in done.stderr and "chatter" not in done.stdout
    assert np.load(model.with_name("y.npy")).tolist() == [value] * 3


def test_a_python_file_gives_all_its_kernels_and_their_options(model):
    assert "2 warps" in command("explain", model, "--kernel", "first", "T=f32").stdout
    assert "first, second" in command("explain", model).stderr
    text = command(model, "T=f32", "--emit", "c").stdout
    assert "first_0" in text and "second_0" in text


def test_the_command_lines_errors_point_into_the_python(model):
    model.write_text(MODEL.replace("* scale", "* scale if True else nowhere"))
    message = command("check", model, "--kernel", "first").stderr
    assert "model.py:13:62: error: unknown name 'nowhere'" in message and "helpers.soften(x[n])" in message
    model.write_text(MODEL.replace("helpers.soften", "tilec.std.activations.gelo"))
    assert f"{model}:13:42: error: 'std.activations' defines no 'gelo'" in command("check", model).stderr
    for text, message in (("x = 1", "there is no kernel at the top level"), ("import absent", "No module named")):
        model.write_text(text)
        done = command("check", model)
        assert done.returncode == 1 and message in done.stderr


@pytest.mark.skipif(sys.version_info < (3, 13), reason="an older REPL keeps no source")
def test_the_repl():
    typed = "import numpy, tilec\nfrom tilec.language import *\ndef twice(v):\n    return 2 * v\n\n@tilec.kernel\n"
    typed += "def f(y: Out[f32, 1]):\n    for i in grid(1):\n        y[i] = twice(21)\n\nprint(f())\n"
    done = subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True, check=True)
    assert "[42.]" in done.stdout, done.stderr
