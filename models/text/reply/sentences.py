"""A reply as its reader sees it: sentences without markup, each with its place in the text."""

import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, field

from pinose.models.text.reply.lead_ins import LeadIns
from pinose.models.text.reply.pieces import find_pieces
from pinose.models.text.reply.placed import NOWHERE, Placed, Span
from pinose.models.text.reply.prose import RECORDS, Piece
from pinose.models.text.reply.reasoning import find_reasoning, without_reasoning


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
    shown: Placed = field(default_factory=Placed, repr=False, hash=False)

    def locate(self, start: int, end: int) -> Span:
        """Where in the reply `text[start:end]` was written, or else the sentence. A column's name is its cell."""
        span = self.shown[start:end].span
        return (self.start, self.end) if span == NOWHERE else span


def split_reply(text: str) -> list[Sentence]:
    """The sentences of a reply, in order and never overlapping."""
    reasoning, lead_ins = find_reasoning(text), LeadIns()
    pieces = list(find_pieces(without_reasoning(text, reasoning)))
    return with_reasoning([sentence_of(piece, lead_ins, alone=len(pieces) == 1) for piece in pieces], reasoning)


def sentence_of(piece: Piece, lead_ins: LeadIns, alone: bool = False) -> Sentence:
    """`lead_ins` has read the pieces before this one. `alone`: it is the whole reply."""
    lead_in = lead_ins.read(piece)
    reason = _skip_reason(piece, may_be_answer=alone or bool(lead_in))
    is_record, is_header = piece.form in RECORDS, piece.form == "header"
    return Sentence(*piece.span, piece.text, "" if reason else lead_in, reason, is_record, is_header, piece.shown)


def _skip_reason(piece: Piece, may_be_answer: bool) -> str | None:
    if not piece.text:
        return "code" if piece.form == "code" else "markup"
    is_symbol = may_be_answer and any(unicodedata.category(character)[0] == "S" for character in piece.text)
    return None if is_symbol or any(map(str.isalnum, piece.text)) else "empty"


def with_reasoning(sentences: list[Sentence], reasoning: list[Span]) -> list[Sentence]:
    """Adds a skipped sentence for each reasoning block, unless it lies in the middle of another."""
    starts = [sentence.start for sentence in sentences]
    blocks = []
    for start, end in reasoning:
        before = bisect_right(starts, start) - 1
        if before < 0 or sentences[before].end <= start:
            blocks.append(Sentence(start, end, "", skip_reason="reasoning"))
    return sorted(sentences + blocks, key=lambda sentence: sentence.start)
