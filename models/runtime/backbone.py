"""The language model, loaded once: tokens in, hidden states or next-token logits out.

Not thread-safe: one thread must own a `Backbone`, its tokenizer included.
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from pinose.core.errors import InputError, ModelError
from pinose.models.runtime import hardware, loading
from pinose.models.runtime.attention import SpanBySpan
from pinose.models.runtime.cpu.torch_kernels import padded_length
from pinose.models.runtime.cuda.graphs import Graphs, fits_a_bucket
from pinose.models.runtime.prefix_cache import PrefixCache
from pinose.models.runtime.span import Span
from pinose.models.runtime.tokenizer import Segments, Tokenizer, Tokens

log = logging.getLogger(__name__)


class _EarlyExit(Exception):
    """Raised by a hook to end the pass once the deepest wanted layer has run."""


class Backbone:
    """Any Hugging Face causal language model. Layer n is the output of its nth block, counting from 1."""

    def __init__(
        self,
        checkpoint: loading.Checkpoint,
        device: str = "auto",
        precision: str = "auto",
        depth: int | None = None,
    ) -> None:
        """Takes over the checkpoint. With `depth`, keeps only that many layers, and cannot generate."""
        self.name, self.revision = checkpoint.name, checkpoint.revision
        self.tokenizer = Tokenizer(checkpoint.tokenizer)
        self._model = model = checkpoint.model
        config = model.config.get_text_config()
        self.hidden_size: int = config.hidden_size
        self.layer_count: int = config.num_hidden_layers
        self.context_length = _context_length(config)
        self.end_tokens = _end_tokens(model, checkpoint.tokenizer)
        self.fingerprint = loading.fingerprint([model.get_input_embeddings().weight])
        """Tells a probe its model, under any name, and however transformers arranges the other weights."""
        self.weights_id = loading.fingerprint(model.parameters())
        self.can_generate = depth is None
        self.device = hardware.choose_device(device)
        hardware.respect_cpu_quota()
        self._blocks = loading.find_blocks(model)
        if depth is not None:
            del self._blocks[depth:]
            model.set_output_embeddings(torch.nn.Identity())
        self.packed = loading.can_pack(model)
        if not self.packed:
            log.warning("%s models have no fast path: texts are read one at a time.", config.model_type)
        precision = hardware.choose_precision(precision, self.device, model.dtype)
        self.precision = loading.convert(model, self._blocks, self.device, precision, self.packed)
        self.pass_tokens = 256 if self.device.type == "cpu" else 1024
        """The size of pass beyond which a larger one is no faster for each token."""
        self.graphs = Graphs(self._hidden, self.device) if self.packed and self.device.type == "cuda" else None
        self.prefix_cache = PrefixCache()

    @classmethod
    def load(
        cls,
        name: str,
        revision: str | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        depth: int | None = None,
    ) -> "Backbone":
        """Load a model by its hub name or folder."""
        # A mistyped setting should not cost a download.
        hardware.choose_precision(precision, hardware.choose_device(device), torch.float32)
        return cls(loading.read_checkpoint(name, revision), device, precision, depth)

    def chunks(self, tokens: Tokens, size: int) -> list[Tokens]:
        """Cut a segment into parts of `size`. Without the packed path there is no KV cache to join them."""
        size = size if self.packed else max(1, len(tokens))
        return [tokens[start : start + size] for start in range(0, len(tokens), size)]

    def spans(self, texts: Sequence[Segments]) -> list[list[Span]]:
        """For each text, a span for each segment after the prefix. Equal beginnings are the same objects."""
        made: dict[tuple[Span | None, Tokens], Span] = {}
        paths = []
        for prefix, *rest in texts:
            parent, path = self.prefix(prefix), []
            for tokens in filter(None, rest):
                parent = made.setdefault((parent, tokens), Span(tokens, parent))
                path.append(parent)
            paths.append(path)
        return paths

    @torch.inference_mode()
    def prefix(self, tokens: Tokens) -> Span | None:
        """The span of a template's fixed prefix, which is read through every layer when it is first asked for."""
        if not tokens:
            return None
        if not self.packed:
            return Span(tokens)
        if (span := self.prefix_cache.find(None, tokens, len(self._blocks))) is None:
            span = Span(tokens)
            self._hidden([len(self._blocks)], **self._inputs([span], keep={span}))
            self.prefix_cache.add(span)
        return span

    @torch.inference_mode()
    def read(self, spans: Sequence[Span], layers: Sequence[int], keep: Collection[Span] = ()) -> list[Tensor]:
        """One pass that exits early, over spans whose parents come first or were kept.

        Returns each span's hidden states, [layers, tokens, hidden].
        """
        if not 1 <= min(layers) <= max(layers) <= len(self._blocks):
            raise ModelError(f"Layers must be between 1 and {len(self._blocks)} for {self.name}.")
        if not self.packed:
            return [self._hidden(layers, input_ids=self._row(span.history))[:, span.start :] for span in spans]
        if self.graphs and not keep and fits_a_bucket(spans):
            packed = self.graphs.states(spans, layers).clone()  # The next replay overwrites the original.
        else:
            packed = self._hidden(layers, **self._inputs(spans, keep))
        lengths = [len(span.tokens) for span in spans]
        return list(packed[:, : sum(lengths)].split(lengths, dim=1))

    def check_device(self) -> None:
        """Raise if the device can no longer compute, as after a CUDA error that spoils its context."""
        torch.ones(1, device=self.device).add_(1).item()

    @torch.inference_mode()
    def logits(self, spans: Sequence[Span], wanted: Sequence[Span], *, every_token: bool = False) -> Tensor:
        """Read `spans`, parents first, and keep them so that others can follow.

        Returns float32 [rows, vocabulary]: what follows the last token, or every token, of each of `wanted`.
        """
        if not self.can_generate:
            raise InputError("Generation is turned off: send a response to score.")
        counts = [len(span.tokens) if every_token else 1 for span in wanted]
        if self.packed:
            ends, end = {}, 0
            for span in spans:
                ends[span] = end = end + len(span.tokens)
            rows = [row for s, n in zip(wanted, counts, strict=True) for row in range(ends[s] - n, ends[s])]
            inputs = self._inputs(spans, keep=set(spans))
            logits: Tensor = self._model(**inputs, logits_to_keep=self._row(rows)[0], use_cache=False).logits[0]
        else:
            passes = (self._model(input_ids=self._row(span.history), use_cache=False) for span in wanted)
            logits = torch.cat([one.logits[0, -n:] for one, n in zip(passes, counts, strict=True)])
        for span in spans:
            if span.growing:
                span.parent = None  # Its cache now holds its parent's too.
        return logits.float()

    def _row(self, numbers: Iterable[int]) -> Tensor:
        return torch.tensor([list(numbers)], dtype=torch.long, device=self.device)

    def _inputs(self, spans: Sequence[Span], keep: Collection[Span]) -> dict[str, Any]:
        tokens = sum(len(span.tokens) for span in spans)
        if self.precision == "int8" and (spare := padded_length(tokens) - tokens):
            spans = [*spans, Span((0,) * spare)]
        return {
            "input_ids": self._row(token for span in spans for token in span.tokens),
            "position_ids": self._row(at for span in spans for at in range(span.start, len(span.history))),
            "packing": SpanBySpan(spans, keep),
        }

    def _hidden(self, layers: Sequence[int], **inputs: Any) -> Tensor:
        """[layers, tokens, hidden]. Hooks take each state before any final norm, then end the pass."""
        found: dict[int, Tensor] = {}

        def take(layer: int, _block: object, _inputs: object, output: Tensor | Sequence[Tensor]) -> None:
            found[layer] = (output if isinstance(output, Tensor) else output[0])[0]
            if layer == max(layers):
                raise _EarlyExit

        with contextlib.ExitStack() as hooks, contextlib.suppress(_EarlyExit):
            for layer in set(layers):
                hook = self._blocks[layer - 1].register_forward_hook(functools.partial(take, layer))
                hooks.callback(hook.remove)
            self._model.base_model(**inputs, use_cache=False)
        return torch.stack([found[layer] for layer in layers])

    def batches(self, texts: Sequence[Segments]) -> Iterator[slice]:
        """Cut `texts`, in order, into passes of about `pass_tokens` tokens that have to be read."""
        start, size = 0, 0
        for index, text in enumerate(texts):
            before = texts[index - 1] if index > start else ()
            shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(text, before, strict=False))))
            size += sum(map(len, text[max(1, shared) :]))
            if index > start and (size > self.pass_tokens or text[0] != texts[start][0]):
                yield slice(start, index)
                start, size = index, sum(map(len, text[1:]))
        if texts:
            yield slice(start, len(texts))


def distinct(paths: Iterable[Sequence[Span]]) -> list[Span]:
    """Each span once, parents before children."""
    return list(dict.fromkeys(span for path in paths for span in path))


def _context_length(config: Any) -> int:
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the frequencies change for the whole pass, so one text would move the others.
        return int(rope.get("original_max_position_embeddings") or config.original_max_position_embeddings)
    return int(getattr(config, "max_position_embeddings", None) or 2048)


def _end_tokens(model: Any, tokenizer: Any) -> frozenset[int]:
    ends = model.generation_config.eos_token_id
    return frozenset([*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]) - {None}
