"""Models of a real model's shape that need no download. They take as long as the real ones, and mean nothing."""

from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from pinose.core.errors import InputError


def _shape(model_type: str, layers: int, width: int, mlp_width: int, heads: int, **others: Any) -> dict[str, Any]:
    sizes = {"hidden_size": width, "intermediate_size": mlp_width, "num_attention_heads": heads}
    return {"model_type": model_type, "num_hidden_layers": layers, **sizes, **others}


SHAPES = {
    "llama2-7b": _shape("llama", 32, 4096, 11008, 32, vocab_size=32000),
    "smollm3-3b": _shape("smollm3", 36, 2048, 11008, 16, vocab_size=128256, num_key_value_heads=4),
    "smollm2-1.7b": _shape("llama", 24, 2048, 8192, 32, vocab_size=49152, tie_word_embeddings=True),
    "tiny": _shape("llama", 4, 128, 256, 2, vocab_size=4096),
}


def small_tokenizer(texts: Iterable[str] = (), size: int = 257) -> PreTrainedTokenizerFast:
    """A byte-level tokenizer that learns `size` tokens from `texts`. With none, each byte is a token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")


def random_config(shape: str) -> Any:
    if shape not in SHAPES:
        raise InputError(f"Unknown shape '{shape}'. Choose from {', '.join(SHAPES)}.")
    return AutoConfig.for_model(**SHAPES[shape], max_position_embeddings=4096)


def random_model(shape: str, device: torch.device, dtype: torch.dtype = torch.bfloat16) -> Any:
    """Made on the device, so that it is never in memory twice."""
    with device:
        return AutoModelForCausalLM.from_config(random_config(shape), dtype=dtype)
