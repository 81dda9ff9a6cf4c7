"""What a transformers model's config and modules say about how it can be run."""

from typing import Any

from torch import nn

from pinose.core.errors import ModelError


def find_blocks(model: Any) -> nn.ModuleList:
    """The model's stack of decoder layers, whatever the architecture calls it."""
    count = model.config.get_text_config().num_hidden_layers
    for module in model.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise ModelError(f"Cannot find the {count} layers of this {model.config.model_type} model.")


def can_pack(model: Any) -> bool:
    """Whether tokens seem to meet only in attention of the kind that `attention.py` computes."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    unusual = any(isinstance(module, nn.Conv1d) or hasattr(module, "sinks") for module in model.modules())
    latent = hasattr(config, "kv_lora_rank")
    ordinary = kinds <= {"full_attention", "sliding_attention"} and not unusual and not latent
    return bool(model.is_backend_compatible()) and ordinary


def can_record(model: Any) -> bool:
    """Whether a pass is fit for a CUDA graph.

    A recorded mixture of experts copies an expert's weights for each token. A rotary embedding that adapts to the
    text's length reads that length back from the device.
    """
    for name, module in model.named_modules():
        rope_type = getattr(module, "rope_type", "")
        rope_types = rope_type.values() if isinstance(rope_type, dict) else [rope_type]
        if any(kind in ("dynamic", "longrope") for kind in rope_types):
            return False
        if name.endswith("experts") or hasattr(module, "num_experts"):
            return False
    return True


def attention_window(config: Any, layer: int) -> int | None:
    """How many tokens a layer, counted from 0, can see: the window of the mask that the plain pass gives it."""
    if kinds := getattr(config, "layer_types", None):
        slides = kinds[layer] == "sliding_attention"
    else:
        slides = hasattr(type(config), "sliding_window")  # A model ignores a setting that its config does not declare.
    return (config.sliding_window or None) if slides else None


def context_length(config: Any) -> int:
    """The most tokens that one text may have."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the frequencies change for the whole pass, so one text would move the others.
        return int(rope.get("original_max_position_embeddings") or config.original_max_position_embeddings)
    return int(getattr(config, "max_position_embeddings", None) or 2048)


def end_tokens(model: Any, tokenizer: Any) -> frozenset[int]:
    """The tokens that end a generated text."""
    ends = model.generation_config.eos_token_id
    return frozenset([*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]) - {None}
