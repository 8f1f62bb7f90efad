from pathlib import Path

import pytest

FILE = """
import math
import os

import tilec
import tilec.language as tl
from tilec import std
from tilec.symbols import T, rows

from elsewhere import imported

BLOCK: int = 2 * 32
COMPUTED = int(os.environ["X"])
TABLE = {"größe": f"{BLOCK:>{3}}"}


class Model:
    async def forward(self, x):
        with open(x) as f:
            return [each for each in f]


def square(v):
    return v * v


@tilec.kernel(tune=True)
def area(radius: tl.Tensor[T, rows], y: "tl.Out[T, rows]", *, B: tl.const = BLOCK) -> None:
    for n in tl.grid(tl.tiles(rows, B)):
        v = square(radius[n])  # 🙂
        STATEMENT


rows = 5
"""


def with_statement(statement):
    return FILE.replace("STATEMENT", statement)


@pytest.mark.parametrize(
    "statement",
    [
        "y[n] = v",
        "y[n] = imported(v, COMPUTED) * math.pi",
        "max = tl.max(v); y[n] = v - max",
        "y[n] = std.activations.relu(v)",
        "from std.math import sign\n        y[n] = sign(v)",
    ],
)
async def test_what_only_python_knows_is_no_error(editor, statement):
    assert await editor.open(with_statement(statement), "model.py").errors() == []


@pytest.mark.parametrize(
    ("statement", "underlined", "message"),
    [
        ('print("🙂"); y[n] = tl.expp(v)', "expp", "did you mean 'exp'"),
        ("y[n] = v + tl.zeros([BLOCK + 1], T)", "v + tl.zeros([BLOCK + 1], T)", "[65]"),
        ("y[n] = square(v, 2)", "2", "one too many"),
        ("y[n] = std.activations.rellu(v)", "rellu", "did you mean 'relu'"),
        ("y[n] = v if True else nowhere", "nowhere", "unknown name"),
        ("y[n] = tl.exp(v", "(", "never closed"),
        ("with v: pass", "with", "has no 'with'"),
    ],
)
async def test_errors_point_into_the_python(editor, statement, underlined, message):
    [(text, found)] = await editor.open(with_statement(statement), "model.py").errors()
    assert text == underlined and message in found


@pytest.mark.parametrize(
    ("before", "default", "size"),
    [
        ("CS = (1, 2)", "tl.tune(*CS)", "B"),
        ("", "int(os.environ.get('B', '128'))", "B"),
        ("", "max(64, 128)", "B"),
        ("S = None\ndef set():\n    global S\n    S = 8", "1", "S"),
        ("def set():\n    global S\n    S = 8", "1", "S"),
        ("S = []\nS.append(8)", "1", "S[0]"),
        ("S = [0]\nS[0] = 8", "1", "S[0]"),
        ("match os.environ:\n    case {'b': S}: pass", "1", "S"),
        ("globals().update(S=8)", "1", "S"),
        ("def size(v=len('ab')):\n    return v", "1", "size()"),
    ],
)
async def test_what_python_computes_goes_unchecked_and_the_rest_does_not(editor, before, default, size):
    text = with_statement("y[n] = v[None, None, None, None, None, None]").replace("= BLOCK)", f"= {default})")
    text = text.replace("@tilec.k", f"{before}\n@tilec.k").replace("tiles(rows, B)", "tiles(rows, 8)")
    buffer = editor.open(text.replace("  # 🙂", f"; w = tl.arange({size})"), "model.py")
    assert [each[:6] for each, _ in await buffer.errors()] == ["v[None"]


async def test_a_cell_and_a_kernels_own_folders_may_have_any_name(editor):
    cell = editor.open(with_statement("y[n] = earlier"), "vscode-notebook-cell:/a.ipynb#1.py")
    text = with_statement("from far import f\n        y[n] = f(v)").replace("tune=True", "include=['/far']")
    assert await cell.errors() == await editor.open(text, "model.py").errors() == []


async def test_a_fix_names_a_built_in_as_the_file_does(editor):
    text = with_statement("y[n] = v.to(tl.f64)").replace("tl.Out[T,", "tl.Out[tl.f32,")
    assert [*(await editor.open(text, "model.py").fixes())] == ["Add '.to(tl.f32)'"]


async def test_kernels_in_functions_with_one_name(editor):
    factory = """
        def make(block):
            @kernel
            def f[T, N](x: Tensor[T, N], y: Out[T, N]):
                for n in grid(tiles(N, block)):
                    y[n] = x[n] + {}
            return f
    """
    head = "\n        from tilec import kernel\n        from tilec.language import *"
    buffer = editor.open(head + factory.format("first") + factory.format("second"), "model.py")
    assert [text for text, _ in await buffer.errors()] == ["first", "second"]


async def test_fixes_hover_and_hints(editor):
    buffer = editor.open(with_statement("y[n] = tl.expp(v)"), "model.py")
    [fixed] = (await buffer.fixes()).values()
    buffer.change(fixed.replace("tl.exp(v)", "tl.exp(‸v)"))
    assert "a bf16 tile of shape [n: 64]" in await buffer.hover()
    assert "'y': threads" in (await buffer.hints())["y[n] = tl.exp(v)"].label


async def test_the_file_is_not_run(editor):
    trace = editor.folder / "ran"
    buffer = editor.open(f"open({str(trace)!r}, 'w')\n" + with_statement("y[n] = v"), "model.py")
    assert await buffer.hints() and not trace.exists()


async def test_the_projects_own_files_have_no_errors(editor):
    root = Path(__file__).resolve().parents[2]
    paths = [
        path for folder in ("stdlib", "examples", "bench/production/kernels") for path in (root / folder).rglob("*")
    ]
    paths = [
        path for path in paths if path.suffix == ".tile" or (path.suffix == ".py" and "@tilec" in path.read_text())
    ]
    assert len(paths) > 50
    for path in paths:
        buffer = editor.open(path.read_text(), path.as_uri())
        assert await buffer.errors() == [], path
        buffer.close()
