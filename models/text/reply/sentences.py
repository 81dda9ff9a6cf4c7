"""A reply as its reader sees it: sentences without markup, each with its place in the text."""

from bisect import bisect_right
from dataclasses import dataclass

from pinose.models.text.reply.lead_ins import lead_ins
from pinose.models.text.reply.pieces import Piece, find_pieces
from pinose.models.text.reply.reasoning import Span, find_reasoning, without_reasoning
from pinose.models.text.reply.streaming import is_finished, settled_length
from pinose.models.text.reply.structure import skip_reasons


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    """Offsets in code points. They take in the sentence's own markup and citation markers, but no list marker."""
    text: str
    """What the reader sees, and the model reads. Empty for reasoning, code and most markup."""
    lead_in: str = ""
    """The earlier words of the reply that it needs. Empty if it stands by itself."""
    skip_reason: str | None = None
    """What its form alone shows: "code", "reasoning", "markup", "heading", "empty" or "not_a_claim"."""
    is_record: bool = False
    """Whether it is a table's row or JSON, put into words."""


def split_reply(text: str) -> list[Sentence]:
    """The sentences of a reply, in order and never overlapping."""
    reasoning = find_reasoning(text)
    visible, offsets = without_reasoning(text, reasoning)
    return _with_reasoning(_sentences_of(find_pieces(visible), offsets), reasoning)


def closed_sentences(text: str) -> list[Sentence]:
    """The first sentences of a reply that is still being written: those that no more text will change.

    The exception is a closing reasoning tag with no opening one, which turns all before it into reasoning.
    """
    text = text.removesuffix("\r")  # Half of a line ending.
    reasoning = find_reasoning(text)
    visible, offsets = without_reasoning(text, reasoning)
    settled = visible[: settled_length(visible)]
    pieces = find_pieces(settled)
    sentences = _sentences_of(pieces, offsets)
    if pieces and not is_finished(pieces[-1], settled):
        sentences.pop()
    if not sentences:
        return []
    return _with_reasoning(sentences, [span for span in reasoning if span[1] <= sentences[-1].end])


def _sentences_of(pieces: list[Piece], offsets: list[int]) -> list[Sentence]:
    reasons = skip_reasons(pieces)
    sentences = []
    for piece, reason, lead_in in zip(pieces, reasons, lead_ins(pieces, reasons), strict=True):
        start, end = offsets[piece.start], offsets[piece.end - 1] + 1
        sentences.append(Sentence(start, end, piece.text, lead_in, reason, piece.is_record))
    return sentences


def _with_reasoning(sentences: list[Sentence], reasoning: list[Span]) -> list[Sentence]:
    """Adds a skipped sentence for each reasoning block, unless it lies in the middle of another."""
    starts = [sentence.start for sentence in sentences]
    blocks = []
    for start, end in reasoning:
        before = bisect_right(starts, start) - 1
        if before < 0 or sentences[before].end <= start:
            blocks.append(Sentence(start, end, "", skip_reason="reasoning"))
    return sorted(sentences + blocks, key=lambda sentence: sentence.start)
