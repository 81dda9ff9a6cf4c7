"""Separating what a user asks from the material pasted beside it. Whether that is believed is not decided here."""

import re

from pinose.models.text.conversation.instructions import asks, prompt_sentences, trimmed
from pinose.models.text.reply.placed import Span

REQUEST_CHARACTERS = 400
"""What is asked is looked for this far from either end of the turn."""
SAMPLE_CHARACTERS = 1500
LABELLED_CHARACTERS = 15
ANNOUNCED_CHARACTERS = 80
SET_APART_CHARACTERS = 150
RUN_ON_CHARACTERS = 400
"""The least that counts as material: after "Context:", after "this:", on lines of its own, and with no sign."""

_MATERIAL = (
    r"(?:[ck]ontext|contesto|do[ck]ument|docs?\b|passage|source|quelle|fuente|fonte|not[aei]|text|testo|arti[ck]|excerpt"
    r"|background|transcript|dat[ao]|e-?mail|policy|report|facts|info|reference|abstract|results|knowledge|content)\w{0,8}"
)
_MATERIAL_LABEL = re.compile(
    rf"(?:^|(?<=[.?!] ))[#*\[ ]{{0,6}}(?:\w+ )?{_MATERIAL}(?: ?#?\d+| base)?[*\]]{{0,2}}(?: ?:|\r?$)"
    rf"|<{_MATERIAL}(?: [^<>]{{0,200}})?>|^\"\"\"|^\[1\] ",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION = r"(?:(?:user |my )?(?:question|query)|q|frage|pregunta|domanda|pergunta)"
_QUESTION_LABEL = re.compile(
    rf"(?:^|(?<=[.?!\"] )|(?<=following ))[#* ]{{0,6}}{_QUESTION}\**(?: ?:\**|\r?$)\s*|<{_QUESTION}>\s*", re.I | re.M
)
_QUESTION_END = re.compile(r"\n[ \t\r]*\n(?![A-Ea-e][.)] )|</\w+>|(?:\n|(?<=[.?!]) )\w+(?: \w+)? ?:\s*$|$")
_POINTER = re.compile(
    rf"\b(?:(?:th[ie]se?|the|diese\w?|ces?|cette|est[ea]|quest[oa]) (?:{_MATERIAL}|guide|handbook|manual)|this\W*$"
    r"|above|below|following|tl;?dr|summar|oben|unten|folgend|ci-dess|suivant|siguiente|seguente|seguinte)",
    re.IGNORECASE,
)
_SPEAKER = re.compile(r"\w+: ")
_ANNOUNCEMENT = re.compile(r".*?:(?=\s)")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_ABOUT_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Ii]ch|[Mm]eine?|[Jj]e|[Jj]'|[Mm]on|[Yy]o|[Mm]is?|[Mm]i[oa]|[Ee]u|[Mm]eu)\b")
_PART_OF_QUESTION = re.compile(
    r"```(?!json|te?xt|md|markdown|csv|\s)|^[ \t]*(?:def|import|function|class|SELECT) .*[(:;*]"  # Source code.
    r"|\A\(?[Aa][.)] .*\n\(?[Bb][.)] ",  # The answers to choose from.
    re.MULTILINE,
)


def split_question(text: str) -> tuple[str, list[Span]]:
    """What a user's turn asks, and the spans of the material pasted in it. An ordinary question stays whole."""
    asked, material = _by_question_label(text) or _by_edges(text) or ([(0, len(text))], [])
    return "\n".join(filter(None, (text[start:end].strip() for start, end in asked))), material


def _by_question_label(text: str) -> tuple[list[Span], list[Span]] | None:
    """For a filled-in template: "Context: ... Question: ...", in either order."""
    labels = list(_QUESTION_LABEL.finditer(text))
    ending = _QUESTION_END.search(text, labels[-1].end()) if labels else None
    if not ending:
        return None
    start = labels[-1].end()
    later_material = _MATERIAL_LABEL.search(text, start + 1, ending.start())
    end, after = (later_material.start(),) * 2 if later_material else ending.span()
    sides = (_inside_requests(text, 0, labels[-1].start()), _inside_requests(text, after, len(text)))
    material = [span for span in sides if span and _is_material(text, span, set_apart=True)]
    return ([(start, end)], material) if material and text[start:end].strip() else None


