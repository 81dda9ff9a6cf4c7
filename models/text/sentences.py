"""Where the sentences of a chat answer lie, markdown and all. Offsets count code points."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import sentencex

_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")
_MARKER = re.compile(r"[ \t>]*(?:(?:[-*+•]|\d{1,3}[.)]|(?P<heading>#{1,6}))[ \t]+(?=\S))?")


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    code: bool = False
    """A whole fenced block."""
    heading: bool = False


def _blocks(text: str) -> Iterator[Sentence]:
    """Code blocks, list items, headings and paragraphs, without their markers."""
    block: Sentence | None = None
    fence = ""
    for line in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n|$)", text):
        content = line[0].rstrip()
        end = line.start() + len(content)
        if block and fence:
            block = Sentence(block.start, end if content else block.end, code=True)
            if content.lstrip().startswith(fence):
                fence = ""
            continue
        marker = _MARKER.match(content)
        assert marker is not None  # Every part of the pattern is optional.
        start = line.start() + marker.end()
        wrapped = content.lstrip()[:1].islower()
        if block and not (block.code or block.heading) and wrapped:
            block = Sentence(block.start, end)
            continue
        if block:
            yield block
        opening = _FENCE.match(content)
        fence = opening[1] if opening else ""
        block = Sentence(start, end, bool(fence), bool(marker["heading"])) if start < end else None
    if block:
        yield block


def split_sentences(text: str) -> list[Sentence]:
    """In order, never overlapping, and without the white space or list markers around them."""
    found = []
    for block in _blocks(text):
        if block.code:
            found.append(block)
            continue
        flat = re.sub(r"[\r\n]", " ", text[block.start : block.end])
        # Only the splitter's cuts are used, so no character can be lost between its sentences.
        cuts = {boundary["start_index"] for boundary in sentencex.get_sentence_boundaries("en", flat)}
        starts = sorted(cuts | {0})
        for start, end in zip(starts, [*starts[1:], len(flat)], strict=True):
            if sentence := flat[start:end].strip():
                at = block.start + flat.index(sentence, start)
                found.append(Sentence(at, at + len(sentence), heading=block.heading))
    return found
