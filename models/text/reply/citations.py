"""Finding citation markers and footnote marks, without taking `a[1]`, "[1953]" or "[0, 1]" for one."""

import re

from pinose.models.text.grammar import AUXILIARIES, VERBS
from pinose.models.text.words import word_set

LONGEST_NAME = 9
"""A source's name and page have at most this many words."""

_NUMBERS = r"[1-9]\d{0,2}(?: ?[-,;\u2013] ?[1-9]\d{0,2}){0,20}"
_SOURCE = r"(?:sources?|doc(?:ument)?s?|passages?|ref(?:erence)?s?|cit(?:e|ation)|context|chunk|web|result)"
_NAMED = rf"{_SOURCE}[ :_#-]{{0,2}}\d{{1,3}}(?:(?:,|;|,? and| &) ?(?:{_SOURCE}[ :_#-]{{0,2}})?\d{{1,3}}){{0,20}}"
_FILE = r"[\w /&'-]{1,80}(?:\.\w{1,9}){0,3}\.(?:pdf|md|txt|docx?|html?|pptx?|xlsx?|csv)"
_PAGE = r"(?:pp?|pg|pages?|s|seite|p[aá]g(?:ina)?|slide|sec(?:tion)?|§|lines?)[.:=]? ?\d[\d.,\u2013 -]{0,15}"
_PLACE = rf"(?:see )?(?:{_FILE}[,:# ]{{1,2}}|[\w &'-]{{1,40}}, (?=p))?{_PAGE}|see {_FILE}|{_FILE}(?<=pdf)"
_MARKER = re.compile(
    rf"(?P<numeric>\[{_NUMBERS}\])|\[\[{_NUMBERS}\]\]|\[\^[^\]\s]{{1,40}}\]|\((?:see |cf\. )?\[\^?{_NUMBERS}\]\)"
    rf"|\[{_NAMED}\]|\((?:see |from )?{_NAMED}\)|\[citation needed\]|†\d{{1,3}}(?:, ?\d{{1,3}}){{0,9}}"
    r"|(?:(?<=[.,!?])|(?<=[^\W\d]{4}))[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}"
    rf"|(?P<worded>\[{_FILE}\]|(?<=[ .])[\[(](?:{_PLACE})(?:; (?:{_PLACE})){{0,3}}[\])]"
    r"|[\[(](?:sources?|cite|citation|ref): [^\[\]()\n]{1,200}[\])]|【(?:\d|[^【】†]{0,40}†)[^【】]{0,100}】)",
    re.IGNORECASE,
)
_LINK_TEXT = re.compile(rf"\[?\^?\d{{1,2}}\]?|{_SOURCE}(?: ?\d{{1,3}})?", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"(\w*|[=:+*\]])( ?)$")
_BEFORE_DATA = word_set("= + * array interval list range returns shape vector index")
_BEFORE_SEVERAL = _BEFORE_DATA | word_set(": is are be becomes get gives outputs prints of to in and or")
_ARRAYS = word_set("arr args argv array data items list lst matrix nums numbers row str vec values")


def is_citation_link(text: str) -> bool:
    """Whether a link with this text only points to a source."""
    return bool(_LINK_TEXT.fullmatch(text))


def find_citations(text: str) -> list[tuple[int, int]]:
    """The markers' spans, each with the spaces before it."""
    spans: list[tuple[int, int]] = []
    for marker in _MARKER.finditer(text):
        start = marker.start()
        if marker["worded"] and _says_something(marker[0]):
            continue
        if spans and start - spans[-1][1] <= 2 and not text[spans[-1][1] : start].strip(", "):
            start = spans[-1][1]
        elif marker["numeric"] and _is_data(text, marker):
            continue
        while start > 0 and text[start - 1] in " \u00a0":
            start -= 1
        spans.append((start, marker.end()))
    return spans


def _says_something(marker: str) -> bool:
    """Whether it is more than the name of a source."""
    words = marker.split()
    return len(words) > LONGEST_NAME or any(word in AUXILIARIES or word in VERBS for word in words)


def _is_data(text: str, marker: re.Match[str]) -> bool:
    """Whether numbers in brackets are an index, a list of values, or a part of the sentence."""
    start, several = marker.start(), "," in marker[0]
    before = _WORD_BEFORE.search(text[max(0, start - 30) : start])
    if not before or start == 0:
        return several
    word, space = before.groups()
    if word.lower() in ("to", "in", "per") and text.startswith(",", marker.end()):
        return True  # In "According to [1], ...", the sentence needs it.
    if space:
        return word.lower() in (_BEFORE_SEVERAL if several else _BEFORE_DATA)
    is_short_name = len(word) == 1 and word.islower()
    return is_short_name or word in _ARRAYS or word in ("]", "=") or "_" in word
