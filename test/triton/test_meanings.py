"""What Triton's kernels mean, where `tile` has no op that says the same."""

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

import tilec.triton


def test_integers_truncate_and_wrap(device):
    @triton.jit
    def kernel(x, big):
        at = tl.arange(0, 4)
        v = tl.load(x + at)
        tl.store(x + at, v // 2)
        tl.store(x + 4 + at, v % 2)
        tl.store(x + 8 + at, (v + big) < 0)

    x = torch.tensor([-7, -1, 0, 7] * 3, dtype=torch.int32, device=device)
    kernel[(1,)](x, 2**31 - 3)
    assert x.tolist() == [-3, 0, 0, 3, -1, -1, 0, 1, 0, 0, 0, 1]


def test_a_pointer_reaches_all_its_storage(device):
    @triton.jit
    def kernel(x, y):
        tl.store(y + tl.arange(0, 8), tl.load(x - 3 + tl.arange(0, 8)))

    x, y = torch.arange(20.0, device=device), torch.zeros(8, device=device)
    kernel[(1,)](x[5:6], y)
    assert torch.equal(y, x[2:10])


def test_pointers_into_several_arguments(device):
    @triton.jit
    def kernel(x, y, steps):
        at = tl.arange(0, 8)
        for _ in range(steps):
            tl.store(y + at, tl.load(x + at) + 1)
            tl.debug_barrier()
            x, y = y, x
        tl.atomic_add(tl.where(at < 2, x + at, y + at), 10)

    x, y = torch.zeros(2, 8, device=device).clone(), torch.zeros(8, device=device)
    kernel[(1,)](x[1], y, 3)
    assert (x.tolist(), y.tolist()) == ([[0] * 8, [2] * 2 + [12] * 6], [13] * 2 + [3] * 6)


def test_casts_of_pointers(device):
    @triton.jit
    def kernel(data, out):
        at = tl.arange(0, 4)
        words = (data + 3).to(tl.pointer_type(tl.int32))
        tl.store(out + at, tl.load(words + at))
        tl.store(out + 4, (words + 1).to(tl.int64) - data.to(tl.int64))

    data, out = torch.arange(32, dtype=torch.int8, device=device), torch.zeros(5, dtype=torch.int32, device=device)
    kernel[(1,)](data[1:], out)
    assert out.tolist() == [*data.view(torch.int32)[1:5].tolist(), 7]
    with tilec.triton.enabled(), pytest.raises(tilec.CompileError, match="'data' must be aligned to 4 bytes"):
        kernel[(1,)](torch.from_numpy(data.cpu().numpy()[1:]), out.cpu())


@triton.jit(noinline=True)
def classify(n):
    if n < 2:
        if n == 0:
            return 10
        n += 20
    if n == 3:
        return 30
    return n


def test_early_returns_and_calls(device):
    @triton.jit
    def kernel(x):
        p = tl.program_id(0)
        if p > 1:
            if p == 4:
                return
            tl.store(x + 6, -1, p == 2)
        tl.store(x + p, classify(p))

    x = torch.zeros(7, dtype=torch.int32, device=device)
    kernel[(6,)](x)
    assert x.tolist() == [10, 21, 2, 30, 0, 5, -1]


def test_loops_with_steps_from_arguments(device):
    @triton.jit
    def kernel(x, y, start, stop, step):
        at = x + tl.arange(0, 4)
        for _ in range(start, stop, step):
            at += 4
        tl.store(y + tl.arange(0, 4), tl.load(at))

    x, y = torch.arange(16, device=device), torch.zeros(4, dtype=torch.int64, device=device)
    # Triton counts down only by a constant.
    for bounds, trips in [((2, 9, 3), 3), ((2, 8, 3), 2), ((9, 2, 3), 0), ((9, 2, -3), 0)]:
        kernel[(1,)](x, y, *bounds)
        assert torch.equal(y, x[4 * trips :][:4])


def test_a_lock(device):
    @triton.jit
    def kernel(lock, total):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        at = tl.arange(0, 32)
        tl.store(total + at, tl.load(total + at) + at)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    lock, total = torch.zeros(1, dtype=torch.int32, device=device), torch.zeros(32, device=device)
    kernel[(5,)](lock, total)
    assert total.tolist() == [5 * each for each in range(32)]


def test_reductions_scans_and_sorts(device):
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 256)
        v = tl.load(x + at)
        tl.store(out + at, tl.sort(v))
        tl.store(out + 256 + at, tl.cumsum(v, reverse=True))
        tl.store(out + 512 + tl.arange(0, 64), tl.histogram(v, 64))
        tl.store(out + 576, tl.argmin(v, 0))

    x = torch.randint(3, 64, (256,), dtype=torch.int32, device=device)
    out = x.new_zeros(577)
    kernel[(1,)](x, out)
    wanted = [x.sort().values, x.flip(0).cumsum(0).flip(0), x.bincount(minlength=64), x.argmin()[None]]
    assert out.tolist() == torch.cat(wanted).tolist()


LIBDEVICE = "acos acosh asin asinh atan atanh ceil cosh erfc exp2 expm1 isinf isnan log10 signbit sinh tan trunc"


@pytest.mark.parametrize("simulate", [False, True])
def test_libdevice(simulate):
    @triton.jit
    def kernel(x, y, NAME: tl.constexpr):
        tl.store(y + tl.arange(0, 8), getattr(libdevice, NAME)(tl.load(x + tl.arange(0, 8))))

    x, y = torch.tensor([-2.5, -0.3, -0.0, 0.2, 0.9, 3.0, torch.inf, torch.nan]), torch.zeros(8)
    for name in LIBDEVICE.split():
        with tilec.triton.enabled(simulate=simulate):
            kernel[(1,)](x, y, name)
        torch.testing.assert_close(y, getattr(torch, name)(x).float(), equal_nan=True, msg=name)


