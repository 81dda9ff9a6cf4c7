"""A reply as its reader sees it: sentences without markup, each with its place in the text."""

import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, field

from pinose.models.text.reply.lead_ins import LeadIns
from pinose.models.text.reply.pieces import find_pieces
from pinose.models.text.reply.prose import RECORDS, Piece
from pinose.models.text.reply.reasoning import Span, find_reasoning, without_reasoning
from pinose.models.text.reply.streaming import is_finished, settled_length


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    """Offsets in code points. They take in the sentence's own markup and citation markers, but no list marker."""
    text: str
    """What the reader sees, and the model reads. Empty for reasoning, code and markup."""
    lead_in: str = ""
    """The earlier words of the reply that it needs. Empty if it stands by itself."""
    skip_reason: str | None = None
    """Why it has no words to read: "reasoning", "code", "markup" or "empty"."""
    is_record: bool = False
    """Whether it is a table's row or JSON, put into words."""
    is_header: bool = False
    """Whether it is the row that names a table's columns."""
    places: tuple[Span | None, ...] = field(default=(), repr=False, hash=False)
    """Where in the reply each character of `text` was written. None for a space, or a separator that we added."""

    def locate(self, start: int, end: int) -> Span:
        """The span of the reply in which `text[start:end]` was written. A column's name stands for its cell.

        A span that holds nothing written stands for the whole sentence.
        """
        places = [place for place in self.places[start:end] if place]
        return (min(places)[0], max(last for _, last in places)) if places else (self.start, self.end)


def split_reply(text: str, earlier: LeadIns | None = None) -> list[Sentence]:
    """The sentences of a reply, in order and never overlapping. `earlier` has read what came before the text."""
    reasoning = find_reasoning(text)
    visible, offsets = without_reasoning(text, reasoning)
    return _with_reasoning(_sentences_of(list(find_pieces(visible)), offsets, earlier or LeadIns()), reasoning)


def closed_sentences(text: str, earlier: LeadIns | None = None, start: int = 0) -> list[Sentence]:
    """The first sentences of a reply that is still being written: those that no more text will change.

    The exception is a closing reasoning tag with no opening one, which turns all before it into reasoning.
    If the text is only the reply from `start` on, it must hold no reasoning.
    """
    text = text.removesuffix("\r")  # Half of a line ending.
    reasoning = find_reasoning(text)
    visible, offsets = without_reasoning(text, reasoning)
    settled = visible[: settled_length(visible)]
    pieces = list(find_pieces(settled))
    sentences = _sentences_of(pieces, [start + offset for offset in offsets], earlier or LeadIns())
    if pieces and not is_finished(pieces[-1], settled):
        sentences.pop()
    if not sentences:
        return []
    return _with_reasoning(sentences, [span for span in reasoning if span[1] <= sentences[-1].end])


def _sentences_of(pieces: list[Piece], offsets: list[int], lead_ins: LeadIns) -> list[Sentence]:
    def in_reply(start: int, end: int) -> Span:
        return offsets[start], offsets[end - 1] + 1

    sentences = []
    for piece in pieces:
        lead_in = lead_ins.read(piece)
        reason = _skip_reason(piece, may_be_answer=len(pieces) == 1 or bool(lead_in))
        sentence = Sentence(
            *in_reply(piece.start, piece.end),
            text=piece.text,
            lead_in="" if reason else lead_in,
            skip_reason=reason,
            is_record=piece.form in RECORDS,
            is_header=piece.form == "header",
            places=tuple(in_reply(glyph.start, glyph.end) if glyph.end else None for glyph in piece.glyphs),
        )
        sentences.append(sentence)
    return sentences


def _skip_reason(piece: Piece, may_be_answer: bool) -> str | None:
    if not piece.text:
        return "code" if piece.form == "code" else "markup"
    is_symbol = may_be_answer and any(unicodedata.category(character)[0] == "S" for character in piece.text)
    return None if is_symbol or any(map(str.isalnum, piece.text)) else "empty"


def _with_reasoning(sentences: list[Sentence], reasoning: list[Span]) -> list[Sentence]:
    """Adds a skipped sentence for each reasoning block, unless it lies in the middle of another."""
    starts = [sentence.start for sentence in sentences]
    blocks = []
    for start, end in reasoning:
        before = bisect_right(starts, start) - 1
        if before < 0 or sentences[before].end <= start:
            blocks.append(Sentence(start, end, "", skip_reason="reasoning"))
    return sorted(sentences + blocks, key=lambda sentence: sentence.start)
