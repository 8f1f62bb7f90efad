"""Who runs a launch, and what the user hears of it."""

import inspect
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import tilec
import tilec.triton
from tilec.triton import _host, _kernel

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@triton.jit
def add_one(x, y, count, B: tl.constexpr = 64):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + at, tl.load(x + at, at < count) + 1, at < count)


@triton.jit
def negate_in_assembly(x):
    tl.store(x, tl.inline_asm_elementwise("neg.s32 $0, $1;", "=r,r", [tl.load(x)], tl.int32, True, 1))


@triton.jit
def store_everywhere(x, step):
    tl.store(x + tl.arange(0, 4), tl.program_id(0) * step + 1)


@triton.jit
def await_zero(flag):
    while tl.atomic_add(flag, 0) != 0:
        pass


def get_place(kernel, line):
    """Of a line of its body, from 1."""
    return f"{Path(__file__).name}:{inspect.getsourcelines(kernel.fn)[1] + 1 + line}:"


def test_enable_and_disable():
    x, own = torch.zeros(100), (triton.compile, dict(triton.backends.backends), add_one.device_caches)
    tilec.triton.enable(strict=True)
    try:
        add_one[(2,)](x, x, 99)
    finally:
        tilec.triton.disable()
    assert x.tolist() == [1] * 99 + [0]
    assert (triton.compile, triton.backends.backends, add_one.device_caches) == own
    with pytest.raises((RuntimeError, ValueError), match=r"active drivers|cannot be accessed from Triton"):
        add_one[(2,)](x, x, 99)


def test_blocks_nest():
    x = torch.zeros(64)
    with tilec.triton.enabled():
        with tilec.triton.record(run=False) as launches:
            add_one[(1,)](x, x, 64)
        add_one[(1,)](x, x, 64)
    assert ([each.name for each in launches], launches[0].grid, x[0].item()) == (["add_one"], (1, 1, 1), 1)


def test_autograd_hears_of_no_write(device):
    x = torch.zeros(64, device=device, requires_grad=True)
    add_one[(1,)](x, x, 64)
    assert (x._version, x.sum().item()) == (0, 64)


def test_nothing_to_do(device):
    x = torch.zeros(64, device=device)
    add_one[(0,)](x, x, 64)
    add_one[(1,)](x[:0].clone(), x, 0)
    assert not x.any()


def test_a_kernel_that_cannot_be_taken(device):
    with pytest.raises(tilec.CompileError, match=get_place(negate_in_assembly, 1) + r".*cannot take inline assembly\n"):
        negate_in_assembly[(1,)](torch.ones(1, dtype=torch.int32, device=device))


@needs_gpu
def test_it_stays_with_triton():
    x = torch.ones(1, dtype=torch.int32, device="cuda")
    with tilec.triton.enabled(), pytest.warns(tilec.triton.FallbackWarning, match="cannot take inline assembly"):
        negate_in_assembly[(1,)](x)
    assert x.item() == -1


class OnGpu:
    """Stands for a tensor on a GPU, which nothing reads."""

    def __init__(self, tensor):
        self.dtype, self.data_ptr, self.untyped_storage = tensor.dtype, tensor.data_ptr, tensor.untyped_storage
        self.get_device = lambda: 0


@pytest.fixture
def handed_back(monkeypatch):
    """The names of the kernels that Triton is asked to launch, on a GPU that need not be there."""
    names = []
    with tilec.triton.enabled():
        monkeypatch.setattr(_host, "has_gpu", lambda: True)
        monkeypatch.setattr(_kernel.Kernel, "_launch_original", lambda kernel, *_: names.append(kernel.name))
        yield names


def test_a_fallback_says_why_once(handed_back):
    kernel = triton.jit(negate_in_assembly.fn)
    with pytest.warns(tilec.triton.FallbackWarning, match="stays with Triton: .*inline assembly") as heard:
        for _ in range(2):
            kernel[(1,)](OnGpu(torch.ones(1, dtype=torch.int32)))
    assert (handed_back, len(heard)) == (["negate_in_assembly"] * 2, 1)


def test_a_dot_of_single_elements_falls_back(handed_back):
    @triton.jit
    def scattered(x, places):
        at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
        matrix = tl.load(x + tl.load(places + at))
        tl.store(x + at, tl.dot(matrix, matrix))

    with pytest.warns(tilec.triton.FallbackWarning, match="an element at a time"):
        scattered[(1,)](OnGpu(torch.ones(256)), OnGpu(torch.zeros(256, dtype=torch.int32)))
    assert handed_back == ["scattered"]


def test_tuning_remembers_the_faster(handed_back, monkeypatch):
    races, kernel, x = [], triton.jit(add_one.fn), OnGpu(torch.zeros(4096))
    monkeypatch.setattr(_kernel, "is_capturing", lambda: False)
    monkeypatch.setattr(_kernel, "find_fastest", lambda runs, written: races.append(written) or 1)
    with tilec.triton.enabled(tune=True):
        for count in (100, 101, 4001):
            kernel[(triton.cdiv(count, 64),)](OnGpu(torch.zeros(4096)), x, count)
    assert (handed_back, races) == (["add_one"] * 3, [[x]] * 2)


