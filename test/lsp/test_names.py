from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from editor import MATMUL, apply, cut, in_grid


def at(old, new):
    return MATMUL.replace(old, new, 1)


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        (at("acc = ", "a‸cc = "), "`acc` is an f32 tile of shape [m: 128, n: 256], with `T=bf16`"),
        (at("a[m, k]", "a‸[m, k]"), "`a[m, k]` is a bf16 tile of shape [m: 128, k: 64]"),
        (at("@ b", "‸@ b"), "is an f32 tile of shape [m: 128, n: 256]"),
        (at("for k", "for ‸k"), "`k` is a span of shape [k: 64]"),
        (at("b[k, n]", "‸b[k, n]"), "b: Tensor[T, K, N]"),
        (at("zeros", "ze‸ros"), "zeros(shape, dtype)\n```\n\nA tile of zeros."),
        (at("zeros", "ze‸ros"), "`zeros([m, n], f32)` is an f32 tile"),
        (at("grid", "gr‸id"), "work items"),
        (at("Out", "O‸ut"), "allocated and returned"),
        (at(".to", ".t‸o"), "`acc.to(T)` is a bf16 tile"),
        (at("matmul", "mat‸mul"), "Multiplies two matrices."),
        (
            at("@kernel", "# tilec: T=f16 BM=64\n@kernel").replace("acc = ", "‸acc = "),
            "[m: 64, n: 256], with `BM=64 T=f16`",
        ),
        ("WIDTH = 2 * 8\nHALF = WI‸DTH // 2", "`WIDTH` is the constant 16"),
        (in_grid("幅 = 1", 'print("🙂", x[n], ‸幅)', "y[n] = 0"), "`幅` is the constant 1"),
        (in_grid("v = x[n]", "y[n] = exp(‸v +"), "`v` is an f32 tile of shape [n: 64]"),
        (in_grid("w = exp(", "‸v = x[n]"), "`v` is an f32 tile of shape [n: 64]"),
    ],
)
async def test_hover(editor, marked, expected):
    assert expected in await editor.open(marked).hover()


async def test_hover_gives_each_type_that_a_helper_takes(editor):
    text = await editor.open("def f(v):\n    return ‸v\n" + in_grid("y[n] = f(x[n]) + f(x[0])")).hover()
    assert "an f32 tile of shape [n: 64]" in text and "an f32 scalar" in text


async def test_lists_and_views(editor):
    text = """@kernel
def k(xs: list[InOut[f32, ..., N]] | None):
    for x in xs:
        flat = reshape(x, -1)[4:]
        for n in grid(tiles(flat.shape[0], 64)):
            flat[n] = 0
"""
    assert "a list of tensors" in await editor.open(text.replace("in xs", "in x‸s")).hover()
    assert "takes any count of tensors" in await editor.open(text.replace("list", "li‸st")).hover()
    buffer = editor.open(text.replace("flat[n]", "fl‸at[n]"))
    assert "a tensor with 1 dimension, of f32" in await buffer.hover()
    assert "a view of 'xs'" in (await buffer.hints())["flat[n] = 0"].label


async def test_hover_has_nothing_for_a_comment(editor):
    assert await editor.open("# so‸me words\n").hover() is None


def read(location):
    path = Path(unquote(urlparse(location.uri).path))
    return path.name, path.read_text().split("\n")[location.range.start.line]


async def test_definitions(editor):
    editor.save("kit/inner.tile", "# ü\ndef größe(v, by=2):\n    return v\n")
    editor.save("outer.tile", "from kit.inner import größe\n")
    head = "from outer import größe as g\nfrom std.activations import relu\n"

    async def find(line):
        return await editor.open(head + in_grid(line)).definition()

    assert read(await find("y[n] = ‸g(x[n])")) == ("inner.tile", "def größe(v, by=2):")
    assert (await find("y[n] = g(x[n], b‸y=3)")).range.start.character == 13
    assert (await find("y[n] = g(‸N")).range.start.line == 3
    assert await find("y[n] = e‸xp(x[n])") is None
    name, line = read(await find("y[n] = re‸lu(x[n])"))
    assert name == "activations.tile" and line.startswith("def relu(")
    assert read(await editor.open("from ou‸ter import größe").definition())[0] == "outer.tile"


async def test_references_follow_scopes(editor):
    buffer = editor.open("def f(‸v):\n    g = lambda v: v\n    return g(v) + f(v=v).v\nv = 1\n")
    found = [(each.range.start.line, each.range.start.character) for each in await buffer.references()]
    assert found == [(0, 6), (2, 13), (2, 20), (2, 22)]
    assert len(await buffer.references(with_definition=False)) == 3


async def test_rename_reaches_files_that_are_not_open(editor):
    texts = {
        "plain.tile": "from helpers import twice\ndef f(v):\n    return twice(v)\n",
        "deep/alias.tile": "from helpers import twice as t\ndef f(v):\n    return t(v)\n",
        "alias.tile": "from helpers import twice as t\ndef f(twice):\n    return t(twice)\n",
        "other.tile": "def twice(v):\n    return v\n",
    }
    paths = {name: editor.save(name, text) for name, text in texts.items()}
    buffer = editor.open('def tw‸ice(v):\n    return 2 * v\nX = "🙂"; Y = twice(1)\n', "helpers.tile")
    changes = await buffer.rename("doppelt_ü")
    assert changes.keys() == {buffer.uri, paths["plain.tile"].as_uri(), paths["alias.tile"].as_uri()}
    assert apply(buffer.text, changes[buffer.uri]) == buffer.text.replace("twice", "doppelt_ü")
    for name, count in (("plain.tile", 2), ("alias.tile", 1)):
        assert apply(texts[name], changes[paths[name].as_uri()]) == texts[name].replace("twice", "doppelt_ü", count)