def test_roundings(device):
    @triton.jit
    def kernel(x, toward_zero, saturated):
        at = tl.arange(0, 4)
        tl.store(toward_zero + at, tl.load(x + at).to(tl.float16, fp_downcast_rounding="rtz"))
        tl.store(saturated + at, tl.load(x + at).to(tl.float8e5))

    x = torch.tensor([2047.9, -2047.9, 1e9, -torch.inf], device=device)
    halves, bytes = x.half(), x.to(torch.float8_e5m2)
    kernel[(1,)](x, halves, bytes)
    assert halves.tolist() == [2047, -2047, 65504, -torch.inf]
    assert bytes.float().tolist() == [2048, -2048, 57344, -57344]


@pytest.mark.parametrize(("precision", "least", "most"), [("tf32", 1e-5, 1e-2), ("tf32x3", 0, 1e-5), ("ieee", 0, 1e-6)])
def test_precisions_of_dots(device, precision, least, most):
    @triton.jit
    def kernel(x, y, PRECISION: tl.constexpr):
        at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
        tl.store(y + at, tl.dot(tl.load(x + at), tl.load(x + at), input_precision=PRECISION))

    x, y = torch.randn(32, 32, device=device), torch.empty(32, 32, device=device)
    kernel[(1,)](x, y, precision)
    wanted = x.double() @ x.double()
    assert least <= (y - wanted).norm() / wanted.norm() <= most


def test_a_scaled_dot(device):
    @triton.jit
    def kernel(a, codes, scales, c):
        i, k = tl.arange(0, 32), tl.arange(0, 64)
        left, right = tl.load(a + i[:, None] * 64 + k[None, :]), tl.load(codes + i[:, None] * 32 + i[None, :])
        powers = tl.load(scales + i[:, None] * 2 + tl.arange(0, 2)[None, :])
        tl.store(c + i[:, None] * 32 + i[None, :], tl.dot_scaled(left, None, "bf16", right, powers, "e2m1"))

    a, c = torch.randint(-4, 5, (32, 64), device=device).bfloat16(), torch.empty(32, 32, device=device)
    codes, powers = torch.randint(16, (64, 32), device=device), torch.randint(-2, 3, (32, 2), device=device)
    kernel[(1,)](a, (codes[0::2] | codes[1::2] << 4).byte(), (powers + 127).byte(), c)
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=device)
    assert torch.equal(c, a.float() @ (torch.cat([sizes, -sizes])[codes] * 2.0 ** powers.T.repeat_interleave(32, 0)))


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr = 64, BK: tl.constexpr = 32):
    m, n, k = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BM + tl.arange(0, BM), tl.arange(0, BK)
    a += (m % M)[:, None] * K + k[None, :]
    b += k[:, None] * N + (n % N)[None, :]
    total = tl.zeros((BM, BM), tl.float32)
    for done in range(0, K, BK):
        total = tl.dot(tl.load(a, k[None, :] < K - done, 0), tl.load(b, k[:, None] < K - done, 0), total)
        a += BK
        b += BK * N
    tl.store(c + m[:, None] * N + n[None, :], total, (m < M)[:, None] & (n < N)[None, :])


def test_each_access_falls_back_alone(device):
    # The same specialisation by Triton each time, and the best forms again at the end.
    for m, n, by_tma in [(128, 64, "ab"), (80, 64, "b"), (64, 80, "a"), (64, 128, "ab")]:
        a, b = (torch.randint(-3, 4, shape, device=device).half() for shape in [(m, 80), (80, n)])
        c = a.new_zeros(m, n)
        with tilec.triton.record() as launches:
            matmul[(triton.cdiv(m, 64), triton.cdiv(n, 64))](a, b, c, m, n, 80)
        assert torch.equal(c, a @ b)
        assert "".join(each for each in "ab" if f"view of '{each}': TMA" in launches[0].explain()) == by_tma


@pytest.mark.parametrize("padding", ["zero", "nan"])
def test_descriptors(device, padding):
    @triton.jit
    def kernel(given, y, rows, columns):
        made = tl.make_tensor_descriptor(y, [rows, columns], [columns, 1], [16, 32])
        at = [tl.program_id(0) * 16, tl.program_id(1) * 32]
        made.store(at, given.load([at[0] - 3, at[1]]))

    x, y = torch.randn(40, 48, device=device), torch.zeros(40, 48, device=device)
    kernel[(3, 2)](TensorDescriptor.from_tensor(x, [16, 32], padding), y, 40, 48)
    wanted = torch.nn.functional.pad(x, (0, 0, 3, -3), value=0 if padding == "zero" else torch.nan)
    torch.testing.assert_close(y, wanted, equal_nan=True, rtol=0, atol=0)


def test_tuples_and_scalars(device):
    @triton.jit
    def kernel(pair, large, unsigned: tl.uint32, flag):
        tl.store(pair[0], pair[1][0] + pair[1][1] + (large >> 60) + (unsigned >> 28) + flag)

    x = torch.zeros(1, device=device)
    kernel[(1,)]((x, (0.5, 1)), 2**63 + 2**61, 2**32 - 1, True)
    assert x.item() == 0.5 + 1 + 10 + 15 + 1


def test_print_and_assert(capfd):
    @triton.jit(debug=True)
    def kernel(x):
        v = tl.load(x + tl.arange(0, 2))
        tl.device_print("v", v)
        tl.device_assert(v < 5, "too large")

    with tilec.triton.enabled(), pytest.raises(tilec.Error, match="too large"):
        kernel[(1,)](torch.tensor([3, 5]))
    assert capfd.readouterr().out == "pid (0, 0, 0) v: [3, 5]\n"
