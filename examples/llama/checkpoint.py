"""Reads a Hugging Face checkpoint, and refuses one that the model would get wrong."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

# Gives the weight that has this name, which must have this shape.
Reader = Callable[[str, tuple[int, ...]], torch.Tensor]


class CheckpointError(Exception):
    """The checkpoint is missing or damaged, or is of a model that this program cannot run."""


@dataclass(frozen=True)
class Config:
    layers: int
    width: int
    mlp_width: int
    heads: int
    key_heads: int
    head_width: int
    vocabulary: int
    eps: float
    frequencies: tuple[float, ...]  # by which each pair of a head's features turns, in radians a token
    tied: bool = False
    window: int = 0
    norms_heads: bool = False  # Whether queries and keys have RMS norms of their own, as in Qwen3.


def locate(name: str) -> Path:
    """The folder `name`, or else the one into which the hub's model of that name is fetched."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
    except Exception as error:  # The hub's errors have no common base.
        raise CheckpointError(f"'{name}' is not a folder, and the hub did not give it: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise CheckpointError(f"cannot read {path}: {error}") from error


def rotary_frequencies(rope: dict[str, Any], head_width: int) -> tuple[float, ...]:
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "linear", "llama3"):
        raise ValueError(f"its rope type is {kind!r}, and not 'default', 'linear' or 'llama3'")
    if rope.get("partial_rotary_factor", 1) != 1:
        raise ValueError("it sets 'partial_rotary_factor'")

    def scale(frequency: float) -> float:
        kept = float(kind == "default")
        if kind == "llama3":  # Pairs that turn often within the original context keep their speed.
            turns = frequency * rope["original_max_position_embeddings"] / math.tau
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = min(max((turns - low) / (high - low), 0), 1)
        return frequency if kept == 1 else frequency * (kept + (1 - kept) / rope["factor"])

    return tuple(scale(rope["rope_theta"] ** (-i / head_width)) for i in range(0, head_width, 2))


def parse_config(fields: dict[str, Any]) -> Config:
    if fields["model_type"] not in ("llama", "mistral", "qwen3"):
        raise ValueError(f"its 'model_type' is {fields['model_type']!r}, and not 'llama', 'mistral' or 'qwen3'")
    if fields.get("hidden_act", "silu") != "silu":
        raise ValueError(f"its 'hidden_act' is {fields['hidden_act']!r}, and not 'silu'")
    for name in ("attention_bias", "mlp_bias", "quantization_config", "use_sliding_window"):
        if fields.get(name):
            raise ValueError(f"it sets '{name}'")

    def count(name: str, default: int | None = None, step: int = 1) -> int:
        value = fields.get(name) or default
        if not isinstance(value, int) or value <= 0 or value % step:
            raise ValueError(f"its '{name}' is {value!r}, and not a positive multiple of {step}")
        return value

    width, heads = count("hidden_size", step=16), count("num_attention_heads")
    usual_width = 128 if fields["model_type"] == "qwen3" else width // heads
    key_heads, head_width = count("num_key_value_heads", heads), count("head_dim", usual_width, step=16)
    if heads % key_heads or head_width > 256:
        raise ValueError("its query heads must be a multiple of its key heads, and at most 256 wide")
    rope = fields.get("rope_scaling") or fields.get("rope_parameters") or {}
    return Config(
        layers=count("num_hidden_layers"),
        width=width,
        mlp_width=count("intermediate_size", step=16),
        heads=heads,
        key_heads=key_heads,
        head_width=head_width,
        vocabulary=count("vocab_size"),
        eps=float(fields.get("rms_norm_eps", 1e-6)),
        frequencies=rotary_frequencies({"rope_theta": fields.get("rope_theta", 1e4), **rope}, head_width),
        tied=bool(fields.get("tie_word_embeddings")),
        window=int(fields.get("sliding_window", 4096) or 0) if fields["model_type"] == "mistral" else 0,
        norms_heads=fields["model_type"] == "qwen3",
    )


def read_config(folder: Path) -> Config:
    path = folder / "config.json"
    try:
        return parse_config(read_json(path))
    except KeyError as error:
        raise CheckpointError(f"{path} has no {error}") from error
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise CheckpointError(f"cannot run the model of {path}: {error}") from error


def read_stop_tokens(folder: Path) -> set[int]:
    paths = [path for path in (folder / "config.json", folder / "generation_config.json") if path.exists()]
    found = [read_json(path).get("eos_token_id") for path in paths]
    return {token for each in found for token in (each if isinstance(each, list) else [each]) if token is not None}


def open_weights(folder: Path) -> Reader:
    index = folder / "model.safetensors.index.json"
    places = read_json(index).get("weight_map") if index.exists() else {"": "model.safetensors"}
    if not isinstance(places, dict):
        raise CheckpointError(f"{index} has no 'weight_map'")
    files: dict[str, Any] = {}
    for shard in set(map(str, places.values())):
        try:
            file = safe_open(folder / shard, "pt")
        except (OSError, SafetensorError) as error:
            raise CheckpointError(f"cannot read {folder / shard}: {error}") from error
        files |= dict.fromkeys(file.keys(), file)

    def read(name: str, shape: tuple[int, ...]) -> torch.Tensor:
        if name not in files:
            raise CheckpointError(f"{folder} has no weight '{name}'")
        weight = files[name].get_tensor(name)
        if weight.shape != shape:
            raise CheckpointError(
                f"'{name}' in {folder} is {list(weight.shape)}, but config.json implies {list(shape)}"
            )
        if weight.dtype not in (torch.bfloat16, torch.float16, torch.float32):
            raise CheckpointError(f"'{name}' in {folder} is {weight.dtype}, and not a float of 16 or 32 bits")
        return weight

    return read
