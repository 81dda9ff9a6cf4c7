"""One int8 decoder block for Llama and its relatives: four products in place of seven, and few steps between."""

from typing import Any

import torch
from torch import Tensor, nn

from pinose.models.runtime.attention import AttentionSpec, Packing
from pinose.models.runtime.cpu.hadamard import BLOCK, rotate
from pinose.models.runtime.cpu.linear import Int8Linear, Kernel, Preparation, Step

ARCHITECTURES = frozenset({"granite", "llama", "mistral", "qwen2", "qwen3", "smollm3"})


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def _own_copy(weight: Tensor) -> Tensor:
    """In float32, and no longer mapped from the checkpoint's file."""
    return weight.detach().to(torch.float32, copy=True)


def _rms_norm(norm: Any) -> Preparation:
    return Preparation(Step.RMS_NORM, _own_copy(norm.weight), norm.variance_epsilon)


def _query_key_value(attention: Any, kernel: Kernel) -> Int8Linear:
    # Attention only averages values, so values made already rotated give an output already rotated.
    query, key, value = attention.q_proj, attention.k_proj, attention.v_proj
    weights = [query.weight, key.weight, rotate(value.weight.T.float()).T]
    if value.bias is None:
        return Int8Linear(weights, None, kernel)
    return Int8Linear(weights, torch.cat([query.bias.float(), key.bias.float(), rotate(value.bias.float())]), kernel)


def _into_residual(layer: Any, multiplier: float, kernel: Kernel) -> Int8Linear:
    """A layer whose output joins the residual stream, which Granite scales first."""
    if multiplier == 1:
        return Int8Linear([layer.weight], layer.bias, kernel)
    bias = None if layer.bias is None else layer.bias.float() * multiplier
    return Int8Linear([layer.weight.float() * multiplier], bias, kernel)


class FusedBlock(nn.Module):
    """Stands in for a decoder layer of one of ARCHITECTURES.

    They differ by options: biases (Qwen2), a norm on each head (Qwen3), a sliding window (Mistral), layers with no
    rotary embedding (SmolLM3), and multipliers (Granite).
    """

    @staticmethod
    def fits(config: Any) -> bool:
        if config.model_type not in ARCHITECTURES or config.hidden_act != "silu" or getattr(config, "mlp_bias", False):
            return False
        return all(size % BLOCK == 0 for size in (_head_size(config), config.hidden_size, config.intermediate_size))

    def __init__(self, block: Any, kernel: Kernel) -> None:
        super().__init__()
        attention, mlp = block.self_attn, block.mlp
        config = attention.config
        self._layer: int = attention.layer_idx
        self._heads: int = config.num_attention_heads
        self._key_heads: int = config.num_key_value_heads
        self._head_size = _head_size(config)
        window = config.sliding_window if config.model_type == "mistral" else getattr(attention, "sliding_window", None)
        self._spec = AttentionSpec(attention.scaling, window)
        self._uses_rope = bool(getattr(attention, "use_rope", True))
        self._rope_signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self._head_size // 2)
        self._head_gains: Tensor | None = None
        if hasattr(attention, "q_norm"):
            query_gains = attention.q_norm.weight.expand(self._heads, 1, -1)
            key_gains = attention.k_norm.weight.expand(self._key_heads, 1, -1)
            self._head_gains = _own_copy(torch.cat([query_gains, key_gains]))
        self._attention_norm = _rms_norm(block.input_layernorm)
        self._mlp_norm = _rms_norm(block.post_attention_layernorm)
        multiplier = getattr(block, "residual_multiplier", 1)
        self._qkv = _query_key_value(attention, kernel)
        self._out = _into_residual(attention.o_proj, multiplier, kernel)
        self._gate_up = Int8Linear([mlp.gate_proj.weight, mlp.up_proj.weight], None, kernel)
        self._down = _into_residual(mlp.down_proj, multiplier, kernel)

    def _position(self, queries_and_keys: Tensor, cos: Tensor, sin: Tensor) -> None:
        """Apply the heads' norms and the rotary embedding, in place, to [heads, tokens, head size]."""
        if self._head_gains is not None:
            normed = torch.rms_norm(queries_and_keys, [self._head_size], None, self._attention_norm.epsilon)
            queries_and_keys.copy_(normed.mul_(self._head_gains))
        if self._uses_rope:
            crossed = queries_and_keys.roll(self._head_size // 2, -1)
            queries_and_keys.mul_(cos).addcmul_(crossed, sin * self._rope_signs)

    def forward(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], packing: Packing, **_: object
    ) -> Tensor:
        hidden = hidden[0]  # [tokens, width]
        tokens, heads = len(hidden), self._heads
        qkv = self._qkv.multiply(hidden, self._attention_norm).view(tokens, -1, self._head_size).transpose(0, 1)
        self._position(qkv[: heads + self._key_heads], *position_embeddings)
        mixed = packing.attend(self._layer, qkv[None, :heads], qkv[heads:].unflatten(0, (2, -1)), self._spec)
        hidden = self._out.multiply(mixed.view(tokens, -1), Preparation(Step.ALREADY_ROTATED), hidden)
        gates_and_values = self._gate_up.multiply(hidden, self._mlp_norm)
        return self._down.multiply(gates_and_values, Preparation(Step.SILU_GATE), hidden)[None]
