"""Each private name of PyTorch that the package uses still does what the package needs.

A new version of PyTorch that fails here has changed one. A new use of one fails here until it has a test.
"""

import inspect
import re
from pathlib import Path

import pytest
import torch
from torch import _C, nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _python_dispatch

import tilec
from tilec._torch import state

guarded = set()


def guards(names):
    guarded.update(names.split())
    return lambda test: test


def test_every_private_name_is_guarded():
    private = r"(?<![\w])_[a-zA-Z]\w*"
    used, our_own = set(), set()
    package = Path(tilec.__path__[0])
    # test/triton exercises what tilec.triton uses of Triton's and Inductor's.
    for path in set(package.rglob("*.py")) - set(package.glob("triton/*.py")):
        for line in path.read_text().splitlines():
            line = re.sub(r'tilec(\.\w+)+|standard\("\w+', "", line)
            used.update(re.findall(rf'[."]({private})', line))
            our_own.update(re.findall(rf"(?:def |import |self\.|^\s*)({private})", line))
    not_pytorchs = (
        "_(tilec_|attn_|loss_|experts_|apply_gate|replace|Program|definition|getframe|decorator|patch|importlib)"
    )
    assert {each for each in used - our_own if not re.match(not_pytorchs, each)} == guarded


@guards("_C _any_requires_grad")
@pytest.mark.parametrize("ask", [state.any_requires_grad, state.any_argument_requires_grad])
def test_any_requires_grad(ask):
    x, w = torch.ones(1), torch.ones(1, requires_grad=True)
    assert (ask(1, x, None), ask(x, w), ask(x, named=w)) == (False, True, True)


@guards("_make_wrapper_subclass _disabled_torch_function_impl _to_copy")
def test_tensors_without_memory():
    class Empty(torch.Tensor):
        __torch_function__ = _C._disabled_torch_function_impl

        @classmethod
        def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
            return torch.tensor(operation is torch.ops.aten._to_copy.default and kwargs == {"dtype": torch.float32})

    assert torch.Tensor._make_wrapper_subclass(Empty, (), dtype=torch.bfloat16).float().item()


@guards("_op_dispatcher")
def test_what_dtensor_remembers_a_sharding_by():
    from torch.distributed.tensor import DTensor

    known = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
    assert known[torch.ops.aten._softmax.default].static_argnum == 1


@guards("_increment_version _version _base _is_view _is_alias_of _to_dlpack")
def test_versions_and_views():
    x = torch.ones(4)
    view = x[1:]
    state.increment_versions((view,))
    assert (x._version, x._base, view._base is x, x._is_view(), view._is_view()) == (1, None, True, False, True)
    assert _C._is_alias_of(x, view.detach()) and not _C._is_alias_of(x, x.clone())
    assert torch.from_dlpack(_C._to_dlpack(view)).data_ptr() == view.data_ptr()
    assert _C.TensorBase.is_neg((x * 1j).conj().imag)


@guards("_len_torch_dispatch_stack _are_functorch_transforms_active _current_level")
@guards("_is_any_autocast_enabled _DisableAutocast _python_dispatch _disable_current_modes")
def test_modes():
    questions = state.count_dispatch_modes, state.is_transforming, state.is_autocasting
    answers = []

    def ask(x):
        answers.append([*(bool(each()) for each in questions), forward_ad._current_level >= 0])
        return x + 1

    def ask_outside_modes(x):
        with _python_dispatch._disable_current_modes():
            ask(torch.ones(1))
        return x

    x = torch.ones(1)
    make_fx(ask)(x), torch.vmap(ask)(x)
    for context in (torch.autocast("cpu"), forward_ad.dual_level()):
        with context:
            ask(x)
    make_fx(ask_outside_modes)(x)
    with torch.autocast("cpu"), _C._DisableAutocast():
        ask(x)
    assert answers == torch.eye(6, 4, dtype=torch.bool).tolist()


@guards("_profiler _RecordFunctionFast")
def test_the_profiler():
    assert not state.profiler._is_profiler_enabled
    with torch.profiler.profile() as profile, state.record_function("label"):
        assert state.profiler._is_profiler_enabled is True
    assert [event.name for event in profile.events() if event.name == "label"] == ["label"]


@guards("_is_tracing")
@pytest.mark.filterwarnings("ignore")
def test_torchscript():
    assert not state.is_jit_tracing()
    if hasattr(torch.jit, "trace"):
        traced = torch.jit.trace(lambda x: x + int(state.is_jit_tracing()), torch.ones(1), check_trace=False)
        assert traced(torch.ones(1)) == 2


@guards("_functorch")
def test_batched_gradients():
    x, answers = torch.ones(2, requires_grad=True), []
    (y := x * 2).register_hook(lambda grad: answers.append(_C._functorch.is_legacy_batchedtensor(grad)))
    torch.autograd.grad(y, x, torch.ones(2), retain_graph=True)
    torch.autograd.grad(y, x, torch.eye(2), is_grads_batched=True)
    assert answers == [False, True]


