"""Reading the numbers of a text, in digits or in words, with their scales, units and hedges."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from text_to_num import Token, find_numbers

from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.units import convert, unit_at
from pinose.models.text.exact.vocabulary import HEDGES, SCALES, any_of, cue, root

_DIGITS = re.compile(
    r"(?<![\w#/])(?<![^\W\d]-)(?<![\w.]\.)"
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
_AND_A_HALF = re.compile(r" (?:and a half|et demie?|y medi[oa]|e mezz[oa]|e mei[oa])\b", re.IGNORECASE)
_SCALES = [(scale, re.compile(r"\s?" + any_of(names), re.I)) for scale, names in reversed(SCALES.items())]
_SCALES.append((12, re.compile(r"\s" + any_of("dozen dutzend douzaines? docenas? dozzin[ae] dúzias?"), re.I)))
_LETTER_SCALE = re.compile(r"(?:[kKMB]|(?P<of_money>[mb]| [kMB]))(?![^\W\d])")
_CURRENCY = re.compile(r"(?:(?:US|[RAC])?\$|[€£¥₹]|\b(?:USD|EUR|GBP|CHF))\s?$")
_BEFORE_UNIT = re.compile(
    r"\+|\.?\s(?:d[ei]\b|d')|\s"
    + any_of("full whole business working calendar more extra additional volle[ns]? ganze[ns]?")
)
_HEDGE = re.compile(
    "(?:" + "|".join(f"(?P<{name}>{any_of(words)})" for name, words in HEDGES.items()) + r"|[~≈])\.?\s?$", re.IGNORECASE
)
_NAMES_A_PART = re.compile(
    any_of(
        "steps? passages? documents? docs? sources? pages? pp? sections? chapters? options? methods? tips? parts? figure"
        " table version v no number id item line review(?:er)? out_of schritt seite étape paso página passo pagina"
    )
    + r"\.?\s?(?:\d{1,3}(?:,|,? and| &|-) ?){0,5}$|\[$",
    re.IGNORECASE,
)
_RANGE = re.compile(r"\s?[-\u2013]\s?| (?:to|and|or|bis|und|à|et|a|y|e) ")
_NOUN = re.compile(r"[ -]([^\W\d_]+)")


class _Word(Token):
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
        if not _complete(figure, text):
            continue
        if figures and _continues(figures[-1], figure, text):
            whole = figures.pop()
            figure.value += convert(whole.value, whole.unit, figure.unit)
            figure.start, figure.hedge, figure.firm = whole.start, whole.hedge, True
            figure.others = (whole.value,)
        figure.text = text[figure.start : figure.end]
        figures.append(figure)
    for low, high in pairwise(figures):
        if low.unit in ("", high.unit) and low.scale == 1 and _RANGE.fullmatch(text, low.end, high.start):
            if not low.is_year and low.value < high.value / high.scale:
                low.unit, low.scale, low.value = high.unit, high.scale, low.value * high.scale
    return figures


def _in_digits(text: str, language: str) -> Iterator[Figure]:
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
    tokens = [_Word(match) for match in re.finditer(r"[^\W\d_]+|[^\s-]", text)]
    for number in find_numbers(tokens, language, 0):
        start, end = tokens[number.start].match.start(), tokens[number.end - 1].match.end()
        is_vague = any(pattern.fullmatch(text, start, end) for _, pattern in _SCALES)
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


def _complete(figure: Figure, text: str) -> bool:
    """Takes in what stands around the number. False if it is then no figure."""
    is_article = figure.value == 1 and figure.text.isalpha()
    if currency := _CURRENCY.search(text, max(0, figure.start - 4), figure.start):
        if not re.search(r"\d\s?$", text[max(0, currency.start() - 2) : currency.start()]) or currency[0][-1] != " ":
            figure.start, figure.unit = currency.start(), "money-whole"
    _take_half(figure, text)
    _take_scale(figure, text)
    if not figure.unit:
        figure.unit, end = unit_at(text, figure.end)
        if not figure.unit and (between := _BEFORE_UNIT.match(text, figure.end)):
            figure.unit, end = unit_at(text, between.end())
        figure.end = end if figure.unit else figure.end
        _take_half(figure, text)
    if is_article and figure.scale == 1 and (not figure.unit or figure.unit == "duration-second"):
        return False
    if figure.unit and not is_article:
        figure.firm = True
    if is_article and (figure.text.lower() == "one" or figure.value != 1 or figure.unit == "duration-fortnight"):
        figure.firm = figure.unit != "duration-day"
    before = text[max(0, figure.start - 30) : figure.start]
    if hedge := _HEDGE.search(before[-18:]):
        figure.hedge = hedge.lastgroup or "about"
    if text.startswith("+", figure.end):
        figure.hedge = "over"
    if not figure.unit:
        if noun := _NOUN.match(text, figure.end):
            figure.noun = root(noun[1])
        is_ordinal_or_id = re.match(r"[^\W\d]|[º/]|-\d{3}|\(\w\)", text[figure.end : figure.end + 4])
        is_list_number = not before.strip(" (") and text.startswith((". ", ")"), figure.end) and figure.value < 100
        if is_ordinal_or_id or is_list_number or _NAMES_A_PART.search(before):
            figure.firm, figure.unit = False, "name"
    return True


def _take_half(figure: Figure, text: str) -> None:
    if half := _AND_A_HALF.match(text, figure.end):
        figure.value, figure.end, figure.step = figure.value + 0.5, half.end(), 0.1


def _take_scale(figure: Figure, text: str) -> None:
    found = next(((scale, match) for scale, pattern in _SCALES if (match := pattern.match(text, figure.end))), None)
    letter = _LETTER_SCALE.match(text, figure.end)
    if letter and (not letter["of_money"] or figure.unit or unit_at(text, letter.end())[0] == "money-whole"):
        found = {"k": 1e3, "m": 1e6, "b": 1e9}[letter[0][-1].lower()], letter
    if found:
        figure.scale, figure.end = found[0], found[1].end()
        figure.value, figure.step, figure.others = figure.value * figure.scale, figure.step * figure.scale, ()


def _continues(whole: Figure, part: Figure, text: str) -> bool:
    """Whether they are one figure, as "2 hours and 15 minutes" is."""
    pair = f"{whole.unit.partition('-')[2]} {part.unit.partition('-')[2]}"
    if pair not in ("hour minute", "minute second", "day hour", "week day", "year month", "foot inch", "pound ounce"):
        return False
    is_rate = whole.text.lower().startswith("a") or not part.firm
    return not is_rate and text[whole.end : part.start].strip() in ("", "and", "und", "et", "y", "e")
