"""Reading dates, weekdays and times of day."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from text_to_num import text2num

from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.vocabulary import LANGUAGES, any_of, cue
from pinose.models.text.exact.zones import zone_after

NO_YEAR = 2001
"""Stands in for the year of a date that gives none."""

_DAY = r"(?<![\w.,:$€£])(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|\.?[º°]|\.)?"
_UNTIL = r"(?:(?:\s?[-\u2013]\s?| (?:to|and|bis|und|au|et|al|y|a|e) )(?P<last>[0-3]?\d)(?:st|nd|rd|th|\.)?)?"
_YEAR = r"(?:,? (?:del? )?(?P<year>(?:1[5-9]|20)\d\d)(?!\d))?"
_NUMERIC_DATE = re.compile(
    r"(?<![\w./-])(?:(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(?P<last>\d{4}|(?<=/)\d\d|(?<=\.\d\d\.)\d\d))(?!\d|\.\d)"
)
_ORDINARY_WORDS = ("may", "march", "mar", "ago", "set", "out", "gen")

_MORNING = (
    r"a\.m\.? (?-i:am(?!_\d)|AM) in_the_morning that_morning morgens früh du_matin de_la_mañana del_mattino da_manhã"
)
_EVENING = (
    r"p\.m\.? pm in_the_(?:afternoon|evening) that_(?:afternoon|evening) at_night nachmittags abends du_soir"
    r" de_l.après-midi de_la_(?:tarde|noche) del_pomeriggio di_sera da_(?:tarde|noite)"
)
_HALF_OF_DAY = re.compile(rf"\s?(?:(?P<am>{any_of(_MORNING)})|{any_of(_EVENING)})", re.IGNORECASE)
_NOON, _MIDNIGHT = "noon midday midi mediodía mezzogiorno meio-dia", "midnight mitternacht minuit medianoche mezzanotte"
_CLOCK = re.compile(
    r"(?<![\d.,$€£])(?<!\d:)(?<![^\W\dT])(?P<hour>[0-2]?\d)(?:"
    r":(?P<minute>[0-5]?\d)(?::(?P<second>\d\d)(?:\.\d{1,9})?)?(?!\d)(?: ?(?:Uhr|h)\b)?"
    r"|(?:\.(?P<dotted>[0-5]\d))?(?:\s?(?:Uhr|o.clock)\b|(?=" + re.sub(r"\?P<am>", "?:", _HALF_OF_DAY.pattern) + "))"
    r"|(?P<french>\s?h(?:eures?|oras)?(?:\s?(?P<after>[0-5]\d))?\b(?! ?min)))"
    rf"|(?P<noon>{any_of(_NOON)})|(?P<midnight>{any_of(_MIDNIGHT + ' meia-noite')})",
    re.IGNORECASE,
)
_AT = cue("à a às as dès de das avant après vers entre et até jusqu'à las? alle dalle le ore partir_de")
_AFTER_AT = r"(?:(?<=la )|(?<=las )|(?<=le )|(?<=à )|(?<=às )|(?=mi|me))"
_SPOKEN = [
    (re.compile(rf"\b{pattern}\b".replace("HOUR", r"(?P<hour>[\w-]+)"), re.IGNORECASE), minutes)
    for pattern, minutes in [
        (r"(?:(?:a )?quarter (?:to|before)|viertel vor|um quarto para as) HOUR", -15),
        (r"(?:(?:a )?quarter (?:past|after)|viertel nach) HOUR", 15),
        (r"half past HOUR", 30),
        (r"halb HOUR", -30),
        (r"HOUR (?:heures? )?(?:moins le quart|menos cuarto|meno un quarto|menos um quarto)", -15),
        (r"HOUR (?:heures? )?(?:et quart|y cuarto|e u[nm] quarto)", 15),
        (rf"{_AFTER_AT}HOUR (?:heures? )?(?:et demie?|y media|e mezz[ao]|e meia)", 30),
        (r"HOUR (?:o.clock|uhr)", 0),
        (rf"HOUR(?= (?:heures? )?{any_of(_MORNING + ' ' + _EVENING)})(?: heures?)?", 0),
    ]
]
_SPEAKS_OF_TIME = cue(
    f"quarter half halb viertel quart [cq]uarto demie? media mezz[ao] meia o.clock uhr {_MORNING} {_EVENING}"
)


@cache
def _calendar() -> tuple[dict[str, int], dict[str, int]]:
    """The numbers of the months and of the weekdays, by name."""
    from babel.dates import get_day_names, get_month_names

    months = {"sept": 9}
    weekdays: dict[str, int] = {}
    for language in LANGUAGES:
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language)):
            months |= {name.lower().rstrip("."): number for number, name in names.items()}
        weekdays |= {name.lower(): number for number, name in get_day_names("wide", locale=language).items()}
    return months, weekdays


@cache
def _written_dates() -> list[re.Pattern[str]]:
    month = rf"(?P<month>{any_of(' '.join(_calendar()[0]))})"
    day_first = rf"{_DAY}{_UNTIL}(?: of | de |[ -]){month}(?:\.(?= \d{{4}}))?{_YEAR}"
    month_first = (
        rf"\b(?=\w{{3,9}}\.? (?:\d|the)){month}\.? (?:the )?{_DAY}(?<!\.){_UNTIL}(?<!\.)(?![\w%]|[:.,]\d\d?\b){_YEAR}"
    )
    return [re.compile(day_first, re.IGNORECASE), re.compile(month_first, re.IGNORECASE)]


def read_weekdays(text: str) -> list[Figure]:
    """Monday is 0."""
    names = _calendar()[1]
    return [
        Figure(match.start(), match.end(), match[0], names[name], "weekday")
        for match in re.finditer(r"[^\W\d_]+(?:-feira)?", text)
        if (name := match[0].lower()) in names or (name := name.removesuffix("s")) in names
    ]


def read_dates(text: str, language: str) -> Iterator[Figure]:
    """Their spans may overlap; the likelier reading comes first."""
    for match in _NUMERIC_DATE.finditer(text):
        if match["year"]:
            yield from _date(match, int(match["year"]), [(int(match["month"]), int(match["day"]))])
        else:
            first, second, year = int(match["first"]), int(match["second"]), int(match["last"])
            orders = [(second, first)] if match["mark"] == "." else [(second, first), (first, second)]
            yield from _date(match, year + 2000 * (year < 100), orders[::-1] if language == "en" else orders)
    for pattern in _written_dates():
        for match in pattern.finditer(text):
            month = _calendar()[0].get(match["month"].lower())
            if month and not (language == "en" and match["month"] in _ORDINARY_WORDS):
                for day in filter(None, (match["day"], match["last"])):
                    yield from _date(match, int(match["year"] or 0), [(month, int(day))])


def _date(match: re.Match[str], year: int, months_and_days: list[tuple[int, int]]) -> Iterator[Figure]:
    days = []
    for month, day in months_and_days:
        with suppress(ValueError):
            days.append(date(year or NO_YEAR, month, day).toordinal())
    if days and (not year or 1000 < year < 3000):
        yield Figure(*match.span(), match[0], days[0], "date-full" if year else "date-yearless", tuple(days[1:]))


def read_times(text: str, language: str) -> Iterator[Figure]:
    """Their spans may overlap; the likelier reading comes first."""
    for pattern, minutes in _SPOKEN if _SPEAKS_OF_TIME.search(text) else []:
        for match in pattern.finditer(text):
            hour = _hour(match["hour"], language)
            if hour is not None and (minutes or not match["hour"].isdigit()):
                yield _time(match, hour, minutes, "time-spoken", is_exact=False)
    for match in _CLOCK.finditer(text):
        if not match["hour"]:
            yield _time(match, 12 if match["noon"] else 0, 0, "time-clock", is_exact=True)
            continue
        if match["french"]:
            before = text[max(0, match.start() - 12) : match.start()].split()[-1:]
            is_range = "-" in text[max(0, match.start() - 2) : match.end() + 2]
            follows_at = bool(before and _AT.fullmatch(before[0])) and not (
                before == ["de"] and len(match["french"]) > 5
            )
            if language not in ("fr", "pt") or not (follows_at or is_range or match["hour"][0] == "0"):
                continue
        if int(match["hour"]) <= 24:
            minutes = int(match["minute"] or match["dotted"] or match["after"] or 0)
            time = _time(match, int(match["hour"]), minutes, "time-clock", is_exact=match["hour"][0] == "0")
            if seconds := int(match["second"] or 0):
                time.value, time.others = time.value + seconds / 60, tuple(time.readings)
            yield time


def _hour(word: str, language: str) -> int | None:
    if re.fullmatch(any_of(f"{_NOON} {_MIDNIGHT}"), word.lower()):
        return 12
    with suppress(ValueError):
        hour = int(word) if word.isdigit() else text2num(word, language)
        return hour if hour <= 24 else None
    return None


def _time(match: re.Match[str], hour: int, minutes: int, unit: str, is_exact: bool) -> Figure:
    text, end = match.string, match.end()
    if hour <= 12 and (half := _HALF_OF_DAY.match(text, end)):
        is_early = half["am"] or (hour % 12 < 4 and half[0].endswith(("night", "noche", "noite")))
        hour, end, is_exact = hour % 12 + (0 if is_early else 12), half.end(), True
    value = (60 * hour + minutes) % 1440
    others = () if is_exact or hour > 12 else ((value + 720) % 1440,)
    zone, end = zone_after(text, end)
    return Figure(match.start(), end, text[match.start() : end], value, unit, others, zone=zone)
