"""What a reader sees in place of an HTML tag. `List<String>` and "a<b and c>d" only look like tags."""

import re
from collections.abc import Collection

from pinose.models.text.reply.placed import ASIDE, HARD_BREAK, Placed, join
from pinose.models.text.words import word_set

_BLOCK_TAGS = word_set("""
    article aside blockquote body br caption center dd details div dl dt figcaption figure footer h1 h2 h3 h4 h5 h6
    head header hr html li main nav ol p pre section summary table tbody td tfoot th thead title tr ul
""")
_INLINE_TAGS = word_set("a abbr b big cite code del em font i img ins kbd mark q s small span strong sub sup u wbr")
_TAG = re.compile(r"<(?P<closes>/)?(?P<name>[\w-]+)\s*(?P<attributes>.*?)/?>", re.DOTALL)
_ASIDE = re.compile(r"<!--(.+)-->|<img\b.*?\balt=(?:\"([^\"]+)|'([^']+))", re.DOTALL)
_CALLED_A_TAG = re.compile(r" (?:tag|element)\b")
_POWER = re.compile(r"(?:(?<=\d)(?<!\d{4})|(?<=\b[^\W\d])|(?<=\b[a-z]m)|(?<=\bft))<sup>(?!st|nd|rd|th)\S{1,5}</sup>")
_NOTE_NUMBER = re.compile(r"<sup>\d{1,3}(?:, ?\d{1,3}){0,9}</sup>")


def aside(words: Placed, markup: Placed) -> Placed:
    """The words of an image or a comment, set apart from those around its markup."""
    start, end = markup.span
    return join([Placed.standing_for(ASIDE, (start, start)), words, Placed.standing_for(ASIDE, (start, end))])


def shown_for_tag(source: Placed, start: int, end: int, closed_tags: Collection[str]) -> Placed:
    """What takes the place of `source[start:end]`."""
    tag = source[start:end]
    if words := _ASIDE.match(tag.text):
        return aside(tag.group(words, words.lastindex or 0), tag)
    shown = _text_for_tag(source.text, start, end, closed_tags)
    return tag if shown is None else Placed.standing_for(shown, tag.span)


def _text_for_tag(source: str, start: int, end: int, closed_tags: Collection[str]) -> str | None:
    """None if it is no markup."""
    tag = _TAG.fullmatch(source, start, end)
    if not tag:
        return "" if source.startswith(("<!DOCTYPE", "<?xml"), start) else None
    name = tag["name"].lower() if len(tag["name"]) > 1 and tag["name"].isupper() else tag["name"]
    if _CALLED_A_TAG.match(source, end) or (tag["attributes"] not in ("", "open") and "=" not in tag["attributes"]):
        return None
    if name in _BLOCK_TAGS:
        return HARD_BREAK
    if _POWER.match(source, start):
        return "^"
    if _NOTE_NUMBER.match(source, start):
        return "†"  # It makes the number a citation marker, which is removed later.
    if name in _INLINE_TAGS:
        return ""
    # Any other name is markup where it wraps text, as <answer> does.
    starts_line = source[start - 1 : start] in ("", "\n") and name.islower() and not source.startswith(" ", end)
    if tag["name"] in closed_tags or starts_line:
        return " " if source.startswith("<", end) else ""
    return None
