"""What a reader sees in place of an HTML tag. `List<String>` and "a<b and c>d" only look like tags."""

import re
from collections.abc import Collection

from pinose.models.text.words import word_set

HARD_BREAK = "\u2029"

_BLOCK_TAGS = word_set("""
    article aside blockquote body br caption center dd details div dl dt figcaption figure footer h1 h2 h3 h4 h5 h6
    head header hr html li main nav ol p pre section summary table tbody tfoot thead tr ul
""")
_INLINE_TAGS = word_set("""
    a abbr b big cite code del em font i img ins kbd mark q s samp small span strong sub sup td th time tt u var wbr
""")
_TAG = re.compile(r"<(?P<closes>/)?(?P<name>[\w-]+)\s*(?P<attributes>.*?)/?>", re.DOTALL)
_AFTER_ARTICLE = re.compile(r"(?<=\b[Tt]he )|(?<=\b[Aa] )|(?<=\b[Aa]n )")
_CALLED_A_TAG = re.compile(r" (?:tag|element)")
_POWER = re.compile(r"(?:(?<=\d)|(?<=\b[^\W\d])|(?<=\b[a-z]m)|(?<=\bft))<sup>[-\u2212]?\w{1,4}</sup>")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)<")
_NOTE_NUMBER = re.compile(r"\d{1,3}(?:, ?\d{1,3}){0,9}</sup>")


def shown_for_tag(source: str, start: int, end: int, closed_tags: Collection[str]) -> str | None:
    """The text that takes the place of `source[start:end]`, or None if that is no markup."""
    tag = _TAG.fullmatch(source, start, end)
    if not tag:
        return "" if source.startswith(("<!--", "<!DOCTYPE"), start) else None
    name = tag["name"].lower() if len(tag["name"]) > 1 and tag["name"].isupper() else tag["name"]
    is_talked_about = _AFTER_ARTICLE.match(source, start) and _CALLED_A_TAG.match(source, end)
    if is_talked_about or (tag["attributes"] not in ("", "open") and "=" not in tag["attributes"]):
        return None
    if name in _BLOCK_TAGS:
        return HARD_BREAK
    if name == "sup" and not tag["closes"]:
        return _before_superscript(source, start, end)
    if name in ("td", "th") and tag["closes"]:
        return "; " if source[end : end + 20].lstrip().startswith(("<td", "<th")) else ""
    # Any other name is markup where it wraps text, as <answer> does.
    starts_line = source[start - 1 : start] in ("", "\n") and name.islower() and not source.startswith(" ", end)
    return "" if name in _INLINE_TAGS or tag["name"] in closed_tags or starts_line else None


def _before_superscript(source: str, start: int, end: int) -> str:
    if _ORDINAL.match(source, end):
        return ""
    if _POWER.match(source, start) and not re.fullmatch(r"\d{4}", source[max(0, start - 4) : start]):
        return "^"
    # A dagger makes the number a citation marker, which is removed later.
    return "†" if _NOTE_NUMBER.match(source, end) else ""
