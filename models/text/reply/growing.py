"""Reading a reply while it is written, at a total cost in step with its length."""

import re

from pinose.models.text.reply.blocks import find_blocks
from pinose.models.text.reply.lead_ins import LeadIns
from pinose.models.text.reply.reasoning import REASONING_TAG, find_reasoning, without_reasoning
from pinose.models.text.reply.sentences import Sentence, sentence_of, with_reasoning
from pinose.models.text.reply.streaming import closed_pieces

SHORT_TAIL = 1000
GROWTH = 1 / 16
"""A tail that is no longer short is read again once it has grown by this share."""
REASONING_GROWTH = 1 / 256
"""The same for its reasoning, which costs far less to pass over."""

_MAY_END_SENTENCE = re.compile(r"[^\w ,;:'\"*()$%/-]")
"""Sentences also end at emoji and tags, and at the full stops of any script."""
_FRESH_START = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) \**\w[^|\n]*\n|#+ |\**[^\W\d_]")
"""A block on such a line is parsed the same whatever came before it."""


class GrowingReply:
    """Reads again only the tail: the text from the last paragraph, heading or list item that has a closed sentence."""

    def __init__(self) -> None:
        self.closed: list[Sentence] = []
        """The first sentences of what `split_reply` will give for the whole reply."""
        self._text = ""
        self._tail_start = self._closed_to = self._wait = 0
        self._lead_ins = LeadIns()
        self._has_new_word = self._has_open_end = False

    def add(self, text: str) -> None:
        """Only keeps the text, since streams can send words faster than they could be read one by one."""
        self._text += text
        self._wait -= len(text)
        self._has_new_word = self._has_new_word or any(map(str.isspace, text))
        self._has_open_end = self._has_open_end or bool(_MAY_END_SENTENCE.search(text))

    @property
    def is_due(self) -> bool:
        """Whether `read` might close a sentence."""
        return self._wait <= 0 and self._has_new_word and self._has_open_end

    def read(self) -> int:
        """Closes what it can, and returns how many of `closed` are as they were: all, but for a late `</think>`."""
        before, kept = self.closed, len(self.closed)
        if not self.is_due:
            return kept
        tag = REASONING_TAG.search(self._text, self._closed_to)
        if tag and tag["closes"]:  # What it means depends on all that came before it.
            self.closed, self._tail_start, self._closed_to, self._lead_ins = [], 0, 0, LeadIns()
        tail_start = self._tail_start
        self._read_tail()
        if self._tail_start > tail_start:
            self._wait = 0
        self._has_new_word = False
        self._has_open_end = bool(_MAY_END_SENTENCE.search(self._text[self._closed_to :].lstrip()))
        if self.closed is before:
            return kept
        return next((n for n in range(kept) if self.closed[n : n + 1] != [before[n]]), kept)

    def _read_tail(self) -> None:
        tail = self._text[self._tail_start :].removesuffix("\r")  # Half of a line ending.
        spans = find_reasoning(tail)
        visible = without_reasoning(tail, spans, self._tail_start)
        self._wait = int((len(visible.text) - SHORT_TAIL) * GROWTH + len(tail) * REASONING_GROWTH)
        new = [
            sentence_of(piece, self._lead_ins) for piece in closed_pieces(visible) if piece.span[0] >= self._closed_to
        ]
        if not new:
            return
        reasoning = [(self._tail_start + start, self._tail_start + end) for start, end in spans]
        self.closed += with_reasoning(new, [span for span in reasoning if self._closed_to <= span[0] < new[-1].end])
        self._closed_to = new[-1].end
        for block in find_blocks(visible):
            line = visible.text.rfind("\n", 0, block.start) + 1
            start = visible.places[line][0]
            is_after_reasoning = not reasoning or reasoning[-1][1] <= start
            if start <= new[-1].start and is_after_reasoning and _FRESH_START.match(visible.text, line):
                self._tail_start = start
