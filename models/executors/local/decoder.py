"""One pass through a transformers model."""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from pinose.models.executors.local import architecture, attention, hardware
from pinose.models.executors.local.cpu.attention import CompiledAttention
from pinose.models.executors.local.cpu.linear import Kernel
from pinose.models.executors.local.cpu.native import NativeKernel
from pinose.models.executors.local.span import Span

_WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""cuDNN's attention, which torch prefers on an H100, makes a plan for each new shape."""


class _EarlyExit(Exception):
    """Raised by a hook to end the pass once the deepest wanted layer has run."""


def last_rows(spans: Sequence[Span], wanted: Sequence[Span], counts: Sequence[int]) -> list[int]:
    """Where each wanted span's last `count` tokens are, in a pass over `spans`."""
    ends = dict(zip(spans, itertools.accumulate(len(span.tokens) for span in spans), strict=True))
    return [row for span, count in zip(wanted, counts, strict=True) for row in range(ends[span] - count, ends[span])]


class Decoder:
    """A model, and how it runs. It starts as stored: on the CPU, and reading one text at a time."""

    def __init__(self, model: Any, depth: int | None = None) -> None:
        """Takes over the model. With `depth`, drops the later layers and the output layer."""
        self.model = model.eval().requires_grad_(False)
        self.blocks = architecture.find_blocks(model)
        self.has_logits = depth is None
        self.device = torch.device("cpu")
        self.precision = "float32"
        self.kernel: Kernel | None = None
        """What multiplies, in int8."""
        self.fused = False
        """Whether its blocks are `FusedBlock`s."""
        self.packed = False
        self.few_shapes = False
        """Whether passes are padded to powers of two. MPS compiles a graph for each shape, and keeps them all."""
        if depth is not None:
            del self.blocks[depth:]
            model.set_output_embeddings(nn.Identity())
        # transformers' fused attention leaves the cap out.
        is_capped = getattr(model.config.get_text_config(), "attn_logit_softcapping", None)
        self._plain_attention = "eager" if is_capped else model.config._attn_implementation

    def set_packed(self, packed: bool) -> None:
        """Choose between our attention, over many texts in a row, and the model's own."""
        self.packed = packed
        self.model.set_attn_implementation(attention.IMPLEMENTATION if packed else self._plain_attention)

    def move(self, device: torch.device, precision: str) -> None:
        """Put the parameters on the device, in the precision's float format."""
        self.device, self.precision, self.few_shapes = device, precision, device.type == "mps"
        for parameter in self.model.parameters():
            # On the CPU, a copy lets go of the mapped checkpoint.
            parameter.data = parameter.data.to(device, hardware.DTYPES[precision], copy=parameter.is_cpu)
        self.model.to(device)  # Buffers keep their format: rotary frequencies need float32.

    def sharing_weights(self) -> "Decoder":
        """A copy whose modules can be replaced, and which takes no memory for weights."""
        shared = {id(weight): nn.Parameter(weight.data, requires_grad=False) for weight in self.model.parameters()}
        return copy.deepcopy(self, shared)

    def release(self) -> None:
        """Let go of the weights now, whatever still refers to the model."""
        self.model.to("meta")

    def row(self, numbers: Iterable[int]) -> Tensor:
        """[1, numbers] on the device."""
        return torch.tensor([list(numbers)], dtype=torch.long, device=self.device)

    def packed_inputs(self, spans: Sequence[Span], keep: Collection[Span]) -> dict[str, Any]:
        """The model's arguments for one pass over `spans`, followed by any padding."""
        tokens = sum(len(span.tokens) for span in spans)
        if spare := self._padded_length(tokens) - tokens:
            spans = [*spans, Span((0,) * spare)]
        return {
            "input_ids": self.row(token for span in spans for token in span.tokens),
            "position_ids": self.row(position for span in spans for position in range(span.start, len(span.history))),
            "packing": self._packing(spans, keep),
        }

    def hidden(self, layers: Sequence[int], **inputs: Any) -> Tensor:
        """[layers, tokens, hidden]. Hooks take each state before any final norm, then end the pass."""
        found: dict[int, Tensor] = {}

        def take(layer: int, states: Tensor) -> None:
            found[layer] = states
            if layer == max(layers):
                raise _EarlyExit

        with self.watching(set(layers), take), self._attention_kernels(), contextlib.suppress(_EarlyExit):
            self.model.base_model(**inputs, use_cache=False)
        return torch.stack([found[layer] for layer in layers])

    def logits(self, **inputs: Any) -> Tensor:
        """[tokens, vocabulary]."""
        with self._attention_kernels():
            logits: Tensor = self.model(**inputs, use_cache=False).logits[0]
        return logits

    def packed_logits(self, spans: Sequence[Span], wanted: Sequence[Span], counts: Sequence[int]) -> Tensor:
        """Read and keep `spans`. Returns the logits of each wanted span's last `count` tokens."""
        rows = last_rows(spans, wanted, counts)
        return self.logits(**self.packed_inputs(spans, keep=set(spans)), logits_to_keep=self.row(rows)[0])

    @contextlib.contextmanager
    def watching(self, layers: Iterable[int], watch: Callable[[int, Tensor], None]) -> Iterator[None]:
        """Calls `watch` with each layer's number, from 1, and a view of its output: [tokens, hidden]."""

        def hook(layer: int, _block: object, _inputs: object, output: Tensor | Sequence[Tensor]) -> None:
            states = output if isinstance(output, Tensor) else output[0]
            while states.ndim > 2:  # Gemma 3n has several streams, of which the first is the main one.
                states = states[0]
            watch(layer, states)

        with contextlib.ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(self.blocks[layer - 1].register_forward_hook(functools.partial(hook, layer)))
            yield

    @property
    def attention_kernel(self) -> NativeKernel | None:
        """The compiled kernel that attends, if one does."""
        return self.kernel if self.fused and isinstance(self.kernel, NativeKernel) else None

    def _packing(self, spans: Sequence[Span], keep: Collection[Span]) -> attention.Packing:
        # A text that is being written has one query a pass, which would leave most of the kernel's lanes empty.
        if self.attention_kernel and not any(span.growing for span in spans):
            return CompiledAttention(self.attention_kernel, spans, keep)
        return attention.SpanBySpan(spans, keep, self.few_shapes)

    def _padded_length(self, tokens: int) -> int:
        if self.few_shapes:
            return attention.next_power_of_two(tokens)
        return self.kernel.padded_length(tokens) if self.kernel else tokens

    def _attention_kernels(self) -> contextlib.AbstractContextManager[object]:
        return sdpa_kernel(_WITHOUT_CUDNN) if self.device.type == "cuda" else contextlib.nullcontext()
