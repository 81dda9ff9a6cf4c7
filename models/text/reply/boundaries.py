"""Where the sentences of a plain text end. sentencex reads the punctuation; line endings are judged here."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

from pinose.models.text.grammar import DETERMINERS, PREPOSITIONS, dangles, ends_sentence, has_verb, words_of
from pinose.models.text.reply.placed import ASIDE
from pinose.models.text.words import word_set

WINDOW = 4000
"""sentencex is given this many characters at a time, since its cost is not linear."""
WRAPPED_LINE = 60
"""An unpunctuated line of this length was probably wrapped."""

EMOJI = r"\u200d\ufe0f\u231a\u231b\u23e9-\u23fa\u2600-\u2714\u2728\u2757\u2764\u2b50\U0001f000-\U0001faff"
"""The inside of a character class. It has no cross, which marks what is wrong and so is read."""

GERMAN_MONTH = "Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"

_PICTURES = re.compile(rf"[{EMOJI}{ASIDE}][{EMOJI}{ASIDE} ]*")
_FIELD = re.compile(r"[^\W\d][^:.,!?\n]{0,30}: ")
_OPTION = re.compile(r"\(?[A-Ha-h][.)] ")
_OPENERS = DETERMINERS | PREPOSITIONS | word_set("i it he she we you they there here and but let please it's")
_STOP_INSIDE = re.compile(
    r"\bal\.(?= [(\d])|\b[IVX]+\.(?= [a-z])"  # "et al. (2020)", "Ludwig XIV. war"
    rf"|(?<![\w.,])\d\d?\.(?= (?:{GERMAN_MONTH}|Jahrhunderts?)\b)"
    r"|\b(?i:(?<!\bI )am|im|vom|zu[mr]|beim|d(?:e[mnrs]|ie|as)|(?:sein|ihr|jed|ein|unser)(?:e[mnrs]?)?) \d{1,3}\."
    r"|\b(?:bzw|evtl|ggf|inkl|vgl|zzgl|Abs|Sra|Srta|[Ss]ig|Dott|p\. ex)\."
)
"""Full stops that English rules take for a sentence's end: those of German ordinals, and of abbreviations."""
_ROUND_BRACKETS = str.maketrans("[]", "()")
_WHITE_SPACE = re.compile(rf"[\s{ASIDE}]")


def sentence_starts(text: str) -> list[int]:
    """The offsets at which sentences begin, from 0, in text whose line endings count as spaces."""
    # sentencex cuts after "[1953]", panics on a no-break space before a full stop, and takes no lone surrogate.
    flat = _WHITE_SPACE.sub(" ", text.translate(_ROUND_BRACKETS)).encode(errors="replace").decode()
    flat = _STOP_INSIDE.sub(lambda found: f"{found[0][:-1]},", flat)
    starts = [0]
    position = 0
    while position < len(flat):
        boundaries = sentencex.get_sentence_boundaries("en", flat[position : position + WINDOW])
        cuts = [position + boundary["start_index"] for boundary in boundaries if boundary["start_index"]]
        starts += cuts
        if position + WINDOW >= len(flat):
            break
        position = max([position + WINDOW // 2, *cuts])
    sentences = pairwise([*sorted(set(starts)), len(text)])
    return [cut for start, end in sentences for cut in _starts_after_pictures(text, start, end)]


def _starts_after_pictures(text: str, start: int, end: int) -> Iterator[int]:
    """A sentence's start, and those of the sentences in it that an emoji or an aside sets apart."""
    yield start
    for pictures in _PICTURES.finditer(text, start, end):
        before = text[max(start, pictures.start() - WRAPPED_LINE) : pictures.start()].rstrip()
        words, following = words_of(before), text[pictures.end() : min(end, pictures.end() + 1)]
        if not words or not following.isalnum() or before[-1] in ",:;(" or dangles(words[-1].lower()):
            continue
        has_capital = following.isalpha() and not following.islower() and words[-1].lower() not in ("i", "we")
        if has_capital or ends_sentence(before) or (len(words) >= 3 and (following.isdigit() or text[start].islower())):
            start = pictures.end()
            yield start


def line_breaks(text: str) -> list[int]:
    """The offsets of those line endings that end a sentence, rather than wrap it."""
    breaks, position = [], -1
    for line, following in pairwise(text.split("\n")):
        position += len(line) + 1
        if not _wraps(line.strip(), following.strip()):
            breaks.append(position)
    return breaks


def _wraps(line: str, following: str) -> bool:
    words, next_words = words_of(line), words_of(following)
    if not words or not next_words or line.endswith(":") or not (following[0].isalnum() or following[0] in "\"'($£€"):
        return False
    if _OPTION.match(following) and not dangles(words[-1]):
        return False
    if _FIELD.match(following) and (_FIELD.match(line) or not dangles(words[-1])) and not following[0].islower():
        return False
    if ends_sentence(line):
        return True  # The splitter knows an abbreviation from a full stop.
    if dangles(words[-1]) or line.endswith((",", ";", "-")):
        return True
    if following[0].islower():
        are_fields = _FIELD.match(line) and _FIELD.match(following)
        are_entries = len(words) <= 2 and len(next_words) <= 2 and not ends_sentence(following)
        return not (are_fields or are_entries)
    if _FIELD.match(line) or next_words[0].lower() in _OPENERS:
        return False
    reaches_full_stop = ends_sentence(following) or ". " in following
    return len(line) >= WRAPPED_LINE or (reaches_full_stop and (has_verb(line) or not has_verb(following)))