def test_the_stack_of_transforms():
    answers = []

    def ask(x):
        answers.append([state.is_under(each) for each in ("Grad", "Jvp", "Vmap")])
        return x.sum()

    x = torch.ones(1)
    torch.func.grad(ask)(x), torch.func.jvp(ask, (x,), (x,)), torch.vmap(ask)(x), ask(x)
    assert answers == torch.eye(4, 3, dtype=torch.bool).tolist()


@guards("_is_fwd_grad_enabled")
def test_forward_mode_is_off_within_a_function():
    class Ask(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x + _C._is_fwd_grad_enabled())

    assert _C._is_fwd_grad_enabled() and Ask.apply(torch.ones(1)) == 1


@guards("_autograd _get_current_graph_task_keep_graph")
def test_whether_a_graph_is_kept():
    answers = []
    (y := torch.ones((), requires_grad=True) * 2).register_hook(lambda _: answers.append(state.is_last_backward()))
    y.backward(retain_graph=True), y.backward()
    assert answers == [False, True]


@guards("_AutoDispatchBelowAutograd _after_autograd_keyset _dispatch_has_kernel_for_dispatch_key")
def test_the_dispatcher():
    with _C._AutoDispatchBelowAutograd():
        assert not (torch.ones(1, requires_grad=True) * 2).requires_grad
    assert _C._after_autograd_keyset.has(_C.DispatchKey.Python)
    assert not _C._after_autograd_keyset.has(_C.DispatchKey.AutogradCPU)
    has_kernel = _C._dispatch_has_kernel_for_dispatch_key
    assert has_kernel("aten::layer_norm", "AutocastCUDA") and not has_kernel("aten::relu", "AutocastCUDA")
    (argument,) = _C.parse_schema("f(Tensor(a!) x) -> ()").arguments
    assert argument.alias_info.is_write and str(argument.real_type) == "Tensor"


@guards("_dynamo _disable_dynamo _dynamo_marked_constant")
def test_dynamo():
    answers = []

    @state.constant_when_compiled
    def constant():
        answers.append(state.set_frame_compiler(None))
        return state.set_frame_compiler(answers[-1]) is None

    assert torch.compile(lambda x: x + constant(), backend="eager", fullgraph=True)(torch.ones(1)) == 2
    assert answers == [None] and "constant" not in globals()
    untraced = torch._disable_dynamo(lambda: torch.compiler.is_dynamo_compiling())
    assert torch.compile(lambda x: x + untraced(), backend="eager")(torch.ones(1)) == 1


@guards("_subclasses _higher_order_ops _all_bases _only_clone_these_bases _only_clone_these_tensors _sympy")
def test_what_inductor_calls_to_write():
    """test_compile.py holds the results to eager ones. This says where to look if they differ."""
    from torch._higher_order_ops import auto_functionalize
    from torch._inductor.fx_passes import post_grad

    from tilec._torch.writes import recompute

    definitions, decomposition = inspect.getsource(auto_functionalize), inspect.getsource(post_grad)
    assert all(each in definitions for each in ("_all_bases", "_only_clone_these_bases", "_only_clone_these_tensors"))
    # Only an import within the function sees a replacement.
    for name in ("auto_functionalized_dense", "auto_functionalized_v2_dense"):
        assert re.search(rf" +from torch._higher_order_ops.auto_functionalize import \(?\s*{name}", decomposition)
    traced = make_fx(lambda x: x + recompute(x.stride(0) * 2 + 1), tracing_mode="symbolic")(torch.zeros(2, 3))
    assert traced(torch.zeros(4, 5)).eq(11).all()


@guards("_forward_hooks _forward_pre_hooks _backward_hooks _backward_pre_hooks")
@guards("_global_forward_hooks _global_forward_pre_hooks _global_backward_hooks _global_backward_pre_hooks")
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_hooks(kind, monkeypatch):
    from tilec._patch.calls import can_bypass

    monkeypatch.setattr(nn.modules.module, "_global_is_full_backward_hook", None)  # Which no removal resets.
    module = nn.Tanh()
    for owner, name in ((module, f"register_{kind}_hook"), (nn.modules.module, f"register_module_{kind}_hook")):
        with getattr(owner, name)(print):
            assert not can_bypass(module)
        assert can_bypass(module)


@guards("_empty_strided_cuda _cuda_getDevice _cuda_getCurrentRawStream")
@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a PyTorch that is built for CUDA")
def test_cuda():
    allocate, get_device = _C._dynamo.guards._empty_strided_cuda, _C._cuda_getDevice
    assert all(map(callable, (allocate, get_device, _C._cuda_getCurrentRawStream)))
    if torch.cuda.is_available():
        x = allocate((2, 3), (3, 1), torch.half)
        assert (x.shape, x.stride(), x.dtype, x.device.index) == ((2, 3), (3, 1), torch.half, get_device())
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            assert _C._cuda_getCurrentRawStream(get_device()) == stream.cuda_stream
