"""`@tilec.kernel`, in files and notebooks."""

import importlib.util
import itertools
import linecache
import pickle
import sys
import textwrap

import numpy as np
import pytest

import tilec
from tilec._names import BUILT_IN
from tilec.language import N, Out, T, Tensor, const, f32, grid, tiles, tune

serials = itertools.count()
x = np.arange(5, dtype=np.float32)

LOOP = "\n    for n in grid(tiles(N, B)):\n        y[n] = x[n] * 2\n"


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Imports text as a Python file."""

    def run(text, name="user"):
        path = tmp_path / f"{name}.py"
        path.write_text(textwrap.dedent(text))
        spec = importlib.util.spec_from_file_location(name, path)
        monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return run


def run_cell(text, names):
    """As IPython does: the source is in `linecache` alone."""
    name = f"<cell-{next(serials)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), names)
    return name


@pytest.mark.parametrize(
    "header",
    [
        "from __future__ import annotations\nimport tilec\n@tilec.kernel\n"
        "def f(x: Tensor[T, N], y: Out[T, N], B: const = tilec.tune(32, 64)):",
        "import tilec\nfrom tilec.language import *\n@tilec.kernel\n"
        "def f(x: Tensor[T, N], y: Out[T, cdiv(2 * N, 2)], z: Tensor[f32, N] | None = None, B: const = tune(32)):",
        "from tilec import kernel, language as tl\n@kernel(debug=True)\n"
        "def f(x: tl.Tensor[tl.f32, tl.N], y: tl.Out[tl.f32, tl.N], B: tl.const = 32):",
        "import tilec\nfrom tilec.language import Rows as N, Tensor as In, Out, T\nB = 32\n@tilec.kernel\n"
        "def f(x: In[T, N], y: Out[T, N]):",
        "import tilec\n@tilec.kernel(\n    tune=False,\n)\n"
        "def f(x: 'Tensor[T, N]', y: \"Out[T, N]\", B: 'const' = 32):",
        pytest.param(
            "import tilec\n@tilec.kernel\ndef f[T, N](x: tilec.Tensor[T, N], y: tilec.Out[T, N], B: tilec.const = 32):",
            marks=pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters"),
        ),
    ],
)
def test_ways_to_write_a_signature(define, header):
    assert define(header + LOOP).f(x).tolist() == (2 * x).tolist()


def test_helpers_constants_and_imports(define):
    define(
        """
        SCALE, N = 10, 3
        def exp(v):
            return v * SCALE + N
        def shift(v, by=N - 2):
            return exp(v) + by
        """,
        "helpers",
    )
    user = define("""
        from __future__ import annotations
        import math, types, numpy, tilec, helpers
        from helpers import shift as moved
        from math import exp

        SCALE, WEIGHTS, config = numpy.int32(2), [1.0, -math.inf], types.SimpleNamespace(block=32, name='a"b\\\\')
        WIDE, grid = numpy.float64, lambda meta: 1

        @tilec.kernel
        def f(x: Tensor[f32, N], y: Out[WIDE, N]):
            '''Does a bit of everything.'''
            from std.activations import relu
            assert config.name == 'a"b\\\\' and WEIGHTS[1] < 0
            shift = 100
            for n in grid(tiles(N, config.block)):
                v = moved(x[n]) * SCALE + helpers.shift(0.0) + later(relu(-x[n])) + exp(0 * x[n]) * WEIGHTS[0]
                y[n] = (v + shift + floor(math.pi)).to(WIDE)

        def later(v):
            return v + helpers.SCALE
    """)
    y = user.f(x)
    assert y.dtype == np.float64 and y.tolist() == ((x * 10 + 4) * 2 + 4 + 10 + 1 + 100 + 3).tolist()
    assert (user.f.__name__, user.f.__doc__) == ("f", "Does a bit of everything.")


def test_closures_and_kernels_that_call_kernels(define):
    user = define("""
        from __future__ import annotations
        import tilec

        def make(factor, block):
            @tilec.kernel
            def scale(x: Tensor[f32, N], y: Out[f32, N], B: const = block):
                for n in grid(tiles(N, B)):
                    y[n] = x[n] * factor
            return scale

        double, triple = make(2, 32), make(3, 64)

        @tilec.kernel
        def sum(x: Tensor[f32, N], y: Out[f32, 1]):
            six = triple(double(x))
            for i in grid(1):
                y[i] = sum(six[span(0, 8)])

        N = 1000
    """)
    assert user.triple(x).tolist() == (3 * x).tolist() and user.triple.parameters[2].defaults == (64,)
    assert user.sum(x).tolist() == [60]


def test_errors_point_into_the_python_files(define, tmp_path):
    define("LIMIT = 1\n\n\ndef broken(v):\n    return v + LIMIT + missing\n", "helpers")
    user = define("""
        import numpy, tilec, helpers
        from tilec.language import *
        table = numpy.ones(3)

        class Layer:
            @tilec.kernel
            def f(x: tilec.Tensor[f32, N], y: Out[f32, N], fault: const = ""):
                for n in grid(tiles(N, 32)):
                    y[n] = helpers.broken(x[n]) if fault == "helper" else table[n] if fault else x[n]
    """)
    with pytest.raises(tilec.CompileError) as caught:
        user.Layer.f(x, fault="helper")
    assert f"{tmp_path}/helpers.py:5:24: error: " in str(caught.value)
    assert "\n    return v + LIMIT + missing\n                       ^" in str(caught.value)
    assert f"{tmp_path}/user.py:10:20: note: " in str(caught.value)
    with pytest.raises(tilec.CompileError, match=r"(?s)user.py:10:67: error: .*in Python 'table' is of type ndarray"):
        user.Layer.f(x, fault="array")
    with pytest.raises(TypeError, match=r"user.py:8:11: error: 'x' holds f64.*\ndef f\(x: tilec.Tensor"):
        user.Layer.f(x.astype("f8"))


def test_a_script_keeps_its_own_meanings(define):
    script = """
        import signal, tilec, torch.nn.functional as F
        from math import exp, inf
        from tilec.language import *
        N, B = 5, cdiv(100, 3)
        @tilec.kernel
        def f(x: Tensor[T, N], y: Out[T, N], low: T = -inf, odd: T = nan):"""
    user = define(textwrap.dedent(script) + LOOP)
    assert user.F.relu and user.signal.SIGINT and user.exp(-user.inf) == 0 and user.B == 34
    with pytest.raises(ValueError, match="'N' is a Python variable, which was 5"):
        user.f(x[:4])
    assert pickle.loads(pickle.dumps(user.f)) is user.f
    assert tilec.compile(user.f.source)(x).tolist() == user.f(x).tolist() == (2 * x).tolist()


def test_notebook_cells():
    names = {"__name__": "__main__"}
    run_cell("import tilec\nfrom tilec.language import *\nB = 32", names)
    for factor in (2, 3):
        run_cell(f"def scale(v):\n    return v * {factor}", names)
        source = "@tilec.kernel\ndef f(x: Tensor[T, N], y: Out[T, N]):" + LOOP.replace("x[n] * 2", "scale(x[n])")
        run_cell(source, names)
        assert names["f"](x).tolist() == (factor * x).tolist()
    with pytest.raises(tilec.CompileError, match=r"<cell-\d+>:3:5: error: "):
        run_cell("@tilec.kernel\ndef g(y: Out[f32, B]):\n    with y:\n        pass\n", names)


def test_what_cannot_be_a_kernel():
    names = {}
    exec("def f(): pass", names)
    with pytest.raises(tilec.CompileError, match="kept no source for 'f'"):
        tilec.kernel(names["f"])
    for thing in (lambda: 0, print, "def f(): pass"):
        with pytest.raises(TypeError, match="made of a 'def'"):
            tilec.kernel(thing)


def test_the_list_of_built_in_names_is_the_compilers():
    names = sorted(BUILT_IN - {"Tensor", "Out", "InOut", "Peers", "list", "const", "tune", "grid"})
    source = "NAMES = ({},)\n@kernel\ndef f():\n    pass"
    assert tilec.compile(source.format(", ".join(names))).f.parameters == ()
    with pytest.raises(tilec.CompileError):
        tilec.compile(source.format("not_built_in"))


def test_defaults_are_those_that_python_gave():
    def plus_one(v):
        return v + 1

    helpers = []
    for k, step in ((2, plus_one), (3, None)):

        def scaled(v, k=k, *, pair=(k, 1), step=step, then=lambda v, k=k + 1: v * k, root=tilec.sqrt, top=max):
            return then(step(v * k)) + pair[0] + root(4.0)

        helpers.append(scaled)
    first, block = helpers[0], 8

    def f(x: Tensor[T, N], y: Out[T, N], B: const = tune(block, 2 * block), shift: T = block):  # noqa: B008
        for n in grid(tiles(N, B)):
            y[n] = first(x[n]) + shift

    def plus_one(v):
        return v + 1000

    block = 16
    kernel = tilec.kernel(f)
    assert kernel(np.ones(1)).item() == (2 + 1) * 3 + 2 + 2 + 8
    assert kernel.parameters[2].defaults == (8, 16)


def test_a_default_that_is_no_constant_is_refused():
    table = np.ones(3)

    def scaled(v, k=table):
        return v * k

    table = 2
    with pytest.raises(tilec.CompileError, match="in Python 'table' is of type ndarray"):

        @tilec.kernel
        def f(y: Out[f32, 1]):
            for i in grid(1):
                y[i] = scaled(1.0)

        f()


def test_constants_keep_their_values_while_a_helper_is_awaited():
    k = 2

    def scaled(v):
        return v * k

    @tilec.kernel
    def f(y: Out[f32, 1]):
        for i in grid(1):
            y[i] = later(scaled(1.0))

    def later(v):
        return v

    k = 3
    assert f().item() == 2


def test_the_form_with_no_star_takes_any_name():
    import tilec.language as tl
    from tilec import std
    from tilec.symbols import Element, n_rows

    def relu(v):
        return v + 100

    @tilec.kernel
    def f(x: tl.Tensor[Element, n_rows, 3], y: tl.Out[Element, n_rows], activate: tl.const = True) -> None:
        for r in tl.grid(n_rows):
            max = tl.max(x[r])
            y[r] = relu(std.activations.relu(max))

    assert f(np.array([[1.0, 5, 2], [-3, -2, -1]])).tolist() == [105, 100]
    with pytest.raises(TypeError, match="only a kernel can call std"):
        std.activations.relu(1)


HIDDEN = 3


def test_a_classs_variable_hides_a_global_only_from_the_signature():
    class Holder:
        HIDDEN = 2

        @tilec.kernel
        def f(y: Out[f32, HIDDEN]):
            for i in grid(2):
                y[i] = HIDDEN

    assert Holder.f().tolist() == [3, 3]
