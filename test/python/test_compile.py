"""What torch.compile keeps or rewrites gives what an eager call gives."""

import sys
import types

import pytest
import torch
from kit import KERNELS, forbid_recompiling
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tilec
from tilec import ops
from tilec._torch.fingerprint import Survey

k = tilec.load(KERNELS)
accumulate = ops.operator(k.accumulate)
mirror = ops.operator(
    tilec.compile("""
        @kernel
        def mirror(source: Tensor[f32, N], target: InOut[f32, N]):
            for i in grid(N):
                target[N - 1 - i] = source[i]""").mirror
)


@pytest.fixture(autouse=True)
def forget_compilations():
    torch.compiler.reset()


SOURCE = """
import functools, types, torch, tilec
SCALE, SCALES, OPTIONS, TYPE = 2, [3], {"scale": 4}, torch.float32
config, table = types.SimpleNamespace(scale=5), torch.tensor([6.0])
kernel = tilec.compile("@kernel\\ndef f(x: Tensor[f32, N], y: Out[f32, N]):\\n for i in grid(N): y[i] = x[i] + 7").f

more = lambda value=9: value

class Rule:
    def scale(self):
        return 8

def close_over(scale):
    return lambda grad: grad * scale * more() * helper() * bound()

@tilec.ops.operator(backward=close_over(10))
def function(x: torch.Tensor) -> torch.Tensor:
    return kernel(x).to(TYPE)

def helper(*, last=11):
    import settings
    return last * SCALE * SCALES[0] * OPTIONS["scale"] * config.scale * Rule().scale() * settings.scale * table.item()

bound = functools.partial(int, 12)
"""


def define(source):
    scope = {"__name__": "edited"}
    exec(source, scope)
    return scope


def take_fingerprint(function):
    _, node, _ = make_fx(lambda x: function(x))(torch.ones(1)).graph.nodes
    return node.kwargs["tilec_fingerprint"]


@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", module := types.ModuleType("settings"))
    module.scale = 13
    return module


def test_every_edit_changes_what_the_caches_see(settings):
    edits = [
        ("= 2,", "= 1,"),
        ("[3]", "[1]"),
        (": 4", ": 1"),
        ("=5", "=1"),
        ("6.0", "1.0"),
        ("+ 7", "+ 1"),
        ("n 8", "n 1"),
    ]
    edits += [("=9", "=1"), ("(10)", "(1)"), ("=11", "=1"), (" 12", " 1"), ("Out[f32", "Out[f64"), ("float32", "half")]
    edits += [("grad * scale", "grad / scale"), ("(x).to", "(x).neg().to")]
    sources = [SOURCE] + [SOURCE.replace(*edit) for edit in edits]
    seen = {take_fingerprint(define(source)["function"]) for source in sources}
    assert len(seen) == len(sources) and take_fingerprint(define(f"\n{SOURCE}unused = 1")["function"]) in seen
    settings.scale = 1
    assert take_fingerprint(define(SOURCE)["function"]) not in seen


def test_a_fingerprint_stays_out_of_other_libraries():
    class Lazy(dict):
        get = __iter__ = __len__ = None

    registry = Lazy(everything=types.SimpleNamespace(modules=sys.modules))
    twice = ops.operator(k.twice, backward=lambda grad: grad if pytest.approx else registry)
    assert len(Survey(twice._fingerprint).seen) < 50


def test_an_edit_within_a_process_compiles_again(settings):
    scope = define(SOURCE.replace(" * table.item()", ""))
    function, x = scope["function"], torch.ones(1, requires_grad=True)
    fast = torch.compile(lambda x: function(x), backend="aot_eager", fullgraph=True)
    edits = ["", "SCALE = 1", "OPTIONS['scale'] = 1", "config.scale = 1", "TYPE = torch.float64"]
    edits += ["SCALES[0] = 1", "helper = lambda: 1"]
    for edit in edits:
        exec(edit, scope)
        for has_compiled in (False, True):
            with forbid_recompiling(has_compiled):
                assert_close(*((y := each(x), torch.autograd.grad(y, x)) for each in (fast, function)))


def test_what_an_operator_reads_or_counts_as_it_runs_is_no_edit():
    calls, log, step = 0, [], 1

    @ops.operator(backward=lambda grad: log.append(0) or grad)
    def add_step(x: Tensor) -> Tensor:
        nonlocal calls
        calls += 1
        log.append(1)
        return x + step

    fast, x = (
        torch.compile(lambda x: add_step(x), backend="aot_eager", fullgraph=True),
        torch.ones(1, requires_grad=True),
    )
    fast(x).backward()
    step = 5
    with forbid_recompiling():
        assert fast(x) == 6


