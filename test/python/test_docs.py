"""The manual's Python runs, and computes what it says."""

import re
import runpy
from pathlib import Path

import pytest
import torch

import tilec

ROOT = Path(__file__).resolve().parents[2]

CONTEXT = """
from std.random import philox

@kernel
def f(x: InOut[f32, N], m: Tensor[f32, N, N]):
    for n in grid(tiles(N, 64)):
        i, v = n.index, x[n]
        a = b = acc = zeros([64, 64], f32)
        {}
"""


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Runs the blocks of a page that are marked with one of `kinds`, as one script, and returns its names."""
    monkeypatch.chdir(ROOT)

    def run(page, *kinds):
        blocks = re.findall(r"^```([^\n]+)\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
        script = tmp_path / "page.py"
        script.write_text("\n".join(text for wanted in kinds for kind, text in blocks if kind == wanted))
        return runpy.run_path(str(script))

    return run


def test_the_readme(run_page):
    names = run_page("README.md", "py")
    torch.testing.assert_close(names["c"], names["a"] @ names["b"], rtol=2e-2, atol=1e-2)
    shown = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert shown == re.sub(r" +#.*", "", (ROOT / "examples/matmul.tile").read_text())


def test_links_lead_somewhere():
    def list_anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken


def test_python(run_page):
    assert run_page("docs/python.md", "python")["area"](torch.ones(1)).item() == pytest.approx(torch.pi)


def test_gradients(run_page):
    assert run_page("docs/gradients.md", "python")["x"].grad.sum(1).abs().max() < 1e-6
    pytest.importorskip("jax", minversion="0.7")
    assert bool((run_page("docs/gradients.md", "py")["o"] == 1).all())


def test_attention(run_page):
    assert run_page("docs/attention.md", "py")["o"].isfinite().all()


def test_operators(run_page):
    names, x = run_page("docs/operators.md", "python"), torch.ones(3, requires_grad=True)
    names["add"](names["double"](x), x).sum().backward()
    assert x.grad.tolist() == [3, 3, 3]


def test_the_library_has_the_kernels_and_parameters_that_it_promises():
    page, module = (ROOT / "docs/library.md").read_text().partition("## Products")[2], None
    rows = re.findall(r"^\| (?:`(std\.\w+)` )?\| (`.*?) \|", page, re.MULTILINE)
    assert len(rows) > 10
    for named, calls in rows:
        module = named or module
        for name, listed in re.findall(r"`(\w+)\((.*?)\)`", calls):
            (kernel,) = tilec.compile(f"from {module} import {name}")
            promised = [each.partition("=")[0] for each in listed.split(", ")]
            assert [each.name for each in kernel.parameters if each.name in promised] == promised


def test_every_public_name_is_in_the_manual():
    """What is public must keep working, so nothing should become so by accident."""
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    kernel = tilec.load(ROOT / "examples/add.tile").add
    names = [*dir(tilec), *tilec.ops.__all__, *tilec.distributed.__all__, *dir(kernel), *dir(tilec.distributed.Ranks)]
    public = {name for name in [*names, *vars(tilec.ops)] if not name.startswith("_")}
    assert not {name for name in public if not re.search(rf"[`.]{name}[`(.]", manual)}


def test_tutorials(run_page):
    names = run_page("examples/README.md", "python")
    x, weight, bias = (names[name] for name in ("x", "weight", "bias"))
    want = torch.autograd.grad(torch.nn.functional.layer_norm(x, [100], weight, bias).sum(), [x, weight])
    compiled = torch.compile(names["layer_norm"], backend="aot_eager", fullgraph=True)
    for got in ((x.grad, weight.grad), torch.autograd.grad(compiled(x, weight, bias).sum(), [x, weight])):
        torch.testing.assert_close(got, want)


def check_side_by_side(names, device):
    x, y = torch.randn(2, 3, 5000, device=device)
    a, b = torch.randn(150, 72, device=device).half(), torch.randn(72, 300, device=device).half()
    torch.testing.assert_close(names["blend"](x[0], y[0], 0.25), torch.lerp(x[0], y[0], 0.25))
    torch.testing.assert_close(names["logsumexp"](x), x.logsumexp(1))
    torch.testing.assert_close(names["matmul"](a, b), (a.float() @ b.float()).half(), rtol=2e-3, atol=1e-3)


def test_the_tilec_side(run_page, device):
    check_side_by_side(run_page("docs/triton.md", "python"), device)


@pytest.mark.gpu
def test_the_triton_side(run_page):
    pytest.importorskip("triton")
    check_side_by_side(run_page("docs/triton.md", "python", "python triton"), "cuda")


def test_the_phrases_for_triton_users_compile():
    table = re.search(r"## Inside a kernel.*?\n(\|.*?)\n\n", (ROOT / "docs/triton.md").read_text(), re.DOTALL)[1]
    phrases = [each for row in table.splitlines() for each in re.findall("`(.*?)`", row.split("|")[2])]
    assert len(phrases) > 20
    source = CONTEXT.format("\n        ".join(each for each in phrases if each != "std.random"))
    tilec.compile(source)(torch.ones(3), torch.ones(3, 3))
