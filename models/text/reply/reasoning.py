"""Finding a model's reasoning in its reply, and taking it out."""

import re

from pinose.models.text.reply.code import is_code

Span = tuple[int, int]

_NAMES = "think|thinking|reasoning"
REASONING_TAG = re.compile(rf"<(?P<closes>/)?(?P<name>{_NAMES})(?: [^<>\n]{{0,80}})?>", re.IGNORECASE)
_TAG_OR_CODE = re.compile(rf"{REASONING_TAG.pattern}|(?P<fence>`{{3,}}|~{{3,}})|`[^`\n]{{1,200}}`", re.IGNORECASE)
_CLOSING_TAGS = {name: re.compile(rf"</{name} ?>", re.IGNORECASE) for name in _NAMES.split("|")}
_FENCE = re.compile(r"^[ \t]*(```|~~~)([^`\n]*)$(.*?)(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_MID_SENTENCE = re.compile(r"(?<=[\w,] )|(?<=[\"'(\u201c])")
_GOES_ON = re.compile(r" [a-z]|[\"').,\u201d]")


def find_reasoning(text: str) -> list[Span]:
    """The reasoning blocks with their tags, in order. A tag that is in code, or is talked about, starts none."""
    spans: list[Span] = []
    never_closed: set[str] = set()  # Remembered, so that no search to the end of the text is made twice.
    position = 0
    while found := _TAG_OR_CODE.search(text, position):
        position = found.end()
        if found["fence"]:
            fence = found["fence"][:3]
            closing_fence = -1 if fence in never_closed else text.find(fence, position)
            if closing_fence < 0:
                never_closed.add(fence)
            else:
                position = closing_fence + len(fence)
        elif found["closes"]:
            if not (_MID_SENTENCE.match(text, found.start()) and _GOES_ON.match(text, position)):
                # Some chat templates put the opening tag in the prompt.
                spans.append((found.start() if spans else 0, position))
        elif found["name"]:
            name = found["name"].casefold()
            closing_tag = None if name in never_closed else _closing_tag(name, text, position)
            if closing_tag:
                position = closing_tag.end()
                spans.append((found.start(), position))
            elif _MID_SENTENCE.match(text, found.start()):
                never_closed.add(name)
            else:
                return [*spans, (found.start(), len(text.rstrip()))]
    return spans


def _closing_tag(name: str, text: str, position: int) -> re.Match[str] | None:
    pattern = _CLOSING_TAGS.get(name)
    return pattern.search(text, position) if pattern else None


def outside_reasoning_and_code(text: str) -> str:
    """Roughly the part of a reply that can hold claims. It is found far more quickly than the sentences are."""
    edges = [0, *(edge for span in find_reasoning(text) for edge in span), len(text)]
    visible = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return _FENCE.sub(lambda fence: "" if is_code(fence[2].strip().lower(), fence[3]) else fence[0], visible)


def without_reasoning(text: str, reasoning: list[Span]) -> tuple[str, list[int]]:
    """The rest of the text, with `\\n` for every line ending, and the offset in `text` of each of its characters."""
    characters: list[str] = []
    offsets: list[int] = []
    position = 0
    for start, end in [*reasoning, (len(text), len(text))]:
        kept = [offset for offset in range(position, start) if not text.startswith("\r\n", offset)]
        if kept and characters and not characters[-1].isspace() and text[position].isalnum():
            characters.append(" ")  # Words on either side of a block must not join.
            offsets.append(position - 1)
        characters += (text[offset] for offset in kept)
        offsets += kept
        position = end
    return "".join(characters).replace("\r", "\n"), offsets