@needs_gpu
def test_tuning_leaves_one_launch_behind():
    x = torch.zeros(1 << 20, device="cuda")
    with tilec.triton.enabled(tune=True):
        for _ in range(2):
            add_one[(len(x) // 64,)](x, x, len(x))
    assert (x == 2).all()


def test_bad_arguments():
    x = torch.zeros(64)

    class Bare:
        dtype, data_ptr = x.dtype, x.data_ptr

    with tilec.triton.enabled(strict=True):
        with pytest.raises(tilec.CompileError, match="cannot take 'x' of 'add_one', which is no tensor"):
            add_one[(1,)](Bare(), x, 64)
        with pytest.raises(tilec.CompileError, match="'y' of 'add_one' is on another device"):
            add_one[(1,)](x, OnGpu(x), 64)
        with pytest.raises(tilec.CompileError, match="may all have to be resident at once"):
            await_zero[(2,)](x.int(), launch_cooperative_grid=True)
        with pytest.raises(tilec.CompileError, match="only functions in Triton's own language"):
            triton.compile("kernel.ttgir")


@pytest.mark.parametrize("simulate", [False, True])
def test_a_stray_access(simulate, capfd):
    x, y = torch.zeros(100), torch.zeros(128)
    with tilec.triton.enabled(simulate=simulate), pytest.raises(tilec.Error) as error:
        add_one[(2,)](x, y, 101)
    said = str(error.value) + capfd.readouterr().out
    assert get_place(add_one, 2) in said and "strays outside the memory of 'x'" in said
    with tilec.triton.enabled(simulate=simulate, check=False):
        add_one[(2,)](x, y, 101)
    assert y.sum() == 101


def test_a_race():
    with tilec.triton.enabled(simulate=True), pytest.raises(tilec.Error, match="work items race") as error:
        store_everywhere[(2,)](torch.zeros(4, dtype=torch.int32), 2)
    assert get_place(store_everywhere, 1) in str(error.value)


def test_a_race_to_store_one_value_is_a_warning(capfd):
    x = torch.zeros(4, dtype=torch.int32)
    with tilec.triton.enabled(simulate=True):
        store_everywhere[(3,)](x, 0)
    said = capfd.readouterr().err
    assert x.tolist() == [1] * 4 and get_place(store_everywhere, 1) in said
    assert said.count("warning: work items race, but to store the same value") == 1


def test_configurations_of_triton_s_schedule_compile_once(device):
    x, kernel = torch.zeros(32, device=device), triton.jit(add_one.fn)
    with tilec.triton.record() as launches:
        for warps in (2, 8):
            kernel[(1,)](x, x, 32, B=32, num_warps=warps, num_stages=warps)
    assert launches[0]._handle is launches[1]._handle and launches[0]._handle.count_variants() == 1


@pytest.fixture
def launch():
    x = torch.empty(1 << 20)
    with tilec.triton.record(run=False) as launches:
        add_one[(1024,)](x, torch.empty_like(x), len(x), B=1024)
    return launches[0]


def test_explain(launch):
    assert f"{get_place(add_one, 2)[:-1]}  load f32[1024] from a view of 'x': threads, 16 bytes" in launch.explain()
    assert "ld.global.v4" in launch.ptx()


def test_export(launch, tmp_path):
    (tmp_path / "add_one.tilebin").write_bytes(launch.tilebin())
    stored, x, y = tilec.load(tmp_path / "add_one.tilebin"), torch.arange(3000.0), torch.zeros(3000)
    stored(x, y, 2000, grid_x=2)
    assert torch.equal(y, torch.where(x < 2000, x + 1, 0))
    with pytest.raises(ValueError, match="specialised for a 'count' that is a multiple of 16"):
        stored(x, y, 2001, grid_x=2)
    with pytest.raises(ValueError, match="break what this access was compiled to assume"):
        stored(x, y, 3008, grid_x=3)


def test_export_to_c(launch, tmp_path):
    (tmp_path / "add_one.ttir").write_text(launch.ttir)
    command = shutil.which("tilec") or Path(tilec._native.__file__).parents[2] / "bin" / "tilec"
    subprocess.run([command, "compile", "add_one.ttir", "--emit", "c", "-o", "add_one.c"], cwd=tmp_path, check=True)
    subprocess.run(["cc", "-c", "-Wall", "-Werror", "add_one.c"], cwd=tmp_path, check=True)
    assert "int64_t /* grid_x, usually 1 */," in (tmp_path / "add_one.h").read_text()


def test_ttir_is_a_source_like_any_other(launch):
    kernel, x = tilec.compile(launch.ttir, name="add_one.ttir"), torch.zeros(64)
    kernel(x, x, 32, x_start=16, y_start=16)
    assert x.tolist() == [0] * 16 + [1] * 32 + [0] * 16
    with pytest.raises(ValueError, match="'x' stands for a pointer, so its stride must be 1"):
        kernel(x[::2], x, 32)


def test_the_manual(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "triton-kernels.md").read_text()
    (tmp_path / "page.py").write_text("".join(re.findall(r"```python triton\n(.*?)```", page, re.DOTALL)))
    monkeypatch.chdir(tmp_path)
    try:
        names = runpy.run_path(str(tmp_path / "page.py"))
    finally:
        tilec.triton.disable()
    torch.testing.assert_close(names["y"], names["x"].softmax(-1))
    assert all(name in page for name in tilec.triton.__all__)
