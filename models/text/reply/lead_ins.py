"""The earlier words of a reply that each sentence needs in order to be understood."""

import re
from dataclasses import dataclass, field

from pinose.models.text import grammar
from pinose.models.text.reply.prose import BOLD, RECORDS, Piece
from pinose.models.text.reply.references import leans_back
from pinose.models.text.words import word_set

LEAD_IN_CHARACTERS = 200
FRAGMENT_WORDS = 5
"""Outside a list, a sentence longer than this is taken to have a verb, even if none is recognised."""

_GENERIC = word_set("""
    additional analysis answer background basics bottom conclusion context detail details example examples explanation
    fact facts final highlights important in info information introduction key line main more note notes overview
    points quick reasoning response result results short solution step steps summary takeaway takeaways the tips tl dr
""")
_ASSENT = r"sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|hi|hello|hey|no worries|no problem|great question"
_GREETING = re.compile(rf"^(?:(?:{_ASSENT}), )+", re.IGNORECASE)
_SMALL_TALK = re.compile(
    rf"(?:{_ASSENT}|(?:unfortunately, |however, |as an ai.{{0,20}}, )?i(?:'\w+)?|let me|let's|thanks?|sorry|great|happy"
    r"|good (?:question|point|news|luck)|glad|congratulations|welcome|what an?|hope|(?:please )?feel free"
    r"|you're (?:\w+ )?(?:right|welcome)|that(?:'s| is) an? (?:\w+ ){1,2}(?:question|point|one|topic))(?:[ ,.!]|$)"
    r"|(?:yes|no|correct|exactly)[.!]*$",
    re.IGNORECASE,
)
_LABELLED = re.compile(r"[^:]{1,60}: (.+)")
_DISOWNS = re.compile(r"(?i)\b(?:myth(?:e?s|en)?|mitos|miti|misconceptions?|false|untrue|fictional|hypothetical)\b")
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
class LeadIns:
    """Is shown the pieces of a reply in order, and remembers what later ones may need."""

    levels: list[_Level] = field(default_factory=lambda: [_Level()])
    headings: dict[int, str] = field(default_factory=dict)
    """Those that stand over this part of the reply, by rank."""
    header: str = ""
    """The last table's."""
    was_announced: bool = False
    """Whether the last piece with words was a label or ended in a colon."""

    def read(self, piece: Piece) -> str:
        """The piece's lead-in: empty if it has no words, or stands by itself."""
        level = self._level_of(piece)
        if _is_label(piece):
            lead_in = level.announcement if self.was_announced else level.subject if leans_back(piece.text) else ""
            self._note_label(piece, level)
            self.was_announced = True
            return lead_in
        if not any(map(str.isalnum, piece.text)):
            return level.announcement if piece.text and self.was_announced else ""
        self.was_announced = announces = piece.text.endswith(":")
        if piece.form in RECORDS:
            is_announced = level.announcement.endswith(":") or level.announcement == level.introduction
            self.header = piece.text if piece.form == "header" else self.header
            return _join(level.announcement if is_announced else "", self.header if piece.form == "unnamed_row" else "")
        if not announces and _is_small_talk(piece.text):
            return ""
        lead_in = _lead_in(piece, level)
        if announces:
            level.announcement = _join(lead_in or level.introduction, _GREETING.sub("", piece.text))
        elif piece.depth or not (lead_in and _is_fragment(piece)):
            _note_sentence(piece, level, lead_in)
        return lead_in

    def _level_of(self, piece: Piece) -> _Level:
        del self.levels[piece.depth + (not piece.opens_item) or 1 :]
        while len(self.levels) <= piece.depth:
            outer = self.levels[-1]
            introduction = outer.announcement or outer.introduction
            self.levels.append(_Level(introduction, announcement=introduction))
        return self.levels[-1]

    def _note_label(self, piece: Piece, level: _Level) -> None:
        words = {word.lower() for word in grammar.words_of(piece.text) if not word.isdigit()}
        if words and words <= _GENERIC:  # "Key facts" says nothing of the subject.
            level.announcement = level.introduction or level.subject
        elif piece.depth or piece.text.endswith(":"):
            level.announcement = level.subject = _join(level.introduction, piece.text)
            level.latest = ""
        else:
            above = {rank: heading for rank, heading in self.headings.items() if rank < piece.rank}
            self.headings = above | {piece.rank: piece.text}
            level.introduction = level.announcement = _join(above[max(above)] if above else "", piece.text)
            level.subject = level.latest = ""


def _is_label(piece: Piece) -> bool:
    """Whether it is a heading, or a bold line that serves as one."""
    is_set_off = piece.rank > 0 and (piece.rank < BOLD or not piece.depth or piece.text.endswith(":"))
    return is_set_off and any(map(str.isalnum, piece.text)) and not piece.text.endswith((".", "!"))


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
    return text.endswith("?") or (bool(_SMALL_TALK.match(text.replace("\u2019", "'"))) and not _NAME.search(text))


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
