"""What each rank of test_engines.py runs: operators on `DTensor`s, and a patched model under PyTorch's engines."""

import warnings

import torch
import torch.distributed as dist
from models import build, distance, list_operations, make_batch, narrow
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import tilec
import tilec.ops.sharding
from tilec import ops

WHOLE = Replicate()


def gather(x):
    return x.full_tensor() if isinstance(x, DTensor) else x


def check_operator(function, wanted, *arguments):
    """Each argument is a shape and its placement."""
    plain = [torch.randn(shape).bfloat16().requires_grad_() for shape, _ in arguments]
    spread = [
        distribute_tensor(x.detach(), mesh, [a[1]]).requires_grad_() for x, a in zip(plain, arguments, strict=True)
    ]
    want, got = function(*plain), function(*spread)
    assert got.placements == (wanted,), got.placements
    seed = torch.randn_like(want)
    want.backward(seed)
    got.full_tensor().backward(seed)
    for ours, theirs in zip([got, *(x.grad for x in spread)], [want, *(x.grad for x in plain)], strict=True):
        assert distance(gather(ours), theirs) <= 0.01 * theirs.float().norm()


def check_operators():
    check_operator(ops.matmul, Shard(1), ((5, 16), WHOLE), ((16, 7), Shard(1)), ((7,), Shard(0)))
    check_operator(ops.matmul, Partial(), ((4, 64), Shard(1)), ((64, 4), Shard(0)))
    check_operator(ops.matmul, Shard(0), ((4, 3, 8), Shard(0)), ((1, 8, 5), WHOLE))
    check_operator(ops.layer_norm, Shard(1), ((2, 5, 16), Shard(1)), ((16,), WHOLE), ((16,), WHOLE))
    check_operator(lambda x, y: ops.rms_norm(x, residual=y)[0], Shard(0), *[((4, 16), Shard(0))] * 2)
    check_operator(ops.swiglu, Shard(1), *[((3, 16), Shard(1))] * 2)
    check_operator(ops.softmax, Shard(0), ((4, 16), Shard(0)))
    for split, sinks in ((Shard(0), WHOLE), (Shard(1), Shard(0))):
        tensors = ((2, 4, 40, 16), split), *[((2, 2, 40, 16), split)] * 2, ((4,), sinks)
        check_operator(lambda q, k, v, sinks: ops.attention(q, k, v, True, sinks=sinks), split, *tensors)
    target, tables = distribute_tensor(torch.arange(4), mesh, [Shard(0)]), torch.randn(2, 5, 4)

    def like(x, other):
        return distribute_tensor(gather(other), mesh, [WHOLE]) if isinstance(x, DTensor) else gather(other)

    check_operator(lambda x: ops.cross_entropy(x, like(x, target)), Shard(0), ((4, 16), Shard(0)))
    check_operator(lambda x: ops.rotary(x, like(x, tables[0]), like(x, tables[1])), Shard(2), ((2, 5, 4, 8), Shard(2)))
    check_operator(lambda x: ops.dropout(x, seed=like(x, torch.tensor(3))), WHOLE, ((4, 16), Shard(0)))


def shard_weights(model):
    for each in (*model.model.layers, model):
        fully_shard(each, mesh=mesh)
    return model


def split_layers(model):
    plan = {f"self_attn.{name}_proj": ColwiseParallel() for name in "qkv"} | {"self_attn.o_proj": RowwiseParallel()}
    plan |= {"mlp.gate_proj": ColwiseParallel(), "mlp.up_proj": ColwiseParallel(), "mlp.down_proj": RowwiseParallel()}
    parallelize_module(model.model.layers[0], mesh, plan)
    warnings.filterwarnings("ignore", "tilec.patch leaves alone the projections of an MLP")
    return model


def check_engine(wrap, shares_batch, *parts):
    exact = build(num_hidden_layers=1)
    batches = [make_batch(exact) for _ in range(1 if shares_batch else mesh.size())]
    batch = batches[mesh.get_rank() % len(batches)]
    theirs, ours = wrap(narrow(exact)), wrap(tilec.patch(narrow(exact)))
    (sum(exact(**each).loss for each in batches) / len(batches)).backward()
    theirs(**batch).loss.backward()
    seen = list_operations(ours, batch)
    assert {f"tilec.{each}" for each in ("attention_forward", "norm", "rotate_half", *parts)} <= seen
    assert "tilec.reduced_head_loss" in seen
    got, near, want = (torch.cat([gather(x.grad).flatten() for x in m.parameters()]) for m in (ours, theirs, exact))
    assert distance(got, want) <= 1.5 * distance(near, want)
    assert distance(ours(**batch).logits, exact(**batch).logits) < 0.03 * exact(**batch).logits.norm()


if __name__ == "__main__":
    warnings.filterwarnings("error", "tilec.patch")
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(0)
    check_operators()
    check_engine(torch.nn.parallel.DistributedDataParallel, False, "add_and_norm", "gated_mlp_rows")
    check_engine(shard_weights, False, "add_and_norm", "gated_mlp_rows")
    check_engine(split_layers, True, "swiglu_alike")
    print("is right")
    dist.destroy_process_group()
