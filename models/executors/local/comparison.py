"""Comparing a fast path with transformers' plain pass, on one short text.

After each layer, the fast path's states are replaced with the plain pass's. Each layer is thus judged on its own
work, and rounding does not add up with depth.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.models.executors.local.cuda.graphs import Graphs
from pinose.models.executors.local.decoder import Decoder
from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Tokenizer, Tokens

TEXT = "The river rises in the hills and flows north past three old towns before it reaches the sea near a small port."
TOKENS = 18
PREFIX_END, QUESTION_END = 4, 10
"""The fast path reads the text as a cached prefix, a question and an answer."""
WINDOW = 9
"""A sliding window is narrowed to this. Most tokens then lose sight of the first, and most still see the prefix."""
LOGITS = 1024
"""Only this many of the vocabulary's logits are compared."""

TOLERANCES = {"float32": 0.005, "float16": 0.03, "bfloat16": 0.1, "int8": 0.15}


@dataclass(frozen=True)
class PlainPass:
    tokens: Tokens
    states: Tensor
    """[layers, tokens, hidden]."""
    logits: Tensor
    """[tokens, LOGITS], or empty for a model without its output layer."""


def sample_tokens(tokenizer: Tokenizer) -> Tokens:
    return tokenizer.encode_prefix(TEXT)[:TOKENS]


@contextmanager
def _narrow_window(decoder: Decoder) -> Iterator[None]:
    config = decoder.model.config.get_text_config()
    if not (window := getattr(config, "sliding_window", None)):
        yield
        return
    config.sliding_window = WINDOW
    try:
        yield
    finally:
        config.sliding_window = window


@contextmanager
def _outputs(decoder: Decoder, rows: slice, replacements: Tensor | None = None) -> Iterator[dict[int, Tensor]]:
    """Collects these rows of each layer's output. The next layer gets `replacements` in their place."""
    outputs: dict[int, Tensor] = {}

    def collect(layer: int, states: Tensor) -> None:
        outputs[layer] = states[rows].clone()
        if replacements is not None:
            states[rows] = replacements[layer - 1]

    with _narrow_window(decoder), decoder.watching(range(1, len(decoder.blocks) + 1), collect):
        yield outputs


@torch.inference_mode()
def plain_pass(decoder: Decoder, tokens: Tokens) -> PlainPass:
    """What a decoder that is not packed gives for `tokens`."""
    logits = torch.empty(0)
    with _outputs(decoder, slice(None)) as outputs:
        if decoder.has_logits:
            logits = decoder.logits(input_ids=decoder.row(tokens))[:, :LOGITS].contiguous()
        else:
            decoder.hidden([len(decoder.blocks)], input_ids=decoder.row(tokens))
    return PlainPass(tokens, torch.stack(list(outputs.values())), logits)


def _spans(tokens: Tokens, prefix: Span, growing: bool = False) -> list[Span]:
    """Another text as long as theirs, which must not be seen, then the rest of `tokens` in two spans."""
    question = Span(tokens[PREFIX_END:QUESTION_END], prefix)
    return [Span(tokens[PREFIX_END:][::-1], prefix, growing=growing), question, Span(tokens[QUESTION_END:], question)]


def _layer_errors(found: Tensor, plain: PlainPass) -> Tensor:
    """[layers, tokens after the prefix]: each error, relative to what the layer adds to the token's state."""
    expected = plain.states[:, PREFIX_END:].float()
    added = expected.diff(dim=0, prepend=torch.zeros_like(expected[:1]))
    # A layer may add next to nothing, and the rounding of a large state must not count against it.
    scale = added.norm(dim=-1) + 0.1 * expected.norm(dim=-1)
    errors: Tensor = (found.float() - expected).norm(dim=-1) / scale
    return errors


def _logit_errors(found: Tensor, plain: PlainPass) -> Tensor:
    expected = plain.logits[PREFIX_END:].float()
    errors: Tensor = (found[:, :LOGITS].float() - expected).norm(dim=-1) / expected.norm(dim=-1)
    return errors


def distance(decoder: Decoder, plain: PlainPass, graphs: Graphs | None = None) -> float:
    """How far a packed decoder, or its graphs, is from the plain pass: the median token's error in the worst layer.

    The median passes over the few tokens with massive activations, and those whose choice of expert is a near tie.
    """
    writes_another_way = decoder.has_logits and decoder.attention_kernel is not None
    ways = (False, True) if writes_another_way else (False,)
    return float(torch.stack([_worst_error(decoder, plain, graphs, growing) for growing in ways]).max())


@torch.inference_mode()
def _worst_error(decoder: Decoder, plain: PlainPass, graphs: Graphs | None, growing: bool) -> Tensor:
    """With `growing`, the pass is one in which a text is being written."""
    last_layer, prefix = [len(decoder.blocks)], Span(plain.tokens[:PREFIX_END])
    with _outputs(decoder, slice(PREFIX_END), plain.states[:, :PREFIX_END]):
        decoder.hidden(last_layer, **decoder.packed_inputs([prefix], keep={prefix}))
    spans, errors = _spans(plain.tokens, prefix, growing), []
    other_text = len(spans[0].tokens)
    with _outputs(decoder, slice(other_text, 2 * other_text), plain.states[:, PREFIX_END:]) as outputs:
        if graphs:
            graphs.states(_spans(plain.tokens[::-1], prefix), last_layer)  # So that the replay is given a new text.
            graphs.states(spans, last_layer)
        elif decoder.has_logits:
            logits = decoder.packed_logits(spans, spans[1:], [len(span.tokens) for span in spans[1:]])
            errors.append(_logit_errors(logits, plain))
        else:
            decoder.hidden(last_layer, **decoder.packed_inputs(spans, keep=()))
    errors += _layer_errors(torch.stack(list(outputs.values())), plain)
    return torch.stack(errors).cpu().median(dim=1).values.max()
