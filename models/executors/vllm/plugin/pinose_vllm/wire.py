"""What PiNose and the plug-in tell each other, under one key of a completion's `kv_transfer_params`."""

import base64
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from torch import Tensor

KEY = "pinose"
VERSION = 1
MOST_TOKENS = 4096
"""Whose states one reply may hold."""


@dataclass(frozen=True)
class Served:
    """Every reply says this, so that a server that comes back with another model is noticed at once."""

    fingerprint: str
    layers_fingerprint: str
    hidden_size: int
    layer_count: int
    context_length: int
    layers: tuple[int, ...]
    """Those whose states it keeps, in ascending order."""
    dtype: Literal["float32", "float16", "bfloat16"]
    quantization: str | None

    @property
    def identity(self) -> tuple[object, ...]:
        return self.fingerprint, self.layers_fingerprint, self.hidden_size, self.layer_count


@dataclass(frozen=True)
class Wanted:
    """The states of a prompt's last `tokens`, at those of `layers` that the server keeps. No layers means all."""

    tokens: int
    layers: tuple[int, ...] = ()

    def as_params(self) -> dict[str, Any]:
        return {KEY: {"tokens": self.tokens, "layers": self.layers}}

    @classmethod
    def in_params(cls, params: Any, prompt_length: int) -> "Wanted | None":
        """None for a request that is not ours, or makes no sense. An error here would stop all of vLLM."""
        match params:
            case {"pinose": {"tokens": int(tokens), "layers": [*layers]}}:
                if 1 <= tokens <= min(prompt_length, MOST_TOKENS) and all(type(layer) is int for layer in layers):
                    return cls(tokens, tuple(layers))
        return None

    def kept_by(self, served: Served) -> list[int]:
        return [layer for layer in served.layers if layer in self.layers or not self.layers]

    def most_bytes(self, served: Served) -> int:
        """Of the states as text, in the widest format."""
        return len(self.layers or served.layers) * self.tokens * served.hidden_size * 6


def gather(cache: Tensor, blocks: Sequence[int], prompt_length: int, tokens: int) -> Tensor:
    """[layers, tokens, hidden] of a prompt's last tokens, from a cache of [blocks, layers, block size, hidden]."""
    size, positions = cache.shape[2], range(prompt_length - tokens, prompt_length)
    states = cache[[blocks[position // size] for position in positions], :, [position % size for position in positions]]
    return states.transpose(0, 1)


def write_reply(served: Served, wanted: Wanted, states: Tensor) -> dict[str, Any]:
    """`states` are of all the layers that are kept."""
    chosen = states.cpu()[[served.layers.index(layer) for layer in wanted.kept_by(served)]]
    data = chosen.contiguous().view(torch.uint8).numpy().tobytes()
    return {"version": VERSION, "served": asdict(served), "states": base64.b64encode(data).decode()}


def read_states(text: str, served: Served, wanted: Wanted) -> Tensor:
    """[layers, tokens, hidden]. Raises `ValueError` unless the text holds just that many numbers."""
    data, dtype = bytearray(base64.b64decode(text)), getattr(torch, served.dtype)
    shape = torch.Size([len(wanted.kept_by(served)), wanted.tokens, served.hidden_size])
    if len(data) != shape.numel() * dtype.itemsize:
        raise ValueError(f"{len(data)} bytes of states")
    return torch.frombuffer(data, dtype=dtype).view(shape)
