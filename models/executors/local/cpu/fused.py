"""One int8 decoder block for Llama and its relatives: four products in place of seven, and few steps between."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pinose.models.executors.local.architecture import attention_window
from pinose.models.executors.local.attention import AttentionSpec, Packing
from pinose.models.executors.local.cpu.hadamard import BLOCK, rotate
from pinose.models.executors.local.cpu.linear import Int8Linear, Preparation, Quantizer, Step

ARCHITECTURES = frozenset({"granite", "llama", "mistral", "qwen2", "qwen3", "smollm3"})


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def _own_copy(weight: Tensor) -> Tensor:
    """In float32, and no longer mapped from the checkpoint's file."""
    return weight.detach().to(torch.float32, copy=True)


def _rms_norm(norm: Any) -> Preparation:
    return Preparation(Step.RMS_NORM, _own_copy(norm.weight), norm.variance_epsilon)


def _query_key_value(name: str, attention: Any, quantizer: Quantizer) -> Int8Linear:
    # Attention only averages values, so values made already rotated give an output already rotated.
    query, key, value = attention.q_proj, attention.k_proj, attention.v_proj
    bias = None
    if value.bias is not None:
        bias = torch.cat([query.bias.float(), key.bias.float(), rotate(value.bias.float())])
    return quantizer.linear(name, lambda: [query.weight, key.weight, rotate(value.weight.T.float()).T], bias)


def _into_residual(name: str, layer: Any, multiplier: float, quantizer: Quantizer) -> Int8Linear:
    """A layer whose output joins the residual stream, which Granite scales first."""
    if multiplier == 1:
        return quantizer.linear(name, lambda: [layer.weight], layer.bias)
    bias = None if layer.bias is None else layer.bias.float() * multiplier
    return quantizer.linear(name, lambda: [layer.weight.float() * multiplier], bias)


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

    def __init__(self, block: Any, quantizer: Quantizer) -> None:
        super().__init__()
        attention, mlp = block.self_attn, block.mlp
        config = attention.config
        self._layer: int = attention.layer_idx
        self._heads: int = config.num_attention_heads
        self._key_heads: int = config.num_key_value_heads
        self._head_size = _head_size(config)
        self._config, self._scale = config, attention.scaling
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
        name = f"{self._layer}.fused"
        self._qkv = _query_key_value(f"{name}.qkv", attention, quantizer)
        self._out = _into_residual(f"{name}.out", attention.o_proj, multiplier, quantizer)
        self._gate_up = quantizer.gated(f"{name}.gate_up", mlp.gate_proj.weight, mlp.up_proj.weight)
        self._down = _into_residual(f"{name}.down", mlp.down_proj, multiplier, quantizer)

    def _position(self, queries_and_keys: Tensor, cos: Tensor, sin: Tensor) -> None:
        """Apply the heads' norms and the rotary embedding, in place, to [heads, tokens, head size]."""
        if self._head_gains is not None:
            normed = torch.rms_norm(queries_and_keys, [self._head_size], None, self._attention_norm.epsilon)
            queries_and_keys.copy_(normed.mul_(self._head_gains))
        if self._uses_rope:
            crossed = queries_and_keys.roll(self._head_size // 2, -1)
            queries_and_keys.mul_(cos).addcmul_(crossed, sin * self._rope_signs)

    def forward(
        self,
        hidden: Tensor,
        *,
        position_embeddings: tuple[Tensor, Tensor],
        packing: Packing,
        wanted_rows: Mapping[int, Sequence[int]] | None = None,
        **_: object,
    ) -> Tensor:
        """If `wanted_rows` has this layer's number, other rows only give their keys and values, and pass unchanged."""
        hidden = hidden[0]  # [tokens, width]
        tokens, heads = len(hidden), self._heads
        qkv = self._qkv.multiply(hidden, self._attention_norm).view(tokens, -1, self._head_size).transpose(0, 1)
        self._position(qkv[: heads + self._key_heads], *position_embeddings)
        spec = AttentionSpec(self._scale, attention_window(self._config, self._layer))
        mixed = packing.attend(self._layer, qkv[None, :heads], qkv[heads:].unflatten(0, (2, -1)), spec)
        mixed = mixed.view(tokens, -1)
        rows = (wanted_rows or {}).get(self._layer + 1)
        if rows is None:
            return self._after_attention(hidden, mixed)[None]
        if rows:
            index = torch.tensor(rows)
            hidden = hidden.index_copy(0, index, self._after_attention(hidden[index], mixed[index]))
        return hidden[None]

    def _after_attention(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = self._out.multiply(mixed, Preparation(Step.ALREADY_ROTATED), hidden)
        gated = self._gate_up.multiply(hidden, self._mlp_norm)
        return self._down.multiply(gated, Preparation(Step.ROTATE), hidden)
