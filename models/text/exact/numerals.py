"""Reading the numbers of a text, in digits or in words."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from text_to_num import Token, find_numbers

from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.surroundings import SCALE_WORDS, complete
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import any_of, cue

_DIGITS = re.compile(
    r"(?:(?<![\w#])|(?<=\b[qx]))(?<![^\W\d][-/])(?<![\w.]\.)"
    r"(?:(?:(?P<whole>\d{1,3}) ?(?=[¼-¾⅓⅔])|(?P<mixed>\d{1,3}) (?=\d/\d))?(?P<fraction>[¼-¾⅓⅔]|[1-7]/[2348](?![\d/]))"
    r"|[1-9]\d{0,2}(?P<group>[,.'\u00a0\u202f ])\d{3}(?:(?P=group)\d{3}){0,4}(?:[.,]\d{1,9})?(?!\d)"
    r"|\d{1,15}(?:[.,]\d{1,20})?(?!\d))(?!\.\d)"
)
_HALF = "half halbe?[nrs]? demie? medi[oa] mezz[oa]? mei[oa] hälfte moitié mitad metà metade"
_IDIOMS = {
    cue("anderthalb eineinhalb"): 1.5,
    cue("zweieinhalb"): 2.5,
    cue("half_a_dozen"): 6,
    cue(
        "three[-\\s]quarters(?:_of_an?)? dreiviertel trois_quarts(?:_d.)? tres_cuartos(?:_de)? tre_quarti(?:_d.)?"
    ): 0.75,
    cue("two[-\\s]thirds zwei_drittel deux_tiers dos_tercios due_terzi dois_terços"): 2 / 3,
    cue("(?:a|one)[-\\s]third ein_drittel un_tiers un_tercio un_terzo um_terço"): 1 / 3,
    cue("(?:a|one)[-\\s]quarter(?:_of_an?)? ein_viertel un_quart(?:_d.)? u[nm]_[cq]uarto(?:_d[ei'])?"): 0.25,
    re.compile(rf"(?:\b(?:an?|une?|eine[nr]?) )?{any_of(_HALF)}(?: an?\b|')?", re.IGNORECASE): 0.5,
    cue("twice doubl* doppelt* verdoppel* doble doppio dobro"): 2,
    cue("tripl* dreimal"): 3,
}
_ANY_IDIOM = re.compile("|".join(f"({idiom.pattern})" for idiom in _IDIOMS), re.IGNORECASE)
_ONE = cue("an? eine[mnr]? un[ao]")
_RACE_TIME = re.compile(r"(?<![\d:])(\d{1,3}):([0-5]\d)(?![\d:])")
_HOURS_AND_MINUTES = re.compile(r"\b(\d\d?) ?h ?([0-5]\d)(?: ?m(?:in)?)?\b(?! minut)")
_RANGE = re.compile(r"\s?[-\u2013]\s?| (?:to|and|or|bis|und|à|et|a|y|e) ")


class _Word(Token):  # type: ignore[misc]
    def __init__(self, match: re.Match[str]) -> None:
        self.match = match

    def text(self) -> str:
        return self.match[0]


def read_numbers(text: str, language: str) -> list[Figure]:
    """In the order of the text."""
    figures: list[Figure] = []
    for figure in sorted([*_in_digits(text, language), *_in_words(text, language)], key=lambda f: (f.start, -f.end)):
        if figures and figure.start < figures[-1].end:
            continue
        if not complete(figure, text, language):
            continue
        if figures and _continues(figures[-1], figure, text):
            whole = figures.pop()
            value, step = (convert(amount, figure.unit, whole.unit) for amount in (figure.value, figure.step))
            figure = replace(whole, end=figure.end, value=whole.value + value, step=step, firm=True)
        figure.text = text[figure.start : figure.end]
        figures.append(figure)
    for low, high in pairwise(figures):
        is_range = _RANGE.fullmatch(text, low.end, high.start) and low.value < high.value / high.scale
        if is_range and low.unit in ("", high.unit) and low.scale == 1 and not low.is_year:
            low.unit, low.scale, low.value = high.unit, high.scale, low.value * high.scale
    return figures


def _in_digits(text: str, language: str) -> Iterator[Figure]:
    for match in _RACE_TIME.finditer(text):  # What could be a time of day has been taken out.
        yield Figure(*match.span(), match[0], 60 * int(match[1]) + int(match[2]), "duration-second")
    for match in _HOURS_AND_MINUTES.finditer(text):
        yield Figure(*match.span(), match[0], int(match[1]) + int(match[2]) / 60, "duration-hour", step=1 / 60)
    for match in _DIGITS.finditer(text):
        figure = Figure(match.start(), match.end(), match[0], 0)
        if fraction := match["fraction"]:
            share = unicodedata.numeric(fraction) if len(fraction) == 1 else int(fraction[0]) / int(fraction[2])
            figure.value, figure.step = int(match["whole"] or match["mixed"] or 0) + share, 0.01
        else:
            *groups, last = re.split(r"\D", match[0])
            is_whole = not groups or match[0][-len(last) - 1] == match["group"]
            as_whole, as_decimal = float("".join(groups) + last), float("".join(groups) + "." + last)
            if is_whole and len(groups) == 1 and match["group"] in ".,":
                is_whole = (match["group"] == ",") == (language == "en")
                figure.others = (as_whole, as_decimal)
            figure.value, figure.step = (as_whole, 1) if is_whole else (as_decimal, 10.0 ** -len(last))
        yield figure


def _in_words(text: str, language: str) -> Iterator[Figure]:
    tokens = [_Word(match) for match in re.finditer(r"[^\W\d_]+|[^\s\ud800-\udfff-]", text)]
    for number in find_numbers(tokens, language, 0):
        start, end = tokens[number.start].match.start(), tokens[number.end - 1].match.end()
        is_vague = any(pattern.fullmatch(text, start, end) for _, pattern in SCALE_WORDS)
        if not number.is_ordinal and number.value < 1e15 and not (is_vague and language == "en"):
            firm = number.value > 12 and not is_vague
            yield Figure(start, end, text[start:end], number.value, firm=firm)
    for match in _ANY_IDIOM.finditer(text):
        value = list(_IDIOMS.values())[(match.lastindex or 1) - 1]
        yield Figure(match.start(), match.end(), match[0], value, step=0.01, firm=False)
    for match in _ONE.finditer(text):
        if language != "en" and len(match[0]) < 3:
            continue
        yield Figure(match.start(), match.end(), match[0], 1, firm=False)


def _continues(whole: Figure, part: Figure, text: str) -> bool:
    """Whether they are one figure, as "2 hours and 15 minutes" is."""
    pair = f"{whole.unit.partition('-')[2]} {part.unit.partition('-')[2]}"
    if pair not in ("hour minute", "minute second", "day hour", "week day", "year month", "foot inch", "pound ounce"):
        return False
    is_rate = whole.text.lower().startswith("a") or not part.firm
    return not is_rate and text[whole.end : part.start].strip() in ("", "and", "und", "et", "y", "e")
