"""Which pieces of a reply that is still being written will be read the same way whatever follows."""

import re

from pinose.models.text.grammar import ends_sentence
from pinose.models.text.reply.blocks import find_blocks
from pinose.models.text.reply.json_text import is_json
from pinose.models.text.reply.pieces import find_pieces
from pinose.models.text.reply.placed import Placed
from pinose.models.text.reply.prose import ROWS, Piece

_LAST_WORD = re.compile(r"(?<!\S)\S++\Z")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_UNDECIDED_LINE = re.compile(r"[\W\d_]*+$|[\W\d]*?(?:\[|```|~~~)|\*\*.*\*\*:? *$")
"""So far it could be a list's mark, a rule, a note, a link's definition, a fence or a bold line."""
_OPENS_JSON = re.compile(r"\s*(?:\{|\[(?!\d{1,3}\])\s*[\[{\"\d-])")
_MAY_BE_ROW = re.compile(r"\||<tr\b", re.IGNORECASE)
_PAIRED = re.compile(
    r"(?P<opens>`+|[\[({【\"\u201c«]|<!--|<(?=/?[A-Za-z])|~~|(?<![\w*])(?:\*{1,3}|_{1,3}|['\u2018])(?=[^\s*]))"
    r"|[\])}】\u201d»>]|-->|(?<=[^\s*])(?:\*{1,3}|_{1,3}|['\u2019])(?![\w*])"
)
_CLOSERS = dict(zip("[({【\u201c\u2018«<", "])}】\u201d\u2019»>", strict=True)) | {"<!--": "-->"}


def closed_pieces(visible: Placed) -> list[Piece]:
    """All but the last of those in the settled text; and the last too, if its row or its paragraph has ended."""
    settled = visible[: _settled_length(visible)]
    pieces = list(find_pieces(settled))
    if not pieces:
        return []
    line_endings = settled.text[len(settled.text.rstrip()) :].count("\n")
    has_ended = line_endings >= (1 if pieces[-1].form in ROWS else 2)
    is_odd = pieces[-1].form == "json" or not any(map(str.isalnum, pieces[-1].text))
    may_be_whole_reply = len(pieces) == 1 or is_odd  # Then it is read another way, or by another head.
    return pieces if has_ended and not may_be_whole_reply else pieces[:-1]


def _settled_length(visible: Placed) -> int:
    """The length of a prefix in which only the last piece can still change."""
    text = visible.text
    length = _before_undecided(text, len(text))
    blocks = find_blocks(visible[:length])
    if not blocks or (_OPENS_JSON.match(text) and not is_json(blocks[0].source.text)):
        return 0
    last = blocks[-1]
    if last.kind in ("fence", "code_tag"):  # Whether it is code shows only once it is whole.
        return _line_start(text, last.start)
    if _BLANK_LINE.search(text, last.start, length):
        return length
    if last.kind == "table" and text.count("\n", last.start, length) >= 2:
        return _line_start(text, length)
    if row := _MAY_BE_ROW.search(text, last.start):
        length = min(length, _line_start(text, row.start()))
    length = _before_undecided(text, _first_unclosed(text, last.start, length))
    earlier_lines = text[last.start : _line_start(text, length)].rstrip("*\n ")
    if earlier_lines and not ends_sentence(earlier_lines) and not earlier_lines.endswith(":"):
        length = _line_start(text, length)  # Whether the line before only wraps hangs on the whole of this one.
    is_inside_a_pair = _first_unclosed(text, last.start, length) < length
    return _line_start(text, last.start) if is_inside_a_pair else length


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _before_undecided(text: str, length: int) -> int:
    """The length without a last word that may be unfinished, or a last line whose kind does not show yet."""
    length = len(_LAST_WORD.sub("", text[:length]))
    start = _line_start(text, length)
    return start if _UNDECIDED_LINE.match(text, start, length) else length


def _first_unclosed(text: str, start: int, end: int) -> int:
    """Where the first bracket, quote or emphasis opens that is still open, since closing it can join sentences."""
    awaited: dict[str, list[int]] = {}
    code_mark = ""
    for found in _PAIRED.finditer(text, start, end):
        mark = found[0]
        if code_mark and mark != code_mark:
            continue
        code_mark = mark if mark[0] == "`" and not code_mark else ""
        if awaited.get(mark):
            awaited[mark].pop()
        elif found["opens"]:
            awaited.setdefault(_CLOSERS.get(mark, mark), []).append(found.start())
    return min((places[0] for places in awaited.values() if places), default=end)
