"""Which pieces of a reply are only its structure: labels, lead-ins, code and sources. When in doubt, none is."""

import re
from collections.abc import Sequence

from pinose.models.text import grammar
from pinose.models.text.patterns import skip_reason
from pinose.models.text.reply.pieces import Piece
from pinose.models.text.words import word_set

LABEL_WORDS = 10
LONGEST_LEAD_IN = 300
GENERIC_LABELS = word_set("""
    additional analysis answer background basics bottom conclusion context detail details example examples explanation
    fact facts final highlights important in info information introduction key line main more note notes overview
    points quick reasoning response result results short solution step steps summary takeaway takeaways the tips tl dr
""")

_SOURCES = re.compile(
    r"\W*(?:sources?|references?|citations?|footnotes|bibliography|works cited|further reading|(?:learn|read) more)"
    r"(?: used| cited)?(?::?$|:(?P<named> .))",
    re.IGNORECASE,
)
_AUTHOR = re.compile(r"[A-Z][\w-]+, [A-Z]\.")
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+")
_GREETING = re.compile(
    r"(?:(?:sure|sure thing|certainly|of course|absolutely|okay|ok|hi|hello|no worries|no problem|great question), )+",
    re.IGNORECASE,
)
_OPENING_PHRASE = re.compile(
    r"(?:(?:so|well|however|in short|in summary|for example|(?:based on|according to|to) [^,]{1,80}), )+", re.IGNORECASE
)
_POINTS_AHEAD = re.compile(
    r"(?:here|below|the following|let me|let's|follow these|consider)\b|.*\b(?:as follows|the following(?: \w+)?|"
    r"these steps|includes?|including|such as|like this):$",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?<!\b[Hh]ere )\b(?:is|was|were|has|had) .*\d")
"""As in "The tower was built in 1850 by:", which can be false before its list begins."""
_SECOND_CLAUSE = re.compile(r"[,;(—]|\b(?:because|since|although|but)\b")


def skip_reasons(pieces: Sequence[Piece]) -> list[str | None]:
    """For each piece, why its place or form shows that it is no claim; or None."""
    reasons: list[str | None] = []
    has_claimed = in_sources = in_source_line = False
    for index, piece in enumerate(pieces):
        previous = pieces[index - 1] if index else None
        following = pieces[index + 1] if index + 1 < len(pieces) else None
        sources = _SOURCES.match(piece.text) if has_claimed and piece.opens_line and not piece.depth else None
        if piece.opens_line:
            in_source_line = bool(sources) or (in_sources and _may_be_source(piece))
            in_sources = in_source_line and not (sources and sources["named"])
        if piece.form == "code" or (piece.form == "fenced_json" and has_claimed):
            reason: str | None = "code"
        elif piece.form == "markup" or in_source_line or (has_claimed and _ADDRESS.fullmatch(piece.text)):
            reason = "markup"
        elif not any(map(str.isalnum, piece.text)):
            is_whole_answer = len(pieces) == 1 and piece.text and not skip_reason(piece.text, question="?")
            reason = None if is_whole_answer else "empty"
        elif _is_label(piece, previous, following, has_claimed):
            reason = "heading"
        else:
            reason = "not_a_claim" if not piece.is_record and _only_introduces(piece.text) else None
        has_claimed = has_claimed or (reason is None and not skip_reason(piece.text, alone=False))
        reasons.append(reason)
    return reasons


def is_generic(label: str) -> bool:
    """Whether a label, such as "Key facts", says nothing of the subject."""
    words = {word.lower() for word in grammar.words_of(label) if not word.isdigit()}
    return bool(words - {"in", "the"}) and words <= GENERIC_LABELS


def without_greeting(text: str) -> str:
    """The text after any "Sure," or "No problem,"."""
    greeting = _GREETING.match(text)
    return text[greeting.end() :] if greeting else text


def _may_be_source(piece: Piece) -> bool:
    return piece.depth > 0 or piece.form == "markup" or bool(_ADDRESS.search(piece.text) or _AUTHOR.match(piece.text))


def _is_label(piece: Piece, previous: Piece | None, following: Piece | None, has_claimed: bool) -> bool:
    if piece.form not in ("heading", "bold") or not _reads_as_label(piece.text):
        return False
    if piece.text.endswith(":") or (is_generic(piece.text) and (following or piece.form == "heading")):
        return True
    if piece.text.endswith((".", "!")):
        return False
    if piece.form == "heading":
        return following is not None or has_claimed
    # Bold also marks the answer itself: alone, as an item, after a lead-in, or first and then explained.
    if following is None or piece.depth:
        return False
    if following.depth or following.form == "markup":
        return True
    is_announced = previous is not None and (previous.text.endswith(":") or is_generic(previous.text))
    return has_claimed and not is_announced


def _reads_as_label(text: str) -> bool:
    words = grammar.words_of(text)
    if text.endswith("?") or (words and words[0].lower() in grammar.QUESTION_WORDS - {"why"}):
        return len(words) <= LABEL_WORDS
    if len(words) > LABEL_WORDS or grammar.has_verb(text):
        return False
    if len(words) <= 2 or text.endswith(":") or any(word.lower() in GENERIC_LABELS - {"in", "the"} for word in words):
        return True
    # "Bats lay eggs" has a verb that no list holds. A label has capitals, or joins its nouns with small words.
    plain_words = [word for word in words[1:] if word.islower() and not grammar.dangles(word)]
    return not plain_words or any(word in ("of", "and", "for", "vs") for word in words[1:3])


def _only_introduces(text: str) -> bool:
    if not text.endswith(":") or len(text) > LONGEST_LEAD_IN:
        return False
    text = without_greeting(text)
    if phrase := _OPENING_PHRASE.match(text):
        text = text[phrase.end() :]
    words = grammar.words_of(text)
    if not words or _SECOND_CLAUSE.search(text) or _QUANTITY.search(text):
        return False
    verb = grammar.verb_index(words)
    if verb is None:
        return len(words) <= LABEL_WORDS // 2 or bool(_POINTS_AHEAD.match(text))
    has_two_clauses = any(word in ("and", "which", "who") for word in words[verb:]) and verb > 1
    return not has_two_clauses and (grammar.dangles(words[-1].lower()) or bool(_POINTS_AHEAD.match(text)))
