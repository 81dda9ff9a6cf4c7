"""Random-weight models of each architecture. They need no download, so they also run on a machine with no network."""

import copy

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.loading import Checkpoint
from pinose.models.executors.local.random_model import small_tokenizer

SHAPE = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "vocab_size": 257}
GROUPED = {"intermediate_size": 128, "num_key_value_heads": 2, "initializer_range": 0.1}
ARCHITECTURES = {
    "llama": GROUPED | {"head_dim": 64},
    "mistral": GROUPED | {"sliding_window": 8},
    "qwen2": GROUPED | {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    "qwen3": GROUPED | {"head_dim": 16},
    "gemma2": GROUPED | {"head_dim": 16, "sliding_window": 8, "attn_logit_softcapping": 0.1},
    "gemma3_text": GROUPED
    | {"head_dim": 16, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"] * 2},
    "phi3": GROUPED | {"sliding_window": 8},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True, "initializer_range": 0.1},
    "gpt_neox": {"intermediate_size": 128, "initializer_range": 0.1},
}

FUSABLE = GROUPED | {"hidden_size": 256, "head_dim": 64, "initializer_range": 0.06, "rms_norm_eps": 1e-3}
ALTERNATING = {
    "use_sliding_window": True,
    "sliding_window": 8,
    "layer_types": ["full_attention", "sliding_attention"] * 2,
}
MULTIPLIERS = {"embedding_multiplier": 6.0, "residual_multiplier": 0.4, "attention_multiplier": 0.03}
FUSED = {
    "granite": MULTIPLIERS | {"logits_scaling": 4.0, "attention_bias": True},
    "smollm3": ALTERNATING | {"no_rope_layers": [1, 0, 0, 1]},
    "llama": {"attention_bias": True, "num_key_value_heads": 4},
    "mistral": {"sliding_window": 8, "head_dim": 128},
    "qwen2": ALTERNATING,
    "qwen3": ALTERNATING | {"head_dim": 128, "num_key_value_heads": 1},
}
"""Each architecture that has a fused block, with its options in use."""


def plain_model(architecture, seed=0, **changes):
    torch.manual_seed(seed)
    settings = SHAPE | ARCHITECTURES.get(architecture, {}) | changes
    config = AutoConfig.for_model(architecture, **settings, pad_token_id=0, bos_token_id=0, eos_token_id=0)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def fusable_model(architecture, **changes):
    """A model of a shape that the fused block takes. Its biases are not zero, nor its norms' gains one."""
    model = plain_model(architecture, **FUSABLE | FUSED[architecture] | changes)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(0, 0.3)
        elif "norm" in name:
            parameter.data.uniform_(0.5, 1.5)
    return model


def backbone_of(model, device="cpu", precision="float32", depth=None):
    return Backbone(Checkpoint("tiny", None, copy.deepcopy(model), small_tokenizer()), device, precision, depth)


def executor_of(model, **options):
    return LocalExecutor(backbone_of(model, **options))


def texts_of(backbone):
    """Texts that share a prefix, some a question too, and one with no question."""
    parts = [("Who? ", "Paris"), ("Who? ", "Rome, surely."), ("", "A statement"), ("Why is that? ", "x" * 40)]
    encode = backbone.tokenizer.encode
    return [(encode("An opening. "), encode(question), encode(response)) for question, response in parts]


@torch.inference_mode()
def plain_states(model, text, layer):
    """What transformers itself gives for the tokens after the prefix."""
    tokens = torch.tensor([[token for part in text for token in part]])
    states = model(tokens, output_hidden_states=True, use_cache=False).hidden_states[layer]
    return states.flatten(0, -3)[0, len(text[0]) :]


def distance(found, expected):
    return float((found.float().cpu() - expected).norm() / expected.norm())