def _by_edges(text: str) -> tuple[list[Span], list[Span]] | None:
    """For material that has requests before it, after it, or both."""
    span = _inside_requests(text, 0, len(text))
    if not span:
        return None
    before, after = text[: span[0]], text[span[1] :]
    has_own_lines = before.rstrip(" \t").endswith("\n") or after.lstrip(" \t\r").startswith("\n")
    has_request = bool(before.strip() or after.strip())
    is_announced = before.rstrip().endswith(":") or (has_own_lines and bool(_POINTER.search(f"{before} {after}")))
    if not _is_material(text, span, has_request and has_own_lines, is_announced):
        return None
    if not has_request:
        return prompt_sentences(text[:REQUEST_CHARACTERS])[:1], [span]  # The request, if any, is likeliest there.
    return [(0, span[0]), (span[1], len(text))], [span]


def _inside_requests(text: str, start: int, end: int) -> Span | None:
    """What is left of the span without the questions and commands at its ends."""
    opening = _opening_request(text[start : min(end, start + REQUEST_CHARACTERS)])
    span = trimmed(text, start + opening, end)
    if not span:
        return None
    tail = max(span[0], end - REQUEST_CHARACTERS)
    return trimmed(text, span[0], tail + _closing_request(text[tail:end], has_asked=opening > 0))


def _opening_request(text: str) -> int:
    """Where it ends: at a label, after the colon that announces the material, or after the last thing asked."""
    if (label := _MATERIAL_LABEL.search(text)) and not asks(label[0]):
        text = text[: label.start()]
    paragraph_end = _PARAGRAPH_END.search(text, 1)
    paragraph = text[: paragraph_end.start()] if paragraph_end else ""
    sentences = [paragraph[start:end] for start, end in prompt_sentences(paragraph)]
    opens_with_request = "\n" not in paragraph and any(map(_is_request, sentences[:1]))
    if ": " not in paragraph and (opens_with_request or paragraph.rstrip().endswith("?")):
        return len(paragraph)
    position = 0
    for start, end in prompt_sentences(text):
        sentence = text[start:end]
        announcement = _ANNOUNCEMENT.match(sentence + " ")
        if announcement and (_is_request(announcement[0]) or len(announcement[0].split()) > (1 if start else 2)):
            return start + announcement.end()
        if _is_request(sentence):
            position = end
        elif position or not _ABOUT_ONESELF.search(sentence):  # "I got this today. What does it mean?"
            break
        if text[end:].lstrip(" \r").startswith("\n"):
            break
    return position


def _closing_request(text: str, has_asked: bool) -> int:
    """Where it begins. A few words, such as thanks, may follow it. A manual's last step is no request."""
    position = len(text)
    for start, end in reversed(prompt_sentences(text)):
        sentence, before = text[start:end], text[:start].rstrip(" ")
        is_short = len(sentence.split()) <= 3
        if _is_request(sentence) and (not has_asked or sentence.endswith("?") or before.endswith("\n\n")):
            position = start
            if before.endswith("\n"):
                break
        elif is_short and sentence.endswith(":") and not text[end:].strip():  # A cue, such as "Answer:".
            text, position = text[:start], start
        elif position < len(text) or not is_short:
            break
    return position


def _is_request(sentence: str) -> bool:
    """Whether it asks, or is short and points to the material. A transcript's own questions are none."""
    return not _SPEAKER.match(sentence) and (
        asks(sentence) or (len(sentence) < 100 and bool(_POINTER.search(sentence)))
    )


def _is_material(text: str, span: Span, set_apart: bool, is_announced: bool = False) -> bool:
    length = span[1] - span[0]
    sample = text[span[0] : span[1]][:SAMPLE_CHARACTERS]
    if _PART_OF_QUESTION.search(sample):
        return False
    if label := _MATERIAL_LABEL.match(sample):
        return length - label.end() >= LABELLED_CHARACTERS
    if length < (ANNOUNCED_CHARACTERS if is_announced else SET_APART_CHARACTERS if set_apart else RUN_ON_CHARACTERS):
        return False
    sentences = [sample[start:end] for start, end in prompt_sentences(sample)]
    if is_announced:
        return len(sentences) > 1 or not asks(sample)
    the_askers_own = [sentence for sentence in sentences if asks(sentence) or _ABOUT_ONESELF.search(sentence)]
    return length > SAMPLE_CHARACTERS or sum(map(len, the_askers_own)) < length / 2
