"""`assert_disjoint`, against NumPy's exact test."""

import numpy as np
import pytest

import tilec

SOURCE = """
    @kernel
    def apart(y: InOut[T, A, B, C], x: Tensor[U, D, E, F], in_place: const = False):
        assert_disjoint(y, x, None, in_place=in_place)

    @kernel
    def rows(y: InOut[f32, R, C], i: int, j: int):
        assert_disjoint(y[i], y[j], scratch([C], f32))"""


@pytest.fixture(params=[False, True], ids=["interpreter", "simulator"])
def program(request):
    return tilec.compile(SOURCE, simulate=request.param)


def is_refused(kernel, *arguments, **constants):
    try:
        kernel(*arguments, **constants)
    except ValueError as error:
        assert "is written, and may share memory with" in str(error)
        return True
    return False


def test_views_that_share_an_element_are_refused(program):
    rng, base = np.random.default_rng(0), np.zeros((4, 6, 8), np.float32)

    def draw():
        parts = [slice(*sorted(rng.integers(0, size + 1, 2)), rng.choice([1, 1, 2])) for size in base.shape]
        return base[tuple(parts)][:: rng.choice([1, -1])].transpose(rng.permutation(3))

    verdicts = [
        (np.shares_memory(y, x), is_refused(program.apart, y, x)) for y, x in ((draw(), draw()) for _ in range(400))
    ]
    assert (True, False) not in verdicts and (True, True) in verdicts
    assert verdicts.count((False, True)) < 0.03 * len(verdicts)


def test_the_usual_slices_of_one_buffer_pass(program):
    base = np.zeros((4, 6, 8), np.float32)
    for y, x in [
        (base[:2], base[2:]),
        (base[:, :3], base[:, 3:]),
        (base[..., :3], base[..., 3:]),
        (base[..., ::2], base[..., 1::2]),
        (base[:, 1:2].T, base[:, 2:, ::-1]),
    ]:
        assert not is_refused(program.apart, y, x)


def test_in_place_allows_only_the_very_same_view(program):
    base = np.zeros((4, 4, 4), np.float32)
    assert is_refused(program.apart, base, base)
    assert not is_refused(program.apart, base, base, in_place=True)
    for y, x in [(base, base.T), (base[1:], base[:-1]), (base, base.view(np.int16)[..., ::2])]:
        assert is_refused(program.apart, y, x, in_place=True)


def test_a_written_view_that_overlaps_itself_is_refused(program):
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros((2, 7), np.float32), 4, 1, writeable=True)
    assert is_refused(program.apart, windows, np.zeros((1, 1, 1)))
    assert not is_refused(program.apart, windows[:, :1], windows[:, :1], in_place=True)


def test_views_that_host_code_takes(program):
    y = np.zeros((3, 5), np.float32)
    assert [is_refused(program.rows, y, 1, j) for j in range(4)] == [False, True, False, False]
