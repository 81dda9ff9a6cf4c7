"""llama.cpp at its best: random Q8_0 weights of the same shape, as deep as the probe reads, after a cached prefix.

It must be compiled for this processor:
    CMAKE_ARGS=-DGGML_NATIVE=ON pip install --no-binary llama-cpp-python llama-cpp-python
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch

from benchmarks.peers import head_size, matrix_shapes, timed
from benchmarks.subject import Subject
from benchmarks.workloads import Work

VOCABULARY = 32
"""Tiny, so that llama.cpp is not charged for logits, which scoring does not need."""
CONTEXT = 2048


def write_model(config: Any, depth: int, path: Path) -> None:
    width = config.hidden_size
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(width)
    writer.add_block_count(depth)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    q8, draw = gguf.GGMLQuantizationType.Q8_0, np.random.default_rng(0)
    shapes = matrix_shapes(config)
    weights = {name: gguf.quantize(draw.standard_normal(shape, np.float32) / 50, q8) for name, shape in shapes.items()}
    writer.add_tensor("token_embd.weight", draw.standard_normal((VOCABULARY, width), np.float32))
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(depth):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(width, np.float32))
        for name, weight in weights.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", weight, raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    """Reads all of a request's new tokens in one batch."""

    def __init__(self, library: Any, model: Path, flash_attention: bool) -> None:
        self.name = f"llama.cpp, Q8_0, flash attention {'on' if flash_attention else 'off'}"
        threads = torch.get_num_threads()
        self._llama = library.Llama(
            str(model),
            n_ctx=CONTEXT,
            n_batch=CONTEXT,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            verbose=False,
        )
        features = library.llama_print_system_info().decode().strip()
        self.build = f"llama-cpp-python {library.__version__}, {features}"
        if torch.backends.cpu.get_cpu_capability().startswith("AVX") and "AVX2 = 1" not in features:
            raise ImportError("this build does not use AVX2, so its times would do llama.cpp an injustice")
        self._prefix: tuple[int, ...] = ()

    def milliseconds(self, work: Work) -> float:
        if work.prefix != self._prefix:
            self._llama.reset()
            self._llama.eval([token % VOCABULARY for token in work.prefix])
            self._prefix = work.prefix
        self._llama.n_tokens = len(work.prefix)  # `eval` drops what is cached beyond this.
        return timed(self._llama.eval, [token % VOCABULARY for token in work.new_tokens])


def peers(subject: Subject, folder: Path) -> list[LlamaCpp]:
    """Which attention is the faster depends on the processor and the length, so both are run."""
    import llama_cpp

    write_model(subject.config, subject.probe.depth, model := folder / "model.gguf")
    return [LlamaCpp(llama_cpp, model, flash_attention) for flash_attention in (False, True)]
