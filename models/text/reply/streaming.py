"""How much of a reply that is still being written will be read the same way whatever follows."""

import re

from pinose.models.text.grammar import ends_sentence
from pinose.models.text.reply.blocks import find_blocks
from pinose.models.text.reply.prose import Piece
from pinose.models.text.reply.records import is_json

_OPENS_BLOCK = re.compile(r"[ \t>]*(?:[-*+•]|\d{1,3}[.)]|#{1,6})[ \t]")
_ONLY_MARKS = re.compile(r"[-*+_=•#>\d.) \t]*")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_PAIRED = re.compile(
    r"`+|[\[\]()【】\"\u201c\u201d«»]|<!--|-->|<(?=/?[A-Za-z][^<>]{0,500}$)|~~"
    r"|(?<![\w*])(?:\*{1,3}|_{1,3}|['\u2018])(?=[^\s*])|(?<=[^\s*])(?:\*{1,3}|_{1,3}|['\u2019])(?![\w*])"
)
_CLOSERS = {"[": "]", "(": ")", "【": "】", "\u201c": "\u201d", "\u2018": "\u2019", "«": "»", "<!--": "-->", "<": ">"}
_OPENS_JSON = re.compile(r"\s*(?:\{|\[\s*[\[{\"\d-]|\[\s*$)")
_READ_WHOLE = re.compile(r"^[ \t>*+\d.)-]*(?:\{|\[[{\n])|(?i:<tr\b)", re.MULTILINE)
_TABLE_RULE = re.compile(r"[ \t>|:]*-[ \t|:-]*")
_NUMBERED_NOTE = re.compile(r"\s*\[\d{1,3}\]")


def settled_length(text: str) -> int:
    """The length of a prefix in which only the last sentence can still change. Lines end with `\\n` alone."""
    if _OPENS_JSON.match(text) and not _NUMBERED_NOTE.match(text) and not _has_left_json(text):
        return 0
    length = len(text)
    while length and not text[length - 1].isspace():  # The last word may be unfinished.
        length -= 1
    paragraph_start = max((blank.end() for blank in _BLANK_LINE.finditer(text)), default=0)
    length = min(length, _first_unclosed(text, paragraph_start, length))
    length = _before_undecided_lines(text, paragraph_start, length)
    # Backing off to a line's start can land between a pair of marks.
    length = length if _first_unclosed(text, paragraph_start, length) >= length else paragraph_start
    blocks = find_blocks(text[:length])
    if blocks and blocks[-1].kind in ("fence", "code_tag"):  # Whether it is code shows only once it is whole.
        return text.rfind("\n", 0, blocks[-1].start) + 1
    return length


def is_finished(last: Piece, text: str) -> bool:
    """Whether the last piece of a settled text is a whole row of a table, or has ended its paragraph."""
    if last.form == "row":
        return "\n" in text[last.end :]
    is_sentence = last.form == "prose" and last.text.endswith((".", "!", "?")) and any(map(str.isalnum, last.text))
    return is_sentence and bool(_BLANK_LINE.match(text[last.end :].lstrip(" \t")))


def _has_left_json(text: str) -> bool:
    """Whether a text that begins like JSON has gone on to something else."""
    first_paragraph, *others = _BLANK_LINE.split(text.strip(), maxsplit=1)
    return bool(others) and is_json(first_paragraph)


def _first_unclosed(text: str, start: int, end: int) -> int:
    """Where the first bracket, quote or emphasis opens that is still open, since closing it can join sentences."""
    opened: dict[str, list[int]] = {}
    code_mark = ""
    for found in _PAIRED.finditer(text, start, max(start, end)):
        mark = found[0]
        if code_mark and mark != code_mark:
            continue
        code_mark = mark if mark[0] == "`" and not code_mark else ""
        can_open = mark in _CLOSERS or mark[0] in '`"~' or (mark[0] in "*_'" and _opens(text, found))
        if opened.get(mark) and _may_open_anew(text, opened[mark][-1], found):
            break
        if opened.get(mark):
            opened[mark].pop()
        elif can_open:
            opened.setdefault(_CLOSERS.get(mark, mark), []).append(found.start())
    return min((places[0] for places in opened.values() if places), default=end)


def _may_open_anew(text: str, opened_at: int, mark: re.Match[str]) -> bool:
    """Whether a mark that opens as it closes may have lost its partner to an earlier block. A code fence cannot."""
    if mark[0] in _CLOSERS.values() or "\n" not in text[opened_at : mark.start()]:
        return False
    begin_lines = all(text[place - 1 : place] in ("", "\n") for place in (opened_at, mark.start()))
    return not (mark[0].startswith("```") and begin_lines)


def _opens(text: str, mark: re.Match[str]) -> bool:
    """Whether a mark that could open or close has a word after it and none before."""
    return not text[mark.end()].isspace() and not text[mark.start() - 1 : mark.start()].isalnum()


def _before_undecided_lines(text: str, paragraph_start: int, length: int) -> int:
    """Backs off from lines whose meaning hangs on their own end, or on the next line."""
    line_start = text.rfind("\n", 0, length) + 1
    line = text[line_start:length]
    earlier = text[paragraph_start : max(paragraph_start, line_start)].split("\n")[:-1]
    if _READ_WHOLE.search(text, paragraph_start):
        return paragraph_start
    if earlier and "|" in earlier[-1] and not any(map(_TABLE_RULE.fullmatch, earlier)):
        return line_start - len(earlier[-1]) - 1  # A table's header, if a row of dashes follows.
    may_be_row = "|" in text[line_start:].partition("\n")[0]
    if _ONLY_MARKS.fullmatch(line) or may_be_row or line.lstrip().startswith("["):
        return line_start
    may_continue = earlier and not _OPENS_BLOCK.match(line) and not ends_sentence(earlier[-1])
    return line_start if may_continue and not earlier[-1].rstrip("* ").endswith(":") else length
