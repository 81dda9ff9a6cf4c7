"""A Llama block with four int8 products in place of seven, and fewer small operations between them."""

from typing import Any

import torch
from torch import Tensor, nn

from pinose.models.runtime.attention import AttentionSpec, Packing
from pinose.models.runtime.cpu.int8 import BLOCK, Int8Linear, Kernel, rotate


class FusedLlamaBlock(nn.Module):
    """Stands in for transformers' `LlamaDecoderLayer`."""

    @staticmethod
    def fits(config: Any) -> bool:
        if config.model_type != "llama" or config.hidden_act != "silu" or config.attention_bias or config.mlp_bias:
            return False
        return not (config.head_dim % BLOCK or config.hidden_size % BLOCK or config.intermediate_size % BLOCK)

    def __init__(self, block: Any, kernel: Kernel) -> None:
        super().__init__()
        attention, mlp = block.self_attn, block.mlp
        self._layer: int = attention.layer_idx
        self._heads: int = attention.config.num_attention_heads
        self._key_heads: int = attention.config.num_key_value_heads
        self._spec = AttentionSpec(attention.scaling)
        self._epsilon: float = block.input_layernorm.variance_epsilon
        self._attention_gain = block.input_layernorm.weight.to(torch.float32, copy=True)
        self._mlp_gain = block.post_attention_layernorm.weight.to(torch.float32, copy=True)
        self._signs = torch.tensor([-1.0, 1.0]).repeat_interleave(attention.head_dim // 2)
        # Attention only averages values, so values made already rotated give an output already rotated.
        values = rotate(attention.v_proj.weight.T.float()).T
        self._qkv = Int8Linear([attention.q_proj.weight, attention.k_proj.weight, values], None, kernel).of_rotated
        self._out = Int8Linear([attention.o_proj.weight], None, kernel).of_rotated
        self._gate_up = Int8Linear([mlp.gate_proj.weight, mlp.up_proj.weight], None, kernel).of_rotated
        self._down = Int8Linear([mlp.down_proj.weight], None, kernel).of_rotated

    def _normed(self, hidden: Tensor, gain: Tensor) -> Tensor:
        return rotate(torch.rms_norm(hidden, gain.shape, gain, self._epsilon))

    def forward(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], packing: Packing, **_: object
    ) -> Tensor:
        hidden, heads, key_heads = hidden[0], self._heads, self._key_heads  # [tokens, width]
        tokens, size = len(hidden), len(self._signs)
        qkv = self._qkv(self._normed(hidden, self._attention_gain)).view(tokens, -1, size).transpose(0, 1)
        cos, sin = position_embeddings
        turning = qkv[: heads + key_heads]
        crossed = turning.roll(size // 2, -1)
        turning.mul_(cos).addcmul_(crossed, sin * self._signs)
        mixed = packing.attend(self._layer, qkv[None, :heads], qkv[heads:].unflatten(0, (2, -1)), self._spec)
        hidden = self._out(mixed.view(tokens, -1)).add_(hidden)
        gate, up = self._gate_up(self._normed(hidden, self._mlp_gain)).chunk(2, dim=1)
        return self._down(rotate(nn.functional.silu(gate).mul_(up))).add_(hidden)[None]
