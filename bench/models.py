"""Open models at their published dimensions, with seeded weights."""

import importlib
from typing import Any, NamedTuple

import torch
import transformers
from workloads.case import device


class Model(NamedTuple):
    family: str
    layers: int
    sizes: tuple[int, int, int, int, int, int]  # In the order of SIZES.
    options: dict[str, Any]
    shape: tuple[int, int] = (2, 4096)  # Of a batch.
    lora_rank: int = 0
    tolerance: float = 0.2  # On |gradient - eager's| / |eager's|, for each weight. Rounding to bf16 gives up to 0.09.


SIZES = "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "head_dim", "vocab_size"
TINY = 64, 96, 4, 2, 16, 256
TIED = {"tie_word_embeddings": True}
# Without dropout the contestants' gradients can be compared.
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
LLAMA_1B = Model("llama", 16, (2048, 8192, 32, 8, 64, 128256), TIED)
MODELS = {
    "Llama-3.2-1B": LLAMA_1B,
    "Qwen3-0.6B": Model("qwen3", 28, (1024, 3072, 16, 8, 128, 151936), TIED),
    "Gemma-3-1B": Model("gemma3_text", 26, (1152, 6912, 4, 1, 256, 262144), {"sliding_window": 512}),
    "Qwen3-30B-A3B": Model("qwen3_moe", 3, (2048, 6144, 32, 4, 128, 151936), {}),
    # In these two some weight's gradient is mostly rounding: every contestant is 0.28 to 0.35 from eager.
    "GPT-OSS-20B": Model("gpt_oss", 2, (2880, 2880, 64, 8, 64, 201088), {"num_local_experts": 32}, (4, 2048), 0, 0.5),
    "BERT-large": Model("bert", 24, (1024, 4096, 16, 16, 64, 30522), NO_DROPOUT, (32, 512), tolerance=0.5),
    "Llama-3.2-1B-LoRA": LLAMA_1B._replace(lora_rank=16),
    "Llama-3-8B": Model("llama", 8, (4096, 14336, 32, 8, 128, 128256), {}, (1, 4096)),
}


def shrink(model: Model) -> Model:
    """So that the interpreter can run it."""
    experts = {"num_experts": 8, "moe_intermediate_size": 32} if model.family == "qwen3_moe" else {}
    experts |= {"num_local_experts": 4} if model.family == "gpt_oss" else {}
    return model._replace(layers=1, sizes=TINY, options=model.options | experts, shape=(2, 40))


def build(model: Model) -> Any:
    torch.manual_seed(0)
    fields = dict(zip(SIZES, model.sizes, strict=True)) | model.options
    config = transformers.AutoConfig.for_model(model.family, **fields, num_hidden_layers=model.layers, use_cache=False)
    kind = transformers.AutoModelForMaskedLM if model.family == "bert" else transformers.AutoModelForCausalLM
    with torch.device(device()):
        built = kind.from_config(config, dtype=torch.bfloat16)
        if model.lora_rank:
            peft = importlib.import_module("peft")
            adapters = peft.LoraConfig(r=model.lora_rank, target_modules="all-linear", init_lora_weights=False)
            peft.inject_adapter_in_model(adapters, built)
            for each in built.parameters():
                each.data = each.data.float() if each.requires_grad else each.data  # As `get_peft_model` keeps them.
    return built.train()
