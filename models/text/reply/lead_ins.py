"""The earlier words of a reply that each sentence needs in order to be understood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pinose.models.text import grammar
from pinose.models.text.patterns import skip_reason
from pinose.models.text.reply.pieces import Piece
from pinose.models.text.reply.references import leans_back
from pinose.models.text.reply.structure import is_generic, without_greeting

LEAD_IN_CHARACTERS = 200
FRAGMENT_WORDS = 5
"""Outside a list, a sentence longer than this is taken to have a verb, even if none is recognised."""

_SMALL_TALK = re.compile(
    r"(?:i|i'm|i'd|i'll|i've|let me|let's|thanks|thank you|sorry|hi|hello|hey|sure|great|good (?:question|point|news)"
    r"|happy|glad|no worries|of course|certainly|absolutely|congratulations|welcome|what an?|you're (?:\w+ )?right"
    r"|(?:that's|that is) an? (?:\w+ ){1,2}(?:question|point|one|topic))(?:[ ,.!]|$)",
    re.IGNORECASE,
)
_LABELLED = re.compile(r"[^:]{1,60}: (.+)")
_DISOWNS = re.compile(r"\b(?:myths?|misconceptions?|false|untrue|fictional|hypothetical)\b", re.IGNORECASE)
"""A list of myths is not asserted, however well its items stand by themselves."""
_NAME = re.compile(r"(?<=\w )[A-Z]\w")


@dataclass
class _Level:
    """What has been said so far outside any list, or in the present item of one."""

    introduction: str = ""
    """What stands over this level: a heading, or what led into the list."""
    subject: str = ""
    """The last sentence that stood by itself."""
    latest: str = ""
    """The last sentence, if it leant on the subject but named something new."""
    announcement: str = ""
    """What a list, table or fragment that came next would be read with."""


@dataclass
class _Reader:
    levels: list[_Level] = field(default_factory=lambda: [_Level()])
    title: str = ""
    """A heading that had another straight after it, and so stands over the later ones."""
    last_heading: str = ""
    """The last piece, if it was a heading."""

    def read(self, piece: Piece, reason: str | None) -> str:
        """The piece's lead-in. The piece is then remembered for those after it."""
        level = self._level_of(piece)
        if reason == "heading":
            self._note_label(piece, level)
            return ""
        self.last_heading = ""
        if reason not in (None, "not_a_claim"):
            return ""
        if piece.is_record:
            is_announced = level.announcement.endswith(":") or level.announcement == level.introduction
            return level.announcement if is_announced else ""
        announces = piece.text.endswith(":")
        if not announces and _is_small_talk(piece.text):
            return ""
        lead_in = _lead_in(piece, level)
        if announces:
            level.announcement = _join(lead_in or level.introduction, without_greeting(piece.text))
        elif piece.depth or not (lead_in and _is_fragment(piece)):
            _note_sentence(piece, level, lead_in)
        return "" if reason else lead_in

    def _level_of(self, piece: Piece) -> _Level:
        del self.levels[piece.depth + (not piece.opens_item) or 1 :]
        while len(self.levels) <= piece.depth:
            outer = self.levels[-1]
            introduction = outer.announcement or outer.introduction
            self.levels.append(_Level(introduction, announcement=introduction))
        return self.levels[-1]

    def _note_label(self, piece: Piece, level: _Level) -> None:
        if is_generic(piece.text):
            level.announcement = level.introduction or level.subject
        elif piece.depth or piece.text.endswith(":"):
            level.announcement = level.subject = _join(level.introduction, piece.text)
            level.latest = ""
        else:
            self.title, self.last_heading = self.last_heading or self.title, piece.text
            level.introduction = level.announcement = _join(self.title, piece.text)
            level.subject = level.latest = ""


def lead_ins(pieces: Sequence[Piece], reasons: Sequence[str | None]) -> list[str]:
    """For each piece, its lead-in: empty if it is skipped or stands by itself."""
    reader = _Reader()
    return [reader.read(piece, reason) for piece, reason in zip(pieces, reasons, strict=True)]


def _lead_in(piece: Piece, level: _Level) -> str:
    if piece.opens_item and _DISOWNS.search(level.introduction):
        return level.introduction
    if leans_back(piece.text):
        return _join(level.subject, level.latest) or level.announcement
    return level.announcement if _is_fragment(piece) and not piece.text.endswith(":") else ""


def _note_sentence(piece: Piece, level: _Level, lead_in: str) -> None:
    if lead_in and level.subject:
        level.latest = piece.text if _NAME.search(piece.text) else level.latest
    else:
        level.subject, level.latest = _join(lead_in, piece.text), ""
    level.announcement = level.subject


def _is_fragment(piece: Piece) -> bool:
    labelled = _LABELLED.fullmatch(piece.text)
    clause = labelled[1] if labelled else piece.text
    words = grammar.words_of(clause)
    if (piece.depth and piece.opens_line) or labelled:
        verb = grammar.verb_index(words)
        is_relative = any(word.lower() in grammar.CONJUNCTIONS - {"and", "or"} for word in words[: verb or 0])
        return verb is None or is_relative or clause[0].islower() or not grammar.ends_sentence(clause)
    is_short = len(words) <= FRAGMENT_WORDS // 2 or (len(words) <= FRAGMENT_WORDS and not clause.endswith("."))
    return is_short and grammar.verb_index(words) is None


def _is_small_talk(text: str) -> bool:
    text = text.replace("\u2019", "'")
    if (
        text.rstrip(".!").lower() in ("yes", "no", "correct", "exactly")
        or text.endswith("?")
        or skip_reason(text, alone=False)
    ):
        return True
    return bool(_SMALL_TALK.match(text)) and not _NAME.search(text)


def _join(*parts: str) -> str:
    """The parts on one line of bounded length. Each keeps its start, where its subject is."""
    texts = [part for part in dict.fromkeys(parts) if part]
    if len(texts) == 2:
        first, second = texts
        second = _shorten(second, max(LEAD_IN_CHARACTERS // 2, LEAD_IN_CHARACTERS - len(first) - 2))
        first = _shorten(first, LEAD_IN_CHARACTERS - len(second) - 2)
        return f"{first} {second}" if grammar.ends_sentence(first) or first.endswith(":") else f"{first}: {second}"
    return _shorten(texts[0], LEAD_IN_CHARACTERS) if texts else ""


def _shorten(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1].rsplit(" ", 1)[0] + "…"
