"""The language model, loaded once: tokens in, hidden states or next-token logits out.

Not thread-safe: one thread must own a `Backbone`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pinose.core.errors import InputError, ModelError
from pinose.core.memory import explaining_out_of_memory
from pinose.models.executors.base import Model
from pinose.models.executors.local import architecture, comparison, hardware, loading
from pinose.models.executors.local.cpu.store import WeightStore
from pinose.models.executors.local.cuda.padded import fits_a_bucket
from pinose.models.executors.local.decoder import Decoder, last_rows
from pinose.models.executors.local.fast_path import FastPath
from pinose.models.executors.local.prefix_cache import PrefixCache
from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Segments, Tokenizer, Tokens, shared_length
from pinose.models.executors.vllm.plugin.pinose_vllm.fingerprints import fingerprint, layers_fingerprint

Depth = int | Callable[[Model], int] | None
"""How many layers to keep. A function may choose from the model's tokenizer and sizes."""


class Backbone:
    """Any Hugging Face causal language model. Layer n is the output of its nth block, counting from 1."""

    def __init__(
        self, checkpoint: loading.Checkpoint, device: str = "auto", precision: str = "auto", depth: Depth = None
    ) -> None:
        """Takes over the checkpoint. With `depth`, keeps only that many layers, and cannot generate."""
        model, config = checkpoint.model, checkpoint.model.config.get_text_config()
        self.name, self.revision = checkpoint.name, checkpoint.revision
        self.tokenizer = Tokenizer(checkpoint.tokenizer)
        self.hidden_size: int = config.hidden_size
        self.layer_count: int = config.num_hidden_layers
        self.context_length = architecture.context_length(config)
        self.end_tokens = architecture.end_tokens(model, checkpoint.tokenizer)
        weights_id = fingerprint(model.parameters())
        self.can_generate = depth is None
        self.device = hardware.choose_device(device)
        self.pass_tokens = 256 if self.device.type == "cpu" else 1024
        """The size of pass beyond which a larger one is no faster for each token."""
        self.short_pass_tokens = 32 if self.device.type == "cpu" else self.pass_tokens
        """About a sentence's cost. Work ahead goes in such passes, and cached text in such spans."""
        self.prefix_cache = PrefixCache()
        self.store = WeightStore.of(checkpoint, weights_id)

        hardware.respect_cpu_quota()
        precision = hardware.choose_precision(precision, self.device, model.dtype)
        whole = Model(
            self.name,
            self.revision,
            self.tokenizer,
            self.hidden_size,
            self.layer_count,
            self.context_length,
            fingerprint=fingerprint([model.get_input_embeddings().weight]),
            layers_fingerprint=layers_fingerprint(model.parameters()),
            weights_id=weights_id,
            device=str(self.device),
            precision=precision,
            layers=range(1, self.layer_count + 1),
            can_generate=self.can_generate,
        )
        stored = Decoder(model, depth(whole) if callable(depth) else depth)
        with explaining_out_of_memory():
            self.path = FastPath(stored, comparison.sample_tokens(self.tokenizer), self.device, precision, self.store)
        hardware.release_freed_memory()
        self._decoder, self.graphs = self.path.decoder, self.path.graphs
        self.packed, self.precision = self._decoder.packed, self._decoder.precision
        self.cuts_freely = self._decoder.attention_kernel is not None
        """Whether a text's states are the same, to the bit, wherever it is cut into spans."""
        self.description = replace(whole, precision=self.precision, layers=range(1, self.depth + 1))

    @classmethod
    def load(
        cls,
        name: str,
        revision: str | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        depth: Depth = None,
    ) -> "Backbone":
        """Load a model by its hub name or folder."""
        # A mistyped setting should not cost a download.
        hardware.choose_precision(precision, hardware.choose_device(device), torch.float32)
        return cls(loading.read_checkpoint(name, revision), device, precision, depth)

    @property
    def depth(self) -> int:
        """How many layers are loaded."""
        return len(self._decoder.blocks)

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
        if (span := self.prefix_cache.find(None, tokens, self.depth)) is None:
            span = Span(tokens)
            self._decoder.hidden([self.depth], **self._decoder.packed_inputs([span], keep={span}))
            self.prefix_cache.add(span)
        return span

    @torch.inference_mode()
    def read(
        self,
        spans: Sequence[Span],
        layers: Sequence[int],
        keep: Collection[Span] = (),
        wanted: Mapping[Span, int] | None = None,
    ) -> list[Tensor]:
        """One pass that exits early, over spans whose parents come first or were kept.

        Returns each span's hidden states, [layers, tokens, hidden]. With `wanted`, only so many of each span's last
        tokens are sure to go through the last layer.
        """
        if not 1 <= min(layers) <= max(layers) <= self.depth:
            raise ModelError(f"Layers must be between 1 and {self.depth} for {self.name}.")
        decoder = self._decoder
        if not self.packed:
            return [decoder.hidden(layers, input_ids=decoder.row(span.history))[:, span.start :] for span in spans]
        packed = self.graphs.states(spans, layers, keep) if self.graphs and fits_a_bucket(spans) else None
        if packed is None:
            inputs = decoder.packed_inputs(spans, keep)
            if decoder.fused and wanted is not None:
                counts = [wanted.get(span, 0) for span in spans]
                inputs["wanted_rows"] = {max(layers): last_rows(spans, spans, counts)}
            packed = decoder.hidden(layers, **inputs)
        lengths = [len(span.tokens) for span in spans]
        return list(packed[:, : sum(lengths)].split(lengths, dim=1))

    def check_device(self) -> None:
        """Raise if the device can no longer compute, as after a CUDA error that spoils its context."""
        hardware.check_device(self.device)

    @torch.inference_mode()
    def logits(self, spans: Sequence[Span], wanted: Sequence[Span], *, every_token: bool = False) -> Tensor:
        """Read `spans`, parents first, and keep them so that others can follow.

        Returns float32 [rows, vocabulary]: what follows the last token, or every token, of each of `wanted`.
        """
        if not self.can_generate:
            raise InputError("Generation is turned off: send a response to score.")
        counts = [len(span.tokens) if every_token else 1 for span in wanted]
        if self.packed:
            logits = self._decoder.packed_logits(spans, wanted, counts)
        else:
            passes = (self._decoder.logits(input_ids=self._decoder.row(span.history)) for span in wanted)
            logits = torch.cat([rows[-count:] for rows, count in zip(passes, counts, strict=True)])
        for span in spans:
            if span.growing:
                span.parent = None  # Its cache now holds its parent's too.
        return logits.float()

    def batches(self, texts: Sequence[Segments]) -> Iterator[slice]:
        """Cut `texts`, in order, into passes of about `pass_tokens` tokens that have to be read."""
        start, size = 0, 0
        for index, text in enumerate(texts):
            shared = shared_length(text, texts[index - 1]) if index > start else 0
            size += sum(map(len, text[max(1, shared) :]))
            if index > start and (size > self.pass_tokens or text[0] != texts[start][0]):
                yield slice(start, index)
                start, size = index, sum(map(len, text[1:]))
        if texts:
            yield slice(start, len(texts))


def distinct(paths: Iterable[Sequence[Span]]) -> list[Span]:
    """Each span once, parents before children."""
    return list(dict.fromkeys(span for path in paths for span in path))
