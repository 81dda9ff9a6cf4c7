"""Separating what a user asks from the material pasted beside it."""

import re

from pinose.models.text.conversation.instructions import asks, prompt_sentences, states_fact, trimmed
from pinose.models.text.reply.reasoning import Span

EDGE_CHARACTERS = 1500
"""What is asked is looked for this far from either end of the turn."""
REQUEST_CHARACTERS = 400
"""A first paragraph shorter than this may be all request, with the asker's own circumstances."""
LABELLED_CHARACTERS = 15
ANNOUNCED_CHARACTERS = 80
SET_APART_CHARACTERS = 150
RUN_ON_CHARACTERS = 400
"""The least that counts as material: after "Context:", after "this:", in its own paragraph, and with no sign."""

_MATERIAL = (
    r"(?:context|documents?|docs?|passages?|sources?|notes?|text|article|background|excerpt|transcript|data|email"
    r"|policy|report|facts|information|info|reference|abstract|search results?|knowledge(?: base)?|content)"
)
_MATERIAL_LABEL = re.compile(
    rf"(?:^|(?<=[.?!] ))[#*\[ ]{{0,6}}(?:\w+ )?{_MATERIAL}(?: ?#?\d+)?[*\]]{{0,2}}(?::|\r?$)"
    rf"|<{_MATERIAL}(?: [^<>]{{0,200}})?>|^\"\"\"|^\[1\] ",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION_LABEL = re.compile(
    r"(?:^|(?<=[.?!\"] ))[#* ]{0,6}(?:(?:user |my )?(?:question|query)|q)\**(?::\**|\r?$)\s*|<(?:question|query)>\s*",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION_END = re.compile(r"\n[ \t\r]*\n(?![A-Ea-e][.)] )|</(?:question|query)>|\s(?:helpful )?answer:", re.I)
_ANSWER_CUE = re.compile(r"\W*(?:(?:helpful |final )?answer|output|response|summary|a)\W*", re.IGNORECASE)
_POINTER = re.compile(
    rf"\b(?:this|these|following|below|above|here|attached|pasted|summari[sz]e|tl;?dr|proofread|{_MATERIAL}"
    r"|according to|based on|manual|guide|handbook|leaflet|label|contract|lease|terms|recipe|menu|letter|message|thread"
    r"|reviews|comments|minutes of|listing|invoice|receipt|schedule|log)\b",
    re.IGNORECASE,
)
_ANNOUNCEMENT = re.compile(r"[^\n]{1,300}?:(?=\s)")
_ABOUT_ONESELF = re.compile(r"\b(?:I|[Mm]y|me|i)\b")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_OPTIONS = re.compile(r"^\(?[Bb][.)] ", re.MULTILINE)
_CODE = re.compile(r"```(?!json|te?xt|md|markdown|csv|\s)|^\s*(?:def|import|function|class|SELECT) .*[(:;*]", re.M)


def split_question(text: str) -> tuple[str, list[Span]]:
    """What a user's turn asks, and the spans of the material pasted in it. An ordinary question stays whole."""
    asked, material = _by_question_label(text) or _by_edges(text) or ([(0, len(text))], [])
    return "\n".join(filter(None, (text[start:end].strip() for start, end in asked))), material


def _by_question_label(text: str) -> tuple[list[Span], list[Span]] | None:
    """For a filled-in template: "Context: ... Question: ...", in either order."""
    labels = list(_QUESTION_LABEL.finditer(text))
    if not labels:
        return None
    label = labels[-1]
    ending = _QUESTION_END.search(text, label.end())
    end = ending.start() if ending else len(text)
    if later_material := _MATERIAL_LABEL.search(text, label.end() + 1, end):
        end = later_material.start()
    after = ending.end() if ending and ending[0].startswith("</") else end
    material = []
    for outer_start, outer_end in ((0, label.start()), (after, len(text))):
        span = _inside_requests(text, outer_start, outer_end)
        if span and _is_material(text, span, announced=False, set_apart=True):
            material.append(span)
    return ([(label.end(), end)], material) if material and text[label.end() : end].strip() else None


def _by_edges(text: str) -> tuple[list[Span], list[Span]] | None:
    """For material that has requests before it, after it, or both."""
    span = _steps_after_a_question(text) or _inside_requests(text, 0, len(text))
    if not span:
        return None
    start, end = span
    before, after = text[:start], text[end:]
    has_request = bool(before.strip() or after.strip())
    set_apart = has_request and all("\n" in gap for gap in _gaps(before, after))
    points_to_it, leads_in = bool(_POINTER.search(before + after)), before.rstrip().endswith(":")
    announced = (points_to_it and (set_apart or leads_in)) or (set_apart and leads_in)
    if not _is_material(text, span, announced, set_apart):
        return None
    if not has_request:
        return prompt_sentences(text[:REQUEST_CHARACTERS])[:1], [span]  # The request, if any, is likeliest there.
    return [(0, start), (end, len(text))], [span]


def _steps_after_a_question(text: str) -> Span | None:
    """One paragraph after a question that points to it. Commands in it are the document's own, such as a manual's."""
    question, *rest = _PARAGRAPH_END.split(text.strip(), maxsplit=2)
    points_to_it = question.endswith("?") and len(question) < REQUEST_CHARACTERS and _POINTER.search(question)
    if not points_to_it or len(rest) != 1 or rest[0].endswith("?"):
        return None
    return trimmed(text, text.rindex(rest[0]), len(text))


def _gaps(before: str, after: str) -> list[str]:
    """The white space between the material and each request beside it."""
    gaps = [before[len(before.rstrip()) :]] if before.strip() else []
    return gaps + ([after[: len(after) - len(after.lstrip())]] if after.strip() else [])


def _inside_requests(text: str, start: int, end: int) -> Span | None:
    """What is left of the span without the questions and commands at its ends."""
    start += _leading_requests(text[start : min(end, start + EDGE_CHARACTERS)])
    tail = max(start, end - EDGE_CHARACTERS)
    return trimmed(text, start, tail + _trailing_requests(text[tail:end]))


def _leading_requests(text: str) -> int:
    """Where the requests at the start end."""
    if paragraph_end := _opening_request_paragraph(text):
        return paragraph_end
    position = 0
    for start, end in prompt_sentences(text):
        sentence = text[start:end]
        if _MATERIAL_LABEL.match(text, start) or _MATERIAL_LABEL.match(sentence):
            break
        announcement = _ANNOUNCEMENT.match(sentence + " ")
        if announcement and (asks(announcement[0]) or _POINTER.search(announcement[0])):
            return start + announcement.end()
        if asks(sentence) or (not states_fact(sentence) and not sentence.startswith(("{", "[", "|", '"', "`"))):
            is_title = not asks(sentence) and not sentence.endswith((".", "!", ","))
            position = position if is_title else end
            if asks(sentence) and text[end:].lstrip(" \r").startswith("\n") and _POINTER.search(sentence):
                break
        elif _ABOUT_ONESELF.search(sentence) and len(sentence) < 200 and _POINTER.search(text[start : end + 200]):
            continue  # "I got this from my landlord. What does it mean?"
        else:
            break
    return position


def _opening_request_paragraph(text: str) -> int:
    """The end of the first paragraph, if it is short, asks something and holds no material; else 0."""
    paragraph_end = _PARAGRAPH_END.search(text, 1, REQUEST_CHARACTERS)
    if not paragraph_end:
        return 0
    paragraph = text[: paragraph_end.start()]
    after_colon = paragraph.partition(":")[2].strip()
    if _MATERIAL_LABEL.search(paragraph) or (len(after_colon) >= ANNOUNCED_CHARACTERS and not after_colon[0].islower()):
        return 0
    sentences = [paragraph[start:end] for start, end in prompt_sentences(paragraph)]
    is_request = sentences and (asks(sentences[0]) or sentences[-1].endswith("?"))
    return len(paragraph) if is_request else 0


def _trailing_requests(text: str) -> int:
    """Where the requests at the end begin. Thanks, or a cue such as "Answer:", may follow them."""
    position = len(text)
    has_asked = False
    for start, end in reversed(prompt_sentences(text)):
        sentence = text[start:end]
        is_command = asks(sentence) and not states_fact(sentence) and not sentence.endswith('"')
        if is_command or sentence.endswith("?") or _ANSWER_CUE.fullmatch(sentence):
            position, has_asked = start, has_asked or not _ANSWER_CUE.fullmatch(sentence)
        elif has_asked or len(sentence.split()) > 3:
            break
        if has_asked and text[:start].rstrip(" ").endswith(("\n\n", "\n\r\n")):
            break
    return position


def _is_material(text: str, span: Span, announced: bool, set_apart: bool) -> bool:
    length = span[1] - span[0]
    sample = text[span[0] : min(span[1], span[0] + EDGE_CHARACTERS)]
    if _CODE.search(sample) or (length < RUN_ON_CHARACTERS and _OPTIONS.search(sample)):
        return False
    if label := _MATERIAL_LABEL.match(sample):
        return length - label.end() >= LABELLED_CHARACTERS
    if announced:
        return length >= ANNOUNCED_CHARACTERS
    if length < (SET_APART_CHARACTERS if set_apart else RUN_ON_CHARACTERS):
        return False
    sentences = [sample[start:end] for start, end in prompt_sentences(sample)]
    facts = [sentence for sentence in sentences if states_fact(sentence) and not _ABOUT_ONESELF.search(sentence)]
    return length > EDGE_CHARACTERS or sum(map(len, facts)) > len(sample) * 0.6
