"""Checking dates and weekdays."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.moments import read_weekdays
from pinose.models.text.exact.reading import Document
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import EARLIER, RELATIVE_DAYS, any_of, cue, stems

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_RELATIVE = re.compile("|".join(f"({any_of(words)})" for words in RELATIVE_DAYS.values()), re.IGNORECASE)
_REPORTING = cue(
    "sent wrote writ* said says report* messag* e?mail* note* post* dated told as_of schr* nachricht [eé]s?cri*"
    " mensa* scri*"
)
_PAST = cue("last was were letzte* dernier pasado scors[oa] passad[oa]")
_CLAUSE = re.compile(r"(?:(?! and | but | und | et | y | e )[^.,;:!?\n])+")
_BEFORE_DATE = re.compile(r",? \(?(?:(?:the|den|der|dem|le|el|il|dia) )?")
_AFTER_DATE = re.compile(
    r" \((?:a )?|,? (?:which )?(?:is|was|falls on|fell on|ist ein|est un|es un|è un|é uma?) (?:a )?|, a "
)
_SPEAKS_OF_WEEKDAYS = cue(
    "daily every_?day week(?:day|end)s? mon tues? wed thu(?:rs)? fri sat sun täglich werktag* mo-fr"
)


class _Relative(NamedTuple):
    """A "yesterday" or an "on Friday" under a date."""

    word: str
    anchor: Figure
    ordinal: float
    shared: int
    """How many words its clause shares with the claim."""

    def __str__(self) -> str:
        day = day_of(self.ordinal)
        year = f" {day.year}" if self.anchor.unit == "date-full" else ""
        return f'"{self.word}" on {self.anchor.text} is {day.day} {day:%B}{year}'


def day_of(ordinal: float) -> date:
    return date.fromordinal(min(max(int(ordinal), 366), 1_500_000))


def _is_day(target: Figure, ordinal: float, like: Figure) -> bool:
    """The year counts if both figures have one."""
    cut = 0 if target.unit == like.unit == "date-full" else len("2000-")
    return any(day_of(reading).isoformat()[cut:] == day_of(ordinal).isoformat()[cut:] for reading in target.readings)


def _same_dates(target: Figure, known: list[Figure]) -> list[Figure]:
    return [f for f in known if f.kind == "date" and any(_is_day(target, reading, f) for reading in f.readings)]


def check_date(target: Figure, claim: Claim, documents: list[Document], known: list[Figure]) -> Finding | None:
    same = _same_dates(target, known)
    relatives = [relative for document in documents for relative in _relative_days(claim, document)]
    most_shared = max((relative.shared for relative in relatives), default=0)
    for relative in (relative for relative in relatives if relative.shared == most_shared):
        if not same and _is_day(target, relative.ordinal, relative.anchor):
            return target.finding("derived", str(relative))
        if same == [relative.anchor] and _tells_only_of(relative, target, claim):
            return target.finding("wrong", f"{relative}, not {target.text}")
    if same:
        return None
    for start, sign, length in shifts(claim, known, "date"):
        if _is_day(target, _shifted(start.value, sign, length), start):
            return shift_found(target, start, sign, length)
    # "Moved to the 21st" leaves the month to be understood.
    day = day_of(target.value)
    has_month = any(figure.kind == "date" and day_of(figure.value).month == day.month for figure in known)
    has_day = any(figure.unit == "name" and figure.value == day.day for figure in known)
    return None if has_month and has_day else target.unfound()


def _tells_only_of(relative: _Relative, target: Figure, claim: Claim) -> bool:
    """Whether the claim dates what happened on that day, and not the message that tells of it."""
    if any(words.search(claim.text) for words in (_REPORTING, _RELATIVE, EARLIER)) or not _RELATIVE.match(
        relative.word
    ):
        return False
    is_only_date = sum(figure.kind == "date" for figure in claim.figures) == 1
    return is_only_date and relative.shared >= max(2, 0.6 * len(claim.stems - stems(target.text)))


def _relative_days(claim: Claim, document: Document) -> Iterator[_Relative]:
    dates = [figure for figure in document.figures if figure.kind == "date"]
    for clause in _CLAUSE.finditer(document.text) if dates else []:
        word = _RELATIVE.search(clause[0])
        weekdays = [figure for figure in document.weekdays if clause.start() <= figure.start < clause.end()]
        earlier = [figure for figure in dates if figure.end <= clause.end()] if word or weekdays else []
        if not earlier:
            continue
        anchor, shared = earlier[-1], len(stems(clause[0]) & claim.stems)
        if word and (word[0].lower() != "hier" or document.language == "fr"):
            days = list(RELATIVE_DAYS)[(word.lastindex or 1) - 1]
            yield from (_Relative(word[0], day, day.value + days, shared) for day in dict.fromkeys([anchor, dates[0]]))
        today = {day_of(anchor.value).weekday()} if anchor.unit == "date-full" else _weekday_given(document, anchor)
        for weekday in weekdays[:2] if today and anchor.start < clause.start() else []:
            ahead = (weekday.value - min(today)) % 7 or 7
            shift = (ahead - 7 or -7) if _PAST.search(clause[0]) else ahead
            yield _Relative(weekday.text, anchor, anchor.value + shift, shared)


def _weekday_given(document: Document, day: Figure) -> set[float]:
    return {named.value for named in document.weekdays if day.start - 20 <= named.start <= day.end + 2}


def shifts(claim: Claim, known: list[Figure], kind: str) -> Iterator[tuple[Figure, int, Figure]]:
    """The likely ways to move a date or a time by a duration: the start, the direction and the length."""
    is_short = {"duration-second", "duration-minute", "duration-hour"}.__contains__
    lengths = [f for f in known if f.kind == "duration" and f.is_amount and (kind == "date" or is_short(f.unit))]
    for start in claim.rank((figure for figure in known if figure.kind == kind), 4):
        for length in claim.rank(lengths, 4):
            if start.cost + length.cost <= 2.5:
                yield start.figure, 1, length.figure
                if EARLIER.search(" ".join([claim.text, claim.question, *length.figure.label])):
                    yield start.figure, -1, length.figure


def shift_found(target: Figure, start: Figure, sign: int, length: Figure) -> Finding:
    amount = f"{length.text} {length.unit.partition('-')[2]}s" if length.text[-1].isdigit() else length.text
    return target.finding("derived", f"{amount} {'after' if sign > 0 else 'before'} {start.text} is {target.text}")


def _shifted(ordinal: float, sign: int, length: Figure) -> float:
    day, days = day_of(ordinal), round(convert(length.value, length.unit, "duration-day"))
    if length.unit in ("duration-month", "duration-year") and days < 300_000:
        months = sign * round(convert(length.value, length.unit, "duration-month"))
        year, month = divmod(12 * day.year + day.month - 1 + months, 12)
        return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])).toordinal()
    if re.search("business|work|werk", length.text, re.IGNORECASE) and 0 < days < 100:
        days = [n for n in range(1, 2 * days + 4) if day_of(ordinal + sign * n).weekday() < 5][days - 1]
    return ordinal + sign * days


def check_weekdays(claim: Claim, read_documents: Callable[[], list[Document]]) -> Iterator[Finding]:
    dates = [figure for figure in claim.figures if figure.kind == "date"]
    for weekday in read_weekdays(claim.text)[:7]:
        beside = [day for day in dates if _BEFORE_DATE.fullmatch(claim.text[weekday.end : day.start])]
        beside += [day for day in dates if _AFTER_DATE.fullmatch(claim.text[day.end : weekday.start])]
        documents = read_documents()
        finding = _check_beside(weekday, beside[0], documents) if beside else _check_alone(weekday, claim, documents)
        if finding:
            yield finding


def _check_beside(weekday: Figure, day: Figure, documents: list[Document]) -> Finding | None:
    same = [(document, figure) for document in documents for figure in _same_dates(day, document.figures)]
    if any(weekday.value in _weekday_given(document, figure) for document, figure in same if figure.is_documented):
        return None
    dated = [figure for figure in [day, *(figure for _, figure in same)] if figure.unit == "date-full"]
    days = {day_of(reading).weekday() for f in dated for reading in f.readings if _is_day(day, reading, f)}
    # "Friday, 14 March" may be this year's birthday of someone born on 14 March 1958.
    full = [figure.value for document in documents for figure in document.figures if figure.unit == "date-full"]
    if len(days) != 1 or (day.unit != "date-full" and dated[0].value < max(full) - 365):
        return None
    reason = f"{dated[0].text} is a {_WEEKDAYS[min(days)]}"
    if weekday.value in days:
        return weekday.finding("derived", reason)
    return weekday.finding("wrong", f"{reason}, not a {_WEEKDAYS[int(weekday.value)]}")


def _check_alone(weekday: Figure, claim: Claim, documents: list[Document]) -> Finding | None:
    """Where the documents speak of no weekday, it can only come from one of their dates."""
    if any(document.weekdays or _SPEAKS_OF_WEEKDAYS.search(document.text) for document in documents):
        return None
    known = claim.figures + [figure for document in documents for figure in document.figures]
    dates = claim.rank((figure for figure in known if figure.unit == "date-full"), 3)
    for term in dates:
        if term.cost == dates[0].cost < 1 and day_of(term.value).weekday() == weekday.value:
            return weekday.finding("derived", f"{term.figure.text} is a {_WEEKDAYS[int(weekday.value)]}")
    return weekday.unfound() if dates and dates[0].cost < 1 else None
