"""What the server is compared with: plain transformers, other engines, and the machine's own limit."""

import time
from collections.abc import Callable
from typing import Any, Protocol

import torch
import transformers

from benchmarks.workloads import Work
from pinose.models.executors.local.cpu import int8
from pinose.models.executors.local.cpu.linear import Int8Linear
from pinose.models.executors.tokenizer import Tokens


def timed(work: Callable[..., object], *arguments: object) -> float:
    """Milliseconds, until any GPU has finished too."""
    began = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1000


class Peer(Protocol):
    name: str
    build: str
    """Its version, and how it was compiled or set up."""

    def milliseconds(self, work: Work) -> float:
        """How long it takes over one request's tokens."""


def matrix_shapes(config: Any) -> dict[str, tuple[int, int]]:
    """The [outputs, inputs] of each matrix in a layer of Llama's kind, by its name in a GGUF file."""
    width, mlp_width = config.hidden_size, config.intermediate_size
    queries, keys = (head_size(config) * heads for heads in (config.num_attention_heads, config.num_key_value_heads))
    return {
        "attn_q": (queries, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, queries),
        "ffn_gate": (mlp_width, width),
        "ffn_up": (mlp_width, width),
        "ffn_down": (width, mlp_width),
    }


def head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


class Transformers:
    """As the paper's code does: each whole text through the model, and then one of its states."""

    def __init__(self, model: Any, layer: int, early_exit: bool) -> None:
        self._model, self._layer, self._early_exit = model.base_model, layer, early_exit
        depth = f"{layer} layers" if early_exit else "all layers"
        self.name = f"transformers, {str(model.dtype).removeprefix('torch.')}, {depth}"
        attention = model.config._attn_implementation
        self.build = f"transformers {transformers.__version__}, torch {torch.__version__}, {attention} attention"

    def milliseconds(self, work: Work) -> float:
        layers = self._model.layers
        if self._early_exit:
            self._model.layers = layers[: self._layer]
        try:
            return timed(self._read, work)
        finally:
            self._model.layers = layers

    @torch.inference_mode()
    def _read(self, work: Work) -> None:
        for text in work.texts:
            tokens = torch.tensor([sum(text, ())], device=self._model.device)
            states = self._model(tokens, output_hidden_states=True, use_cache=False).hidden_states
            states[self._layer][0, -1].cpu()


class CachedTransformers(Transformers):
    """transformers at its best: it stops at the probe's layer, keeps the prefix, and reads shared beginnings once."""

    def __init__(self, model: Any, layer: int) -> None:
        super().__init__(model, layer, early_exit=True)
        self.name += ", cached prefix"
        self._prefix: Tokens = ()
        self._cache = transformers.DynamicCache()

    def milliseconds(self, work: Work) -> float:
        if work.prefix != self._prefix:
            self._prefix, self._cache = work.prefix, transformers.DynamicCache()
            super().milliseconds(Work(work.item, [((), work.prefix)]))
        milliseconds = super().milliseconds(work)
        self._cache.crop(-len(work.new_tokens))
        return milliseconds

    @torch.inference_mode()
    def _read(self, work: Work) -> None:
        tokens = torch.tensor([work.new_tokens], device=self._model.device)
        self._model(tokens, past_key_values=self._cache, use_cache=True).last_hidden_state[0, -1].cpu()


def _best_rate(product: Callable[[torch.Tensor], object], inputs: torch.Tensor) -> float:
    rows, width = inputs.shape
    return 2 * rows * width**2 / min(timed(product, inputs) for _ in range(12)) * 1000


def matrix_rates(device: torch.device, precision: str) -> dict[str, float]:
    """Operations a second of each bare kernel that works here: its luckiest run on its best size, weights in cache."""
    width, sizes = (2048, (48, 96, 256, 1024)) if device.type == "cpu" else (8192, (8192,))
    products: dict[str, Callable[[torch.Tensor], object]]
    if precision == "int8":
        dtype, weight = torch.float32, torch.randn(width, width)
        kernels = [kernel for kernel in int8.KERNELS if int8.fault_of(kernel) is None]
        products = {kernel.name: Int8Linear.of(weight, None, kernel) for kernel in kernels}
    else:
        dtype = getattr(torch, precision)
        products = {precision: torch.nn.Linear(width, width, False, device, dtype).requires_grad_(False)}
    inputs = [torch.randn(rows, width, device=device, dtype=dtype) for rows in sizes]
    return {name: max(_best_rate(product, rows) for rows in inputs) for name, product in products.items()}
