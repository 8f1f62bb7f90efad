import asyncio

import pytest
from editor import MATMUL, in_grid


async def test_errors_follow_the_typing(editor):
    buffer = editor.open(MATMUL)
    assert await buffer.errors() == []
    buffer.change(MATMUL.replace("acc.to", "ac.to"))
    assert await buffer.errors() == [("ac", "unknown name 'ac'; did you mean 'acc'?")]
    buffer.close()
    assert not await buffer.diagnostics()


async def test_a_buffer_needs_no_file(editor):
    assert [text for text, _ in await editor.open(in_grid("y[n] = z"), "untitled:Untitled-1").errors()] == ["z"]


async def test_columns_count_utf16(editor):
    buffer = editor.open(in_grid('größe = x[n]; print("🙂 行列"); y[n] = größe + 幅'))
    assert [text for text, _ in await buffer.errors()] == ["幅"]


async def test_line_ends_and_tabs_change_nothing(editor):
    buffer = editor.open(in_grid("y[n] = z").replace("    ", "\t").replace("\n", "\r\n"))
    assert [text for text, _ in await buffer.errors()] == ["z"]


@pytest.mark.parametrize("typed", ["v = exp(x[", "v = 1 +", "for i in", "if v", "v = 'a", "v.", "def g(", "v = $"])
async def test_a_syntax_error_stops_one_function(editor, typed):
    helper = f"def half_typed(x):\n    {typed}\n    return later + v\n\n"
    buffer = editor.open(helper + in_grid("y[n] = half_typed(x[n]) + missing") + MATMUL.replace("acc.to(T)", "acc.T"))
    lines = [each.range.start.line for each in await buffer.diagnostics()]
    assert lines[:2] == [1, 7] and set(lines[2:]) == {16}


async def test_a_broken_header_or_constant_draws_no_more_errors(editor):
    buffer = editor.open("SCALE = 2 *\ndef f(a, b:\n    return a\n" + in_grid("y[n] = f(x[n], SCALE)"))
    assert [each.range.start.line for each in await buffer.diagnostics()] == [0, 1]


async def test_names_are_checked_where_nothing_runs(editor):
    buffer = editor.open("def unused(v):\n    return vv\n" + in_grid("y[n] = x[n] if True else tl.exp(w)"))
    assert [text for text, _ in await buffer.errors()] == ["vv", "tl.exp", "w"]


async def test_an_unsaved_import_counts(editor):
    editor.save("helpers.tile", "def twice(v):\n    return 2 * v\n")
    main = editor.open("from helpers import twice\n" + in_grid("y[n] = twice(x[n])"))
    assert await main.errors() == []

    main.client.diagnostics.clear()
    helpers = editor.open("def twice(v):\n    return 2 * w\n", "helpers.tile")
    [(text, message)] = await main.errors()
    assert text == "twice(x[n])" and message.startswith("helpers.tile:2: unknown name 'w'")
    assert (await main.diagnostics())[0].related_information[0].location.uri == helpers.uri

    main.client.diagnostics.clear()
    helpers.change("def twice(v):\n    return 2 *\n")
    assert [text for text, _ in await main.errors()] == ["helpers"]

    main.client.diagnostics.clear()
    helpers.close()
    assert await main.errors() == []


async def test_a_comment_gives_a_kernel_its_values(editor):
    kernel = "@kernel\ndef k(y: Out[f32, 8], D: const):\n    for i in grid(1):\n        y[:] = zeros([D], f32)\n"
    assert await editor.open(kernel).errors() == []
    assert len(await editor.open("# tilec: D=4\n" + kernel).errors()) == 1
    [(text, message)] = await editor.open("# tilec: E=4\n" + kernel).errors()
    assert text == " E=4" and "'E'" in message


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("y[n] = expp(x[n])", "y[n] = exp(x[n])"),
        ("y[n] = tl.exp(x[n])", "y[n] = exp(x[n])"),
        ("y[n] = x[n].to(float32)", "y[n] = x[n].to(f32)"),
        ("y[n] = sum(x[n], axsi=0)", "y[n] = sum(x[n], axis=0)"),
        ("y[n] = sum(x[n], 0)", "y[n] = sum(x[n], axis=0)"),
        ("y[n] = x[n].to(f64)", "y[n] = x[n].to(f64).to(f32)"),
        ("y[n] = x[n].to(f64) + 1", "y[n] = (x[n].to(f64) + 1).to(f32)"),
        ("y[n] = (n // 2).to(f32)", "y[n] = (n.index // 2).to(f32)"),
        ("y[n] = x[n] \u00d7 2", "y[n] = x[n] * 2"),
        ("y[n] = x[n] \u200b", "y[n] = x[n] "),
        ("y[n] = exp(x[n]]", "y[n] = exp(x[n])"),
        ("if N > 1  # 大\n            y[n] = 0", "if N > 1:  # 大\n            y[n] = 0"),
        (
            "y[n] = 0; t = zeros([8], f32)\n        for i in tiles(N, 8): t += x[i]\n        print(t)",
            "y[n] = 0; t = zeros([8], f32)\n        for i in tiles(N, 8): t += pad(x[i], 0)\n        print(t)",
        ),
    ],
)
async def test_a_fix_cures_its_error(editor, wrong, right):
    buffer = editor.open(in_grid(wrong))
    assert list((await buffer.fixes()).values()) == [in_grid(right)]
    buffer.change(in_grid(right))
    assert await buffer.errors() == []


@pytest.mark.parametrize("top", ["", '"""Doc."""\n', "from std.math import (\n    sign,\n)\n"])
async def test_a_fix_imports_from_the_library(editor, top):
    buffer = editor.open(top + in_grid("y[n] = relu(x[n])"))
    buffer.change((await buffer.fixes())["Import 'relu' from std.activations"])
    assert await buffer.errors() == [] and top in buffer.text


@pytest.mark.parametrize("wrong", ["y[n] += x[n].to(f64)", "y[n], a = x[n].to(f64), 1"])
async def test_a_fix_that_would_not_work_is_not_offered(editor, wrong):
    assert await editor.open(in_grid(wrong)).fixes() == {}


async def test_each_load_and_dot_has_its_instruction(editor):
    hints = await editor.open(MATMUL).hints()
    head, product, store = hints.values()
    assert head.label == "T=bf16 on H100"
    assert "'a': TMA" in product.label and "dot: WGMMA" in product.label and "ring" in product.tooltip
    assert store.label == "'c': TMA"


async def test_a_cliff_is_a_hint(editor):
    buffer = editor.open("def broken(:\n" + MATMUL.replace("@kernel", "# tilec: T=f32 BM=16\n@kernel"))
    line = "acc += a[m, k] @ b[k, n]"
    assert "could be faster" in (await buffer.hints())[line].label
    assert any(each.severity > 1 and "tf32" in each.message for each in await buffer.diagnostics())


async def test_hints_for_an_old_text_are_dropped(editor):
    buffer = editor.open(MATMUL)
    stale = asyncio.ensure_future(buffer.hints())
    await asyncio.sleep(0)
    buffer.change(in_grid("y[n] = x[n]"))
    with pytest.raises(Exception, match="the text has changed"):
        await stale
    assert "'x': threads" in (await buffer.hints())["y[n] = x[n]"].label
