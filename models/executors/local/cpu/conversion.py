"""Converting a model's layers to int8, straight from its mapped checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers.pytorch_utils import Conv1D

from pinose.models.executors.local.cpu.fused import FusedBlock
from pinose.models.executors.local.cpu.linear import Int8Linear, Quantizer
from pinose.models.executors.local.cpu.native import VnniKernel
from pinose.models.executors.local.decoder import Decoder

PANEL = VnniKernel().panel
"""Every kernel takes a multiple of this many outputs."""


class _StoredEmbedding(nn.Module):
    """An embedding table that stays in the checkpoint's format. Only the rows that are looked up become float32."""

    weight: Tensor

    def __init__(self, embedding: Any, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", table, persistent=False)
        self._scale = float(getattr(embedding, "embed_scale", 1))

    @staticmethod
    def fits(embedding: nn.Module) -> bool:
        return type(embedding) is nn.Embedding or type(embedding).__name__.endswith("ScaledWordEmbedding")

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.weight).float() * self._scale


class _Int8Head(nn.Module):
    """The output layer. A kernel may need a round number of outputs, so the vocabulary is padded."""

    def __init__(self, head: nn.Linear, quantizer: Quantizer) -> None:
        super().__init__()
        self._vocabulary = len(head.weight)
        spare = -self._vocabulary % PANEL
        bias = None if head.bias is None else nn.functional.pad(head.bias, (0, spare))

        def matrices() -> list[Tensor]:
            if not spare:
                return [head.weight]
            whole_panels = self._vocabulary + spare - PANEL
            return [head.weight[:whole_panels], nn.functional.pad(head.weight[whole_panels:], (0, 0, 0, spare))]

        self._linear = quantizer.linear("head", matrices, bias)

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self._linear(states)
        return logits[..., : self._vocabulary]


def _int8_layer(name: str, layer: Any, quantizer: Quantizer) -> Int8Linear | None:
    if type(layer) not in (nn.Linear, Conv1D):  # Exact types: a subclass may do more than multiply.
        return None
    weight = layer.weight.T if type(layer) is Conv1D else layer.weight
    return quantizer.linear(name, lambda: [weight], layer.bias) if quantizer.kernel.fits(*weight.shape) else None


def to_int8(decoder: Decoder, quantizer: Quantizer, fused: bool) -> None:
    """Convert a decoder in place, a layer at a time. Afterwards it holds nothing of the mapped checkpoint."""
    model = decoder.model
    for index, block in enumerate(decoder.blocks):
        if fused:
            decoder.blocks[index] = FusedBlock(block, quantizer)
            continue
        for name, module in list(block.named_modules()):
            if layer := _int8_layer(f"{index}.{name}", module, quantizer):
                block.set_submodule(name, layer)
    head, embedding = model.get_output_embeddings(), model.get_input_embeddings()
    if type(head) is nn.Linear and quantizer.kernel.fits(PANEL, head.in_features):
        model.set_output_embeddings(_Int8Head(head, quantizer))
    is_still_tied = getattr(model.get_output_embeddings(), "weight", None) is embedding.weight
    if _StoredEmbedding.fits(embedding) and not is_still_tied:
        # Mapped from the store, the table takes memory only around the rows that are looked up.
        table = quantizer.store.get("embedding", lambda: {"table": embedding.weight.data.clone()})["table"]
        model.set_input_embeddings(_StoredEmbedding(embedding, table))
    decoder.move(decoder.device, "int8")
    decoder.kernel, decoder.fused = quantizer.kernel, fused
    decoder.set_packed(True)


class _Widen(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


@contextmanager
def widened_on_use(stored: Decoder, logits: int) -> Iterator[Decoder]:
    """The stored model in float32, at the memory cost of one matrix at a time. It gives only the first `logits`."""
    decoder = stored.sharing_weights()
    model = decoder.model
    try:
        if _StoredEmbedding.fits(embedding := model.get_input_embeddings()):
            model.set_input_embeddings(_StoredEmbedding(embedding, embedding.weight.data))
        if type(head := model.get_output_embeddings()) is nn.Linear:
            for name, parameter in list(head.named_parameters()):
                setattr(head, name, nn.Parameter(parameter[:logits], requires_grad=False))
        for module in list(model.modules()):
            for name, parameter in list(module.named_parameters(recurse=False)):
                if parameter.dtype != torch.float32:
                    parametrize.register_parametrization(module, name, _Widen(), unsafe=True)
        yield decoder
    finally:
        decoder.release()