async def test_rename_of_an_extent(editor):
    buffer = editor.open(at("tiles(K", "tiles(‸K").replace("@kernel", "# tilec: T=f16 K=64  # small\n@kernel"))
    assert apply(buffer.text, (await buffer.rename("depth"))[buffer.uri]) == buffer.text.replace("K", "depth")


@pytest.mark.parametrize(
    ("marked", "name", "why"),
    [
        (at("acc = ", "‸acc = "), "m", "already means"),
        (at("acc = ", "‸acc = "), "zeros", "already means"),
        (at("acc = ", "‸acc = "), "for", "cannot be a name"),
        (at("acc = ", "‸acc = "), "a b", "cannot be a name"),
        (at("tiles(K", "tiles(‸K"), "f16", "cannot be a name"),
        ("‸BLOCK = 64\n" + MATMUL, "N", "already means"),
        ("def a(v, ‸g=1):\n    f = a\n    return f(v, g=2)\n", "h", "known only at compile time"),
        (at("zeros", "‸zeros"), "z", "only a name that the program defines"),
        ("from std.math import ‸sign", "s", "standard library's"),
        (in_grid("‸v = x[n]", "y[n] = v +"), "w", "mend the syntax error"),
    ],
)
async def test_rename_refuses_to_change_the_meaning(editor, marked, name, why):
    with pytest.raises(Exception, match=why):
        await editor.open(marked).rename(name)


async def test_outline(editor):
    buffer = editor.open("from std.math import sign\n幅 = 4\ndef f(v):\n    def g():\n        v = (\n" + MATMUL)
    width, helper, kernel = await buffer.outline()
    assert [width.name, helper.name, helper.children[0].name, kernel.detail] == ["幅", "f", "g", "kernel"]
    assert cut(buffer.text, kernel.range) == MATMUL.strip() and cut(buffer.text, kernel.selection_range) == "matmul"


@pytest.mark.parametrize(
    ("marked", "present", "absent"),
    [
        (in_grid("größe = x[n]", "y[n] = ex‸"), "größe x N exp f32 lambda relu", "start"),
        (in_grid("v = x[n]", "‸") + "\ndef other(w):\n    pass\n", "v other", "w"),
        (in_grid("v = x[n]") + "‸", "k def", "v"),
        (in_grid("y[n] = n.‸"), "start stop index", "to exp"),
        (in_grid("v = x[n]", "y[n] = exp(v.t‸"), "to shape", "start"),
        (in_grid("y[n] = sum(x[n], ‸"), "axis= keepdims=", "x="),
        (in_grid("y[n] = 1  # no ‸"), "", "exp"),
        (in_grid("print('no ‸"), "", "exp"),
        (in_grid("y[n] = 1.‸"), "", "to exp"),
        ("from ‸", "std helpers", "exp"),
        ("from std.a‸", "activations", "_rows"),
        ("from std.activations import relu, ‸", "gelu", "exp"),
        ("from helpers import (\n    ‸", "twice", "exp"),
        ("@‸", "kernel", "exp"),
    ],
)
async def test_completion(editor, marked, present, absent):
    editor.save("helpers.tile", "def twice(v):\n    return 2 * v\n")
    buffer = editor.open(marked)
    labels = (await buffer.completions()).keys()
    assert labels >= set(present.split()) and not labels & set(absent.split())


async def test_completion_brings_its_import_and_its_entry(editor):
    buffer = editor.open(in_grid("y[n] = relu‸(x[n])"))
    items = await buffer.completions()
    assert "Missing positions are skipped" in items["sum"].documentation.value
    buffer.change(apply(buffer.text, items["relu"].additional_text_edits))
    assert await buffer.errors() == []


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("y[n] = where(‸", ("where(condition, x, y)", "condition")),
        ("y[n] = where(x[0, 1] > 0, exp(1), ‸", ("where(condition, x, y)", "y")),
        ("y[n] = where(x[0, ‸], 1, 2)", ("where(condition, x, y)", "condition")),
        ("y[n] = sum(x[n], keepdims=‸", ("sum(x, *, axis=None, keepdims=False)", "keepdims=False")),
        ("print(1, 2, ‸", ("print(*values)", "*values")),
        ("y[n] = x[n].to(‸", ("to(type)", "type")),
        ("y[n] = 𝑓(1,\n            ‸", ("𝑓(größe, 幅=2)", "幅=2")),  # noqa: RUF001
        ("y[n] = exp(1) ‸", None),
    ],
)
async def test_signatures(editor, typed, expected):
    assert await editor.open("def 𝑓(größe, 幅=2):\n    pass\n" + in_grid(typed)).signature() == expected  # noqa: RUF001
