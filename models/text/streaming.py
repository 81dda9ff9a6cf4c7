"""How much of a reply that is still being written will be read the same way whatever follows."""

import re

from pinose.models.text.grammar import ends_sentence
from pinose.models.text.records import read_json

_MARKS = r"[ \t>]*(?:(?:[-*+•◦▪▫‣●○■□\u2043\u2013]|\d{1,3}[.)]|#{1,6})[ \t]+)"
_OPENS_BLOCK = re.compile(_MARKS)
_ONLY_MARKS = re.compile(r"[-*+_=•#>\d.) \t]*")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_PAIRED = re.compile(
    r"`+|[\[\]()【】\"\u201c\u201d«»]|<!--|-->|<(?=/?[A-Za-z][^<>]*$)|~~"
    r"|(?<![\w*])(?:\*{1,3}|_{1,3}|['\u2018])(?=[^\s*])|(?<=[^\s*])(?:\*{1,3}|_{1,3}|['\u2019])(?![\w*])"
)
_CLOSERS = {"[": "]", "(": ")", "【": "】", "\u201c": "\u201d", "\u2018": "\u2019", "«": "»", "<!--": "-->", "<": ">"}
_OPENS_JSON = re.compile(r"\s*(?:\{|\[\s*[\[{\"\d-]|\[\s*$)")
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
    return _before_undecided_lines(text, paragraph_start, length)


def ends_paragraph(text: str, position: int) -> bool:
    """Whether a blank line follows `position` at once."""
    return bool(re.match(r"[ \t]*\n[ \t]*\n", text[position:]))


def _has_left_json(text: str) -> bool:
    """Whether a text that begins like JSON has gone on to something else."""
    first_paragraph, *others = _BLANK_LINE.split(text.strip(), maxsplit=1)
    return bool(others) and read_json(first_paragraph) is not None


def _first_unclosed(text: str, start: int, end: int) -> int:
    """Where the first bracket, quote or emphasis opens that is still open, since closing it can join sentences."""
    opened: dict[str, list[int]] = {}
    for found in _PAIRED.finditer(text, start, max(start, end)):
        mark = found[0]
        in_code = any(places for closer, places in opened.items() if closer.startswith("`") and closer != mark)
        if in_code:
            continue
        if opened.get(mark):
            opened[mark].pop()
        elif mark in _CLOSERS or mark[0] in '`"~' or (mark[0] in "*_'" and not text[found.end()].isspace()):
            opened.setdefault(_CLOSERS.get(mark, mark), []).append(found.start())
    return min((places[0] for places in opened.values() if places), default=end)


def _before_undecided_lines(text: str, paragraph_start: int, length: int) -> int:
    """Backs off from lines whose meaning hangs on their own end, or on the next line."""
    line_start = text.rfind("\n", 0, length) + 1
    line = text[line_start:length]
    earlier = text[paragraph_start : max(paragraph_start, line_start)].split("\n")[:-1]
    if line.lstrip().startswith("{") or ((earlier and earlier[0].lstrip().startswith(("{", "[{"))) or earlier == ["["]):
        return min(paragraph_start, line_start)
    if len(earlier) == 1 and "|" in earlier[0] and not _OPENS_BLOCK.match(earlier[0]):
        return paragraph_start  # A table's header, if a row of dashes follows.
    if _ONLY_MARKS.fullmatch(line) or "|" in line or line.lstrip().startswith("["):
        return line_start
    may_continue = earlier and not _OPENS_BLOCK.match(line) and not ends_sentence(earlier[-1])
    return line_start if may_continue and not earlier[-1].rstrip("* ").endswith(":") else length
