"""llama.cpp on the same work: a Q8_0 model of the same shape, as deep as the probe reads."""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np

VOCABULARY = 32
"""Tiny, so that llama.cpp is not charged for logits, which scoring does not need."""


def write_model(config: Any, depth: int, path: Path) -> None:
    hidden, inner, heads = config.hidden_size, config.intermediate_size, config.num_attention_heads
    keys = hidden // heads * config.num_key_value_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(hidden)
    writer.add_block_count(depth)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    q8, draw = gguf.GGMLQuantizationType.Q8_0, np.random.default_rng(0)
    shapes = {
        "attn_q": (hidden, hidden),
        "attn_k": (keys, hidden),
        "attn_v": (keys, hidden),
        "attn_output": (hidden, hidden),
    }
    shapes |= {"ffn_gate": (inner, hidden), "ffn_up": (inner, hidden), "ffn_down": (hidden, inner)}
    weights = {name: gguf.quantize(draw.standard_normal(shape, np.float32) / 50, q8) for name, shape in shapes.items()}
    writer.add_tensor("token_embd.weight", draw.standard_normal((VOCABULARY, hidden), np.float32))
    writer.add_tensor("output_norm.weight", np.ones(hidden, np.float32))
    for layer in range(depth):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(hidden, np.float32))
        for name, weight in weights.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", weight, raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def milliseconds(program: str, model: Path, opening: int, tokens: list[int], threads: int) -> list[float]:
    """For each count of tokens, read after an opening that is already cached."""
    counts = ",".join(map(str, sorted(set(tokens))))
    flags = f"-p {counts} -d {opening} -n 0 -t {threads} -r 2 -o json".split()
    runs = json.loads(subprocess.run([program, "-m", model, *flags], capture_output=True, check=True).stdout)
    times = {run["n_prompt"]: run["avg_ns"] / 1e6 for run in runs}
    return [times[count] for count in tokens]
