"""Reading a reply while it is written, at a total cost in step with its length."""

import re
from copy import deepcopy

from pinose.models.text.reply.blocks import find_blocks
from pinose.models.text.reply.lead_ins import LeadIns
from pinose.models.text.reply.reasoning import REASONING_TAG, find_reasoning, without_reasoning
from pinose.models.text.reply.sentences import Sentence, closed_sentences, split_reply

SHORT_TAIL = 1000
GROWTH = 1 / 16
"""A tail that is no longer short is read again once it has grown by this share."""
REASONING_GROWTH = 1 / 256
"""The same for its reasoning, which costs far less to pass over."""

_FRESH_START = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) \**\w[^|\n]*\n|#+ |\**[^\W\d_]")
"""A block on such a line is parsed the same whatever came before it."""


class GrowingReply:
    """Reads again only the tail: the text from the last paragraph, heading or list item that has a closed sentence."""

    def __init__(self) -> None:
        self.closed: list[Sentence] = []
        """The first sentences of what `split_reply` will give for the whole reply."""
        self._head: list[str] = []
        self._tail = ""
        self._tail_start = self._head_sentences = self._wait = 0
        self._lead_ins = LeadIns()

    def extend(self, text: str) -> int:
        """Adds text, and returns how many of `closed` are as they were: all, but for a late `</think>`."""
        self._tail += text
        self._wait -= len(text)
        if self._wait > 0 or not any(map(str.isspace, text)):
            return len(self.closed)
        if self._head and REASONING_TAG.search(self._tail):
            self._rewind()  # What the tag means depends on all that came before it.
            if self._wait > 0:
                return len(self.closed)
        return self._read_tail()

    def _rewind(self) -> None:
        self._wait = int((self._tail_start - SHORT_TAIL) * GROWTH)
        self._head, self._tail = [], "".join([*self._head, self._tail])
        self._tail_start = self._head_sentences = 0
        self._lead_ins = LeadIns()

    def _read_tail(self) -> int:
        sentences = closed_sentences(self._tail, deepcopy(self._lead_ins), self._tail_start)
        visible, offsets = without_reasoning(self._tail, find_reasoning(self._tail))
        self._wait = int((len(visible) - SHORT_TAIL) * GROWTH + len(self._tail) * REASONING_GROWTH)
        kept = self._head_sentences
        for sentence in sentences:
            if self.closed[kept : kept + 1] != [sentence]:
                self.closed[kept:] = sentences[kept - self._head_sentences :]
                self._shorten_tail(visible, offsets)
                return kept
            kept += 1
        return len(self.closed)

    def _shorten_tail(self, visible: str, offsets: list[int]) -> None:
        lines = (visible.rfind("\n", 0, block.start) + 1 for block in find_blocks(visible))
        starts = (offsets[line] for line in lines if _FRESH_START.match(visible, line))
        length = max((start for start in starts if self._tail_start + start <= self.closed[-1].start), default=0)
        if length:
            head, self._tail = self._tail[:length], self._tail[length:]
            self._head.append(head)
            self._head_sentences += len(split_reply(head, self._lead_ins))
            self._tail_start += length
            self._wait = 0
