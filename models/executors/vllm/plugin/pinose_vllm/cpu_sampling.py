"""Mends sampling on a CPU, which the speculative decoding that gives the hidden states would otherwise spoil.

Without Triton, vLLM 0.32 repeats each request's temperature and top_p for its drafted tokens in an integer copy, and
drops that copy. Every text in a batch that is not all greedy then turns to noise, whoever asked for it.
"""

from importlib import import_module

from torch import Tensor


def expand_batch_to_tokens(
    x: Tensor, cu_num_tokens: Tensor, num_tokens: int, replace_from: int = 0, replace_to: int = 0
) -> Tensor:
    """Each request's value, once for each of its tokens. The names are vLLM's."""
    counts = cu_num_tokens.diff(prepend=cu_num_tokens.new_zeros(1))
    return x.masked_fill(x == replace_from, replace_to).repeat_interleave(counts, output_size=num_tokens)


def mend() -> None:
    vars(import_module("vllm.v1.sample.rejection_sampler"))["expand_batch_to_tokens"] = expand_batch_to_tokens
