"""pyright and mypy, on the manual's Python and on the stubs of the language."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MYPY = ROOT / ".deps/venv/bin/mypy"
pyright = pytest.importorskip("pyright")


def check(folder):
    """What each of the two reports on the files in `folder`, as (file, line, message)."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}  # as an installed library
    node = [Path(sys.executable).with_name("node"), Path(pyright.__file__).with_name("dist") / "index.js"]
    command = [*node, "--outputjson", "--pythonpath", sys.executable]
    report = json.loads(subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False).stdout)
    assert report["summary"]["filesAnalyzed"] == len(list(folder.glob("*.py")))
    from_pyright = [
        (Path(each["file"]).name, each["range"]["start"]["line"] + 1, each["message"])
        for each in report["generalDiagnostics"]
    ]
    options = ["--python-executable", sys.executable, "--check-untyped-defs", "--no-implicit-reexport"]
    options += ["--follow-imports=silent", "--cache-dir", ROOT / "build/mypy-manual", "--config-file="]
    done = subprocess.run(
        [MYPY, *options, "."],
        cwd=folder,
        env={"MYPYPATH": ROOT / "python"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    found = re.findall(r"^(\S+):(\d+): error: (.*)", done.stdout, re.MULTILINE)
    return from_pyright, [(file, int(line), message) for file, line, message in found]


KERNELS = """\
import tilec
import tilec.language as tl
from tilec import std
from tilec.language import InOut, N, f32
from tilec.symbols import T, n_rows

@tilec.kernel(tune=True)
def f(x: tl.Tensor[T, n_rows, 2 * N + 1], y: InOut[f32, 8], w: tl.Out[T, N] | None = None, B: tl.const = tl.tune(1, 2)):
    best = -tl.inf
    for m, n in tl.grid(n_rows, tl.tiles(N, B), warps=4):
        best = tilec.maximum(best, tl.sum(x[m, n].to(f32), axis=0))
        y[n] += std.activations.relu(best)

def wrong(v):
    tl.expp(v)
    tilec.expp(v)
    tl.sum(v, axes=0)
    tl.where(v, v)
    std.activations.rellu(v)
    from tilec.language import gird

program: tilec.Program = tilec.load("kernels.tile", target="sm_80")
"""


def test_only_the_mistakes_are_reported(tmp_path):
    """The manual's examples go in the same run, since each checker takes long to read PyTorch."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    pages = [ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md")]
    for number, page in enumerate(pages):
        blocks = re.findall(r"^```(?:py|python)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
        # Those that have '@kernel' are .tile files.
        if python := [text for text in blocks if not re.search("^@kernel", text, re.MULTILINE)]:
            (tmp_path / f"{page.stem.lower()}_{number}.py").write_text("\n".join(python))
    assert len(list(tmp_path.glob("*.py"))) > 8
    for reported in check(tmp_path):
        assert [each for each in reported if each[0] != "kernels.py"] == []
        assert sorted({line for _, line, _ in reported}) == list(range(15, 21)), reported


@pytest.mark.parametrize(("stub", "arguments"), [("_builtins.pyi", []), ("std.pyi", ["std"])])
def test_the_stubs_are_current(stub, arguments):
    fresh = subprocess.run([ROOT / "build/bin/tilec-stubs", *arguments], capture_output=True, text=True, check=True)
    assert (ROOT / "python/tilec" / stub).read_text() == fresh.stdout, "run 'make stubs'"
