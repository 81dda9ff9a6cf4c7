"""Finding a model's reasoning in its reply, and taking it out."""

import re

from pinose.models.text.reply.code import is_code
from pinose.models.text.reply.placed import Placed, Span

_NAME = "think|thinking|reasoning"
_TAG_END = r"(?: [^<>\n]{0,80})?>"
_MID_SENTENCE = r"(?:(?<=[\w,] )|(?<=[\"'(\u201c]))"
_PARTS = {
    "code": r"(?<![`~])(?P<fence>```|~~~)[`~]*+.*?(?P=fence)|`{3,}|`[^`\n]{1,200}`",
    "block": rf"(?!{_MID_SENTENCE})<(?P<name>{_NAME}){_TAG_END}.*?(?:</(?P=name) ?>|\Z)",
    "closed_block": rf"<(?P<inner>{_NAME}){_TAG_END}(?:(?!<(?P=inner)[ >]).)*?</(?P=inner) ?>",
    "mention": rf"{_MID_SENTENCE}</(?:{_NAME})>(?= (?-i:[a-z])|[\"').,\u201d])",
    "lone_closing_tag": rf"</(?:{_NAME}) ?>",
}
_PART = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PARTS.items()), re.IGNORECASE | re.DOTALL)
_FENCE = re.compile(r"^[ \t]*(```|~~~)([^`\n]*)$(.*?)(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_LINE_ENDING = re.compile(r"\r\n?")

REASONING_TAG = re.compile(rf"<(?P<closes>/)?(?:{_NAME}){_TAG_END}", re.IGNORECASE)


def find_reasoning(text: str) -> list[Span]:
    """The reasoning blocks with their tags, in order. A tag that is in code, or is talked about, starts none."""
    spans: list[Span] = []
    for part in _PART.finditer(text):
        if part.lastgroup not in ("code", "mention"):
            opened_in_prompt = part.lastgroup == "lone_closing_tag" and not spans  # As some chat templates do.
            spans.append((0 if opened_in_prompt else part.start(), part.start() + len(part[0].rstrip())))
    return spans


def without_reasoning(text: str, reasoning: list[Span], offset: int = 0) -> Placed:
    """The rest of a text that was written at `offset`, with `\\n` for every line ending."""
    gaps = {
        (start, end): " " if text[start - 1 : start].strip() and text[end : end + 1].isalnum() else ""
        for start, end in reasoning  # Words on either side of a block must not join.
    }
    return Placed.written(text, offset).replace(gaps).sub(_LINE_ENDING, "\n")


def outside_reasoning_and_code(text: str) -> str:
    """Roughly the part of a reply that can hold claims. It is found far more quickly than the sentences are."""
    visible = without_reasoning(text, find_reasoning(text)).text
    return _FENCE.sub(lambda fence: "" if is_code(fence[2].strip().lower(), fence[3]) else fence[0], visible)
