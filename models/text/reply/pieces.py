"""Cutting a reply's blocks into pieces: sentences, table rows and blocks that are not prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from pinose.models.text.grammar import dangles
from pinose.models.text.reply.blocks import Block, find_blocks
from pinose.models.text.reply.boundaries import line_breaks, sentence_starts
from pinose.models.text.reply.inline import Glyph, masked, plain, render
from pinose.models.text.reply.records import cells_of, read_html_table, read_json, read_row
from pinose.models.text.reply.tags import HARD_BREAK

Form = Literal["prose", "heading", "bold", "row", "json", "fenced_json", "code", "markup"]

_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+\1:?|<(b|strong)>[^<]+</\2>:?")
_HEADING_TAG = re.compile(r"(?<=<h[1-6]>)|(?<=<summary>)|(?<=<caption>)")
_EMOJI_OR_SPACE = re.compile("[ \u200d\ufe0f\u2600-\u2714\u2728\u2757\u2764\u27a1\u2b50\U0001f1e6-\U0001faff]")
_LINK = re.compile(r"https?://|www\.")


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    text: str
    form: Form
    """`bold` is a line that is bold from end to end."""
    depth: int = 0
    """How many lists it is in."""
    opens_item: bool = False
    opens_line: bool = True

    @property
    def is_record(self) -> bool:
        return self.form in ("row", "json", "fenced_json")


def find_pieces(text: str) -> list[Piece]:
    """The pieces of a reply without reasoning, in order."""
    if (answer := read_json(text.strip())) is not None:
        return [Piece(len(text) - len(text.lstrip()), len(text.rstrip()), answer, "json")]
    return [piece for block in find_blocks(text) for piece in _pieces_of(block, text)]


def _pieces_of(block: Block, text: str) -> Iterator[Piece]:
    start, end = block.lines[0][0], block.lines[-1][1]
    if block.kind == "code":
        answer = read_json(block.code) if block.language in ("", "json") else None
        yield Piece(start, end, answer or "", "fenced_json" if answer else "code", block.depth, block.opens_item)
    elif block.kind == "table":
        yield from _rows(block, text)
    elif block.kind == "rule" or (block.kind == "note" and _is_source(text, start, end)):
        yield Piece(start, end, "", "markup", block.depth, block.opens_item)
    elif text.startswith(("{", "[{", "[\n"), start) and (answer := read_json(text[start:end])):
        yield Piece(start, end, answer, "json", block.depth, block.opens_item)
    elif rows := read_html_table(text[start:end]):
        for row_start, row_end, row in rows:
            yield Piece(start + row_start, start + row_end, row, "row" if row else "markup", block.depth)
    else:
        yield from _sentences(block, text)


def _is_source(text: str, start: int, end: int) -> bool:
    """Whether a line that begins with a marker defines it. "[1] Paris is in France." may be a numbered claim."""
    marker = text[start : text.index("]", start) + 1]
    if not marker[1:-1].isdigit() or _LINK.search(text, start, end):
        return True
    return text.find(marker) < start


def _rows(table: Block, text: str) -> Iterator[Piece]:
    (header_start, header_end), *rows = table.lines
    columns = cells_of(text[header_start:header_end])
    yield Piece(header_start, header_end, "", "markup", table.depth, table.opens_item)
    for start, end in rows:
        yield Piece(start, end, read_row(columns, cells_of(text[start:end])), "row", table.depth)


def _sentences(block: Block, text: str) -> Iterator[Piece]:
    source = "\n".join(text[start:end] for start, end in block.lines)
    offsets = [offset for start, end in block.lines for offset in range(start, end + 1)]
    opens_item = block.opens_item
    for line, line_start, line_end in _lines(source):
        form = _form_of(block, source, line_start, line_end)
        cuts = [cut for cut in _cuts(line) if cut < len(line)]
        edges = [line_start, *(line[cut - 1].end for cut in cuts[1:]), line_end]
        for (first, last), (start, end) in zip(pairwise([0, *cuts[1:], len(line)]), pairwise(edges), strict=True):
            written = source[start:end]
            if not written.strip():
                continue
            start, end = end - len(written.lstrip()), start + len(written.rstrip())
            shown = _without_edge_emoji(plain(line[first:last]))
            span = offsets[start], offsets[end - 1] + 1
            yield Piece(*span, shown, form if shown else "markup", block.depth, opens_item, opens_line=first == 0)
            opens_item = False


def _without_edge_emoji(sentence: str) -> str:
    """The sentence without the pictures that dress its ends. A cross stays, since it marks what is wrong."""
    start, end = 0, len(sentence)
    while start < end and _EMOJI_OR_SPACE.match(sentence[start]):
        start += 1
    while end > start and _EMOJI_OR_SPACE.match(sentence[end - 1]):
        end -= 1
    bare = sentence[start:end]
    # In "The symbol for Mars is ♂", the picture is the answer.
    is_complete = any(map(str.isalnum, bare)) and not dangles(bare.rsplit(" ", 1)[-1])
    return bare if is_complete and not bare.startswith(("is ", "means ")) else sentence


def _cuts(line: list[Glyph]) -> list[int]:
    """Where its sentences begin, each after the white space that follows the one before."""
    shown = masked(line)
    cuts = [0]
    for cut in sentence_starts(shown):
        if cut <= cuts[-1]:
            continue
        while cut < len(shown) and shown[cut].isspace():
            cut += 1
        cuts.append(cut)
    return cuts


def _lines(source: str) -> Iterator[tuple[list[Glyph], int, int]]:
    """The runs of glyphs between line endings that do not just wrap, each with its span in the source."""
    glyphs = render(source)
    shown = masked(glyphs)
    breaks = set(line_breaks(shown.replace(HARD_BREAK, "\n")))
    breaks |= {index for index, character in enumerate(shown) if character == HARD_BREAK}
    bold_ends = _bold_line_ends(source)
    breaks |= {index for index, glyph in enumerate(glyphs) if glyph.start in bold_ends and shown[index] == "\n"}
    first = start = 0
    for index in sorted(breaks):
        yield glyphs[first:index], start, glyphs[index].start
        first, start = index + 1, glyphs[index].end
    yield glyphs[first:], start, len(source)


def _bold_line_ends(source: str) -> set[int]:
    """The line endings after a line that is all bold, unless the next goes on in lower case."""
    lines = re.finditer(r"^(.+)\n(?![a-z])", source, re.MULTILINE)
    return {line.end(1) for line in lines if _BOLD_LINE.fullmatch(line[1])}


def _form_of(block: Block, source: str, start: int, end: int) -> Form:
    if block.kind == "heading" or _HEADING_TAG.match(source, start):
        return "heading"
    return "bold" if _BOLD_LINE.fullmatch(source[start:end].strip()) else "prose"
