"""What stands around a number: its scale, its unit and its hedge, or a sign that it only names something."""

import re

from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.units import unit_at
from pinose.models.text.exact.vocabulary import HEDGES, SCALES, any_of, root

_AND_A_HALF = re.compile(r" (?:and a half|et demie?|y medi[oa]|e mezz[oa]|e mei[oa])\b", re.IGNORECASE)
SCALE_WORDS = [(scale, re.compile(r"\s?" + any_of(names), re.I)) for scale, names in reversed(SCALES.items())]
SCALE_WORDS.append((12, re.compile(r"\s" + any_of("dozen dutzend douzaines? docenas? dozzin[ae] dúzias?"), re.I)))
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
        "steps? passages? documents? docs? sources? pages? pp? sections? chapters? options? methods? tips? parts?"
        " figure table version v no number id item line review(?:er)? schritt seite étape paso página passo pagina"
    )
    + r"\.?\s?(?:\d{1,3}(?:,|,? and| &|-) ?){0,5}$|\[$",
    re.IGNORECASE,
)
_FIRM_PERIODS = ("duration-hour", "duration-week", "duration-month", "duration-year")
_BEFORE_A_PERIOD = re.compile(r"\b(?:for|within|after|takes?|lasts?|up to) $")
_AFTER_A_NAME = re.compile(r"\w [A-Z][a-z]+ $")
_DEFINITE = re.compile(any_of("the all these those both your die der den alle les los las i le os as") + " $", re.I)
_PER = re.compile(r" ?/| (?:per|an?|each|pro|par|por|al)(?= )")
_ONE_IN = re.compile(r"\b(?:one in(?: every)?|un sur|uno su|uno de cada|um em cada) $", re.IGNORECASE)
_MINUS = re.compile(r"(?<![\w°])[-\u2212]$")
_ENDS_A_NAME = re.compile(r"(?!x\b)[^\W\d]|º|-\d{3}|\(\w\)")
_NOUN = re.compile(r"(?: more| fewer| extra| other)?[ -]([^\W\d_]+)")


def complete(figure: Figure, text: str, language: str) -> bool:
    """Takes in what stands around the number. False if it is then no figure."""
    is_article = figure.value == 1 and figure.text.isalpha()
    _take_currency(figure, text)
    _take_half(figure, text)
    _take_scale(figure, text, language)
    if not figure.unit:
        _take_unit(figure, text, language)
    if is_article and figure.scale == 1 and figure.unit in ("", "duration-second"):
        return False
    before = text[max(0, figure.start - 30) : figure.start]
    if is_article:
        is_counted = figure.text.lower() == "one" or figure.value != 1 or figure.unit == "duration-fortnight"
        is_a_period = figure.unit in _FIRM_PERIODS and bool(_BEFORE_A_PERIOD.search(before))
        figure.firm = is_a_period or (is_counted and figure.unit != "duration-day")
    elif figure.unit:
        figure.firm = True
    if hedge := _HEDGE.search(before[-18:]):
        figure.hedge = hedge.lastgroup or "about"
    if text.startswith("+", figure.end):
        figure.hedge = "over"
    if per := _PER.match(text, figure.end):
        figure.per = unit_at(text, per.end(), language)[0]
    if figure.kind == "temperature" and _MINUS.search(before):
        figure.start, figure.is_below_zero = figure.start - 1, True
    if not figure.unit:
        _classify_bare(figure, before, text[figure.end : figure.end + 50], language)
    return True


def _classify_bare(figure: Figure, before: str, after: str, language: str) -> None:
    """A number with no unit may count something, or only name it."""
    if noun := _NOUN.match(after):
        figure.noun = root(noun[1])
    figure.is_definite = bool(_DEFINITE.search(before[-8:]))
    is_small = figure.value < 100
    is_list_number = is_small and not before.strip(" (") and after.startswith((". ", ")"))
    is_label = is_small and language == "en" and figure.text.isdigit() and _AFTER_A_NAME.search(before)
    if is_list_number or _ENDS_A_NAME.match(after) or _NAMES_A_PART.search(before):
        figure.firm, figure.unit = False, "name"
    elif figure.value > 1 and (one := _ONE_IN.search(before)):
        figure.start -= len(one[0])
        figure.value, figure.step, figure.firm = 1 / figure.value, 0.01, False
    elif is_label or before.endswith(("out of ", "/")):
        figure.firm = False


def _take_currency(figure: Figure, text: str) -> None:
    """In "5 € 20", the sign is the first number's."""
    currency = _CURRENCY.search(text, max(0, figure.start - 4), figure.start)
    if currency and not (currency[0].endswith(" ") and text[: currency.start()][-2:].strip()[-1:].isdigit()):
        figure.start, figure.unit = currency.start(), "money-whole"


def _take_unit(figure: Figure, text: str, language: str) -> None:
    figure.unit, end = unit_at(text, figure.end, language)
    if not figure.unit and (between := _BEFORE_UNIT.match(text, figure.end)):
        figure.unit, end = unit_at(text, between.end(), language)
    if figure.unit:
        figure.end = end
        _take_half(figure, text)


def _take_half(figure: Figure, text: str) -> None:
    if half := _AND_A_HALF.match(text, figure.end):
        figure.value, figure.end, figure.step = figure.value + 0.5, half.end(), 0.1


def _take_scale(figure: Figure, text: str, language: str) -> None:
    found = next(((scale, match) for scale, pattern in SCALE_WORDS if (match := pattern.match(text, figure.end))), None)
    letter = _LETTER_SCALE.match(text, figure.end)
    if letter and (not letter["of_money"] or figure.unit or unit_at(text, letter.end(), language)[0] == "money-whole"):
        found = {"k": 1e3, "m": 1e6, "b": 1e9}[letter[0][-1].lower()], letter
    if found:
        figure.scale, figure.end = found[0], found[1].end()
        figure.value, figure.step, figure.others = figure.value * figure.scale, figure.step * figure.scale, ()
