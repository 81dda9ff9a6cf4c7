"""A Llama block with four int8 products in place of seven, and fewer small operations between them."""

from typing import Any

import torch
from torch import Tensor, nn

from pinose.models.attention import Packing, Rule
from pinose.models.int8 import Int8Linear, Kernel


def _joined(kernel: Kernel, *layers: nn.Linear) -> Int8Linear:
    return Int8Linear([layer.weight for layer in layers], None, kernel)


class FusedLlamaBlock(nn.Module):
    """Stands in for transformers' `LlamaDecoderLayer`."""

    @staticmethod
    def fits(config: Any) -> bool:
        return config.model_type == "llama" and (
            config.hidden_act == "silu" and not config.attention_bias and not config.mlp_bias
        )

    def __init__(self, block: Any, kernel: Kernel) -> None:
        super().__init__()
        attention, mlp = block.self_attn, block.mlp
        self._layer: int = attention.layer_idx
        self._heads: int = attention.config.num_attention_heads
        self._key_heads: int = attention.config.num_key_value_heads
        self._rule = Rule(attention.scaling)
        self._epsilon: float = block.input_layernorm.variance_epsilon
        self._attention_gain = block.input_layernorm.weight.to(torch.float32, copy=True)
        self._mlp_gain = block.post_attention_layernorm.weight.to(torch.float32, copy=True)
        self._qkv = _joined(kernel, attention.q_proj, attention.k_proj, attention.v_proj)
        self._out = _joined(kernel, attention.o_proj)
        self._gate_up = _joined(kernel, mlp.gate_proj, mlp.up_proj)
        self._down = _joined(kernel, mlp.down_proj)

    def forward(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], packing: Packing, **_: object
    ) -> Tensor:
        tokens, width = hidden.shape[1:]
        qkv = self._qkv(nn.functional.rms_norm(hidden, (width,), self._attention_gain, self._epsilon))
        qkv = qkv.view(1, tokens, self._heads + 2 * self._key_heads, -1).transpose(1, 2)
        cos, sin = position_embeddings
        turning = qkv[:, : self._heads + self._key_heads]
        first, second = turning.chunk(2, dim=-1)
        crossed = torch.cat([-second, first], dim=-1)
        turning.mul_(cos).addcmul_(crossed, sin)
        memory = qkv[0, self._heads :].unflatten(0, (2, self._key_heads))
        mixed = packing.attend(self._layer, qkv[:, : self._heads], memory, self._rule)
        hidden = self._out(mixed.flatten(2)).add_(hidden)
        normed = nn.functional.rms_norm(hidden, (width,), self._mlp_gain, self._epsilon)
        gate, up = self._gate_up(normed).chunk(2, dim=-1)
        output: Tensor = self._down(nn.functional.silu(gate).mul_(up))
        return output.add_(hidden)