def test_the_cache_on_disk_keeps_only_what_is_unedited(run_python, tmp_path):
    script = """
        import tilec, torch
        from torch._dynamo.utils import counters
        FACTOR = {}
        twice = tilec.ops.operator(tilec.load({!r}).twice, backward=lambda grad: twice(grad) if FACTOR == 2 else grad)
        x = torch.ones(1, requires_grad=True)
        torch.compile(lambda x: twice(x))(x).backward()
        print(x.grad.item(), counters["aot_autograd"]["autograd_cache_hit"])
    """
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    cache |= {"TORCHINDUCTOR_AUTOGRAD_CACHE": "1", "ENABLE_AOT_AUTOGRAD_CACHE": "1"}  # Older versions leave it off.
    printed = [run_python(script.format(factor, str(KERNELS)), **cache) for factor in (2, 1, 2)]
    assert printed == ["2.0 0", "1.0 0", "2.0 1"]


def write_rows(pool, x):
    accumulate(pool[0], x)
    accumulate(pool[1], x, count=2)
    accumulate(pool[2, len(x) // 2 :], x[len(x) // 2 :], count=3)


def write_from_the_same_pool(pool, x):
    mirror(pool[1].clone(), pool[1])
    mirror(pool[2, 1:], pool[2, :-1])
    mirror(pool[:3, 1], pool[:3, 0])


def write_to_a_clone(pool, x):
    row = pool[1].clone()
    accumulate(row[2:], x[2:])
    return row


def keep_the_old_value(pool, x):
    old = pool.clone()
    accumulate(pool[1], x)
    return old + pool


def write_to_a_column(pool, x):
    columns = pool[:, 2:6].detach()
    old = columns * 1
    accumulate(columns[:, 1], x[:4])
    return old - columns


def write_between_pytorchs_writes(pool, x):
    pool[0] = x
    accumulate(pool[1], pool[0])
    pool[:, 2].mul_(2)
    mirror(pool[1], pool[2])


@ops.operator(mutates=("first", "second"))
def accumulate_both(first: Tensor, second: Tensor, x: Tensor) -> None:
    k.accumulate(first, x)
    k.accumulate(second, x, count=2)


def write_two_views_of_one_base(pool, x):
    new = pool.T * 2
    old = new.clone()
    accumulate_both(new[:, 0], new[:, 2], x)
    accumulate_both(pool[0], pool[3], x)
    return old, new


def write_from_a_clone(pool, x):
    mirror(x.clone(), x)


@pytest.mark.parametrize(
    ("function", "dynamic", "mode"),
    [
        (write_rows, True, torch.enable_grad),
        (write_rows, True, torch.inference_mode),
        (write_rows, False, torch.enable_grad),
        (write_from_the_same_pool, True, torch.enable_grad),
        (write_to_a_clone, False, torch.enable_grad),
        (keep_the_old_value, True, torch.enable_grad),
        (write_to_a_column, False, torch.enable_grad),
        (write_between_pytorchs_writes, True, torch.enable_grad),
        (write_from_a_clone, False, torch.enable_grad),
        (write_two_views_of_one_base, False, torch.enable_grad),
    ],
)
def test_inductor_writes_where_eager_calls_do(function, dynamic, mode, device):
    fast = torch.compile(function, fullgraph=True, dynamic=dynamic)
    for start in (1, 0):
        results = []
        for each in (function, fast):
            pool, x = torch.arange(40.0, device=device).view(5, 8), torch.arange(8.0, device=device)
            with mode():
                results.append((each(pool[start : start + 4], x), pool, x))
        assert_close(*results)


def test_a_slice_is_written_in_place():
    addresses = []

    @ops.operator(mutates=("row",))
    def fill(row: Tensor) -> None:
        if type(row) is Tensor:
            addresses.append(row.fill_(1).data_ptr())

    pool, fast = (
        torch.zeros(9, 4),
        torch.compile(lambda pool, at: fill(pool[at : at + 2]), fullgraph=True, dynamic=True),
    )
    for at in (2, 5):
        with forbid_recompiling(at != 2):
            fast(pool, at)
    assert addresses == [pool[2].data_ptr(), pool[5].data_ptr()]
