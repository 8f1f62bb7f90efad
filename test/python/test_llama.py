"""examples/llama, against transformers."""

import json
import re
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import tilec

EXAMPLE = Path(__file__).parents[2] / "examples" / "llama"
sys.path.insert(0, str(EXAMPLE))

import checkpoint  # noqa: E402
import generate  # noqa: E402
import model as llama  # noqa: E402

TINY = {
    "vocab_size": 100,
    "hidden_size": 64,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "eos_token_id": None,
}
# Every format folds the down projection, and all but int4 the others.
FOLDED = {"hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 1}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def save(folder, kind="llama", shard="1GB", **fields):
    """Writes a seeded checkpoint whose weights fp8 and int4 hold exactly, and returns it as a model in f32."""
    config = transformers.AutoConfig.for_model(kind, **TINY | fields)
    reference = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for weight in reference.parameters():
        if weight.ndim == 1:
            weight.copy_(torch.randint(4, 12, weight.shape) / 8)
            continue
        rows, depth = weight.shape
        weight.random_(-7, 8)[:, ::128] = 7
        scales = 2.0 ** -torch.randint(0, 2, [rows, depth // 128 + 1]) / 2 ** (depth.bit_length() // 2 + 2)
        weight *= scales.repeat_interleave(128, 1)[:, :depth]
    reference.save_pretrained(folder, max_shard_size=shard)
    return reference.eval()


def load(folder, form="bf16", device="cpu"):
    return llama.Llama(checkpoint.read_config(folder), checkpoint.open_weights(folder), form, device)


def check_steps(model, reference, lengths, steps=2):
    sequences = [torch.randint(100, [length]).tolist() for length in lengths]
    batch = llama.Batch(model, sequences, steps)
    for tokens in batch:
        assert tokens == batch.logits.argmax(1).tolist()
        for sequence, token, logits in zip(sequences, tokens, batch.logits.cpu(), strict=True):
            expected = reference(torch.tensor([sequence])).logits[0, -1]
            assert (logits - expected).norm() < 0.015 * expected.norm()
            sequence.append(token)
    assert [len(each) for each in sequences] == [length + steps for length in lengths]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(100)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = "w1 {{ messages[0].content }} w2"
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template).save_pretrained(folder)
    return folder, save(folder)


@pytest.mark.parametrize("form", llama.FORMATS)
@pytest.mark.parametrize("lengths", [[20], [1, 4, 2]])
def test_each_format_gives_the_logits_of_transformers(tmp_path, device, form, lengths):
    reference = save(tmp_path, **FOLDED)
    check_steps(load(tmp_path, form, device), reference, lengths)


@pytest.mark.parametrize(
    "fields",
    [
        {"tie_word_embeddings": True, "shard": "50KB", "rope_parameters": LLAMA3_ROPE},
        {"head_dim": 48, "rope_parameters": {"rope_type": "linear", "rope_theta": 100.0, "factor": 4.0}},
        {"kind": "mistral", "sliding_window": 5},
        {"kind": "qwen3", "head_dim": 32},
    ],
)
def test_kinds_of_checkpoint(tmp_path, device, fields):
    reference = save(tmp_path, **fields)
    check_steps(load(tmp_path, device=device), reference, [24])


def test_sequences_cross_pages_and_chunks(tiny, device, monkeypatch):
    monkeypatch.setattr(llama, "CHUNK", 40)
    check_steps(load(tiny[0], device=device), tiny[1], [llama.PAGE, 3, llama.PAGE + 20], steps=3)


@pytest.mark.gpu
@pytest.mark.parametrize("form", llama.FORMATS)
@pytest.mark.parametrize(
    ("width", "heads", "lengths"), [(2048, 16, [300, 100, 30]), (2048, 16, [1] * 40), (576, 9, [200])]
)
def test_every_tiling(tmp_path, form, width, heads, lengths):
    fields = {"hidden_size": width, "num_attention_heads": heads, "num_key_value_heads": 1}
    reference = save(tmp_path, intermediate_size=2048, num_hidden_layers=1, **fields)
    check_steps(load(tmp_path, form, "cuda"), reference, lengths)


def test_generated_code_on_the_simulator(tmp_path, monkeypatch):
    reference = save(tmp_path, **FOLDED)
    monkeypatch.setattr(llama, "kernels", tilec.load(EXAMPLE / "kernels.tile", simulate=True))
    check_steps(load(tmp_path, "int4"), reference, [1])


def test_pytorch_computes_nothing(tiny):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if not op.is_view:
                seen.add(op.overloadpacket.__name__)
            return op(*args, **kwargs or {})

    seen, model = set(), load(tiny[0])
    with Watch():
        list(llama.Batch(model, [[1, 2, 3]], 1))
    assert seen == {"empty", "empty_like", "new_empty"}


def test_sampling_follows_the_softmax(device):
    rows, chances = 600, torch.tensor([0.5, 0.3, 0.2])
    logits = torch.full([rows, 40], -torch.inf, device=device)
    logits[:, [3, 17, 39]] = chances.log().to(device) * 2

    def draw(seed, length):
        tokens = torch.zeros(rows, 3, dtype=torch.int32, device=device)
        lengths = torch.full_like(tokens[:, 0], length)
        newest = llama.kernels.sample(logits, tokens, lengths, temperature=2, seed=seed, BLOCK=16)
        assert torch.equal(tokens[:, length], newest) and (lengths == length + 1).all()
        return newest.cpu()

    drawn = draw(0, 1)
    torch.testing.assert_close(drawn.bincount()[[3, 17, 39]] / rows, chances, atol=0.06, rtol=0)
    assert torch.equal(drawn, draw(0, 1))
    assert not torch.equal(drawn, draw(1, 1)) and not torch.equal(drawn, draw(0, 2))


@pytest.mark.parametrize(("top_k", "top_p"), [(1, 1.0), (40, 1.0), (0, 0.3), (40, 0.8)])
def test_top_k_and_top_p_keep_what_transformers_does(device, top_k, top_p):
    logits = 3 * torch.randn(2, 4500, device=device) - torch.tensor([[0], [30]], device=device)
    scores = transformers.TopKLogitsWarper(top_k or 4500)(None, logits / 0.7)
    kept = transformers.TopPLogitsWarper(top_p)(None, scores).isfinite()
    floors = llama.kernels.find_floors(logits, temperature=0.7, top_k=top_k, top_p=top_p)
    assert torch.equal(logits >= floors[:, None], kept)


def test_qwen3_samples_among_the_top_on_the_simulator(tmp_path, monkeypatch):
    reference = save(tmp_path, "qwen3", head_dim=16, num_hidden_layers=1)
    monkeypatch.setattr(llama, "kernels", tilec.load(EXAMPLE / "kernels.tile", simulate=True))
    batch = llama.Batch(load(tmp_path), [[7]] * 8, 1, temperature=100.0, top_k=4, top_p=0.45)
    drawn, expected = next(iter(batch)), reference(torch.tensor([[7]])).logits[0, 0]
    assert (batch.logits[0] - expected).norm() < 0.015 * expected.norm()
    assert set(drawn) == set(batch.logits[0].topk(2).indices.tolist())


def test_the_program_writes_what_transformers_does_and_stops(tiny, capsys):
    folder, reference = tiny
    answers = reference.generate(torch.tensor([[1, 7, 2], [1, 9, 2]]), max_new_tokens=4)[:, 3:].tolist()
    stop = answers[0][2]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [stop]}))
    generate.main([str(folder), "w7", "w9", "--chat", "--tokens", "4"])
    expected = [" ".join(f"w{token}" for token in each[: [*each, stop].index(stop)]) for each in answers]
    assert capsys.readouterr().out == "\n\n".join(expected) + "\n"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": "gpt2"}, "its 'model_type' is 'gpt2'"),
        ({"hidden_act": "gelu"}, "its 'hidden_act' is 'gelu'"),
        ({"attention_bias": True}, "it sets 'attention_bias'"),
        ({"quantization_config": {"bits": 4}}, "it sets 'quantization_config'"),
        ({"rope_scaling": {"type": "yarn"}}, "its rope type is 'yarn'"),
        ({"rope_scaling": {"type": "linear"}}, "config.json has no 'factor'"),
        ({"rope_scaling": {"partial_rotary_factor": 0.5}}, "it sets 'partial_rotary_factor'"),
        ({"hidden_size": 72}, "its 'hidden_size' is 72, and not a positive multiple of 16"),
        ({"vocab_size": None}, "its 'vocab_size' is None"),
        ({"num_key_value_heads": 3}, "must be a multiple of its key heads"),
        ({"num_hidden_layers": 3}, "has no weight 'model.layers.2.input_layernorm.weight'"),
        ({"intermediate_size": 96}, "is [80, 64], but config.json implies [96, 64]"),
    ],
)
def test_a_model_that_it_cannot_run(tiny, tmp_path, fields, message):
    (tmp_path / "config.json").write_text(json.dumps(checkpoint.read_json(tiny[0] / "config.json") | fields))
    (tmp_path / "model.safetensors").symlink_to(tiny[0] / "model.safetensors")
    with pytest.raises(checkpoint.CheckpointError, match=re.escape(message)):
        load(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_missing_or_damaged_file(tiny, tmp_path, name, is_cut):
    for path in tiny[0].iterdir():
        if path.name != name or is_cut:
            (tmp_path / path.name).write_bytes(path.read_bytes()[: -9 if path.name == name else None])
    with pytest.raises(SystemExit, match=f"error: cannot read .*{name.split('.')[0]}"):
        generate.main([str(tmp_path), "w1"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([""], "each must have a token"),
        (["w1", "--tokens=-1"], "not negative"),
        (["w1", "--temperature=nan"], "finite"),
        (["w1", "--top-p=0"], "top-p must be above 0"),
    ],
)
def test_bad_arguments(tiny, words, message):
    with pytest.raises(SystemExit, match=message):
        generate.main([str(tiny[0]), *words])


def test_both_files_give_stop_tokens_and_zero_is_one(tmp_path):
    (tmp_path / "config.json").write_text('{"eos_token_id": 0}')
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [5, 6]}')
    assert checkpoint.read_stop_tokens(tmp_path) == {0, 5, 6}


def test_an_index_with_no_shards(tmp_path):
    (tmp_path / "model.safetensors.index.json").write_text("{}")
    with pytest.raises(checkpoint.CheckpointError, match="has no 'weight_map'"):
        checkpoint.open_weights(tmp_path)


def test_a_token_outside_the_vocabulary(tiny):
    with pytest.raises(ValueError, match="from 0 to 99"):
        llama.Batch(load(tiny[0]), [[100]], 1)


def test_a_folder_that_is_not_there(tmp_path):
    with pytest.raises(SystemExit, match="is not a folder"):
        generate.main([str(tmp_path / "absent"), "w1"])
