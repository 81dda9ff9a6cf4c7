"""Checking dates, weekdays and times of day."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.moments import read_weekdays
from pinose.models.text.exact.reading import Document
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import RELATIVE_DAYS, any_of, cue, language_of, stems
from pinose.models.text.exact.zones import LOCAL, offsets, zones_in

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_RELATIVE = re.compile("|".join(f"({any_of(words)})" for words in RELATIVE_DAYS.values()), re.IGNORECASE)
_REPORTING = cue(
    "sent wrote writ* said says report* messag* e?mail* note* post* dated told as_of schrieb* nachricht écri* escri* mensa* scri*"
)
_CLAUSE = re.compile(r"(?:(?! and | but | und | et | y | e )[^.,;:!?\n])+")
_BEFORE_DATE = re.compile(r",? \(?(?:(?:the|den|der|dem|le|el|il|dia) )?")
_AFTER_DATE = re.compile(
    r" \((?:a )?|,? (?:which )?(?:is|was|falls on|fell on|ist ein|est un|es un|è un|é uma?) (?:a )?|, a "
)
_EVERY_DAY = cue("daily every_?day week(?:day|end)s? mon tues? wed thu(?:rs)? fri sat sun täglich werktag* mo-fr")
_EARLIER = cue(
    "before prior earl* ahead advance notice ago behind vor* früher avant antes antelación prima anticipo antecedência"
)


def _day(ordinal: float) -> date:
    return date.fromordinal(min(max(int(ordinal), 366), 1_500_000))


def is_same_day(figure: Figure, ordinal: float, has_year: bool) -> bool:
    cut = 0 if has_year and figure.unit == "date-full" else 5
    return any(_day(reading).isoformat()[cut:] == _day(ordinal).isoformat()[cut:] for reading in figure.readings)


def stands_in(target: Figure, known: list[Figure]) -> list[Figure]:
    """The known figures that are the same date or time."""
    alike = [figure for figure in known if figure.kind == target.kind]
    if target.kind == "time":
        return [figure for figure in alike if figure.readings & target.readings]
    return [f for f in alike if any(is_same_day(target, reading, f.unit == "date-full") for reading in f.readings)]


def check_date(target: Figure, claim: Claim, documents: list[Document], known: list[Figure]) -> Finding | None:
    same = stands_in(target, known)
    relative = sorted(_relative_days(claim, documents), key=lambda found: -found[0])
    for shared, anchor, word, ordinal in relative:
        reason = f'"{word}" on {anchor.text} is {_written(ordinal, anchor)}'
        if shared == relative[0][0] and not same and is_same_day(target, ordinal, anchor.unit == "date-full"):
            return target.finding("derived", reason)
        is_only_about_it = shared >= max(2, len(claim.stems - stems(target.text)) * 0.6)
        is_reported = _REPORTING.search(claim.text) or _RELATIVE.search(claim.text) or _EARLIER.search(claim.text)
        if same == [anchor] and is_only_about_it and not is_reported and _RELATIVE.fullmatch(word):
            if sum(figure.kind == "date" for figure in claim.figures) == 1:
                return target.finding("wrong", f"{reason}, not {target.text}")
    if same:
        return None
    for start, sign, length in _shifts(claim, known, "date"):
        if is_same_day(target, _shifted(start.value, sign, length), start.unit == "date-full"):
            return target.finding(
                "derived", f"{length.text} {'after' if sign > 0 else 'before'} {start.text} is {target.text}"
            )
    return target.finding("unfound", f"{target.text} is not in the documents")


def _written(ordinal: float, like: Figure) -> str:
    day = _day(ordinal)
    return f"{day.day} {day:%B}" + (f" {day.year}" if like.unit == "date-full" else "")


def _relative_days(claim: Claim, documents: list[Document]) -> Iterator[tuple[int, Figure, str, float]]:
    """Each "yesterday" or "on Friday" under a date: the words that its clause shares with the claim, and its day."""
    for document in documents:
        dates = [figure for figure in document.figures if figure.kind == "date"]
        is_french = dates and language_of(document.text) == "fr"
        for clause in _CLAUSE.finditer(document.text) if dates else []:
            word, weekdays = _RELATIVE.search(clause[0]), read_weekdays(clause[0])
            anchor = next((figure for figure in reversed(dates) if figure.end <= clause.end()), None)
            if not anchor or not (word or weekdays):
                continue
            shared = len(stems(clause[0]) & claim.stems)
            if word and (word[0].lower() != "hier" or is_french):
                yield shared, anchor, word[0], anchor.value + list(RELATIVE_DAYS)[(word.lastindex or 1) - 1]
            for weekday in weekdays[:2] if anchor.start < clause.start() else []:
                named = next((f for f in read_weekdays(document.text[max(0, anchor.start - 20) : anchor.start])), None)
                if named or anchor.unit == "date-full":
                    ahead = (weekday.value - (named.value if named else _day(anchor.value).weekday())) % 7 or 7
                    is_past = re.search(r"\b(?:last|was|were|letzte\w*|dernier|pasado|scorso|passad\w)\b", clause[0])
                    yield shared, anchor, weekday.text, anchor.value + (ahead - 7 or -7 if is_past else ahead)


def _shifts(claim: Claim, known: list[Figure], kind: str) -> Iterator[tuple[Figure, int, Figure]]:
    """The likely ways to move a date or a time by a duration."""
    is_short = ("duration-minute", "duration-hour", "duration-second").__contains__
    lengths = [f for f in known if f.kind == "duration" and f.value < 5000 and (kind == "date" or is_short(f.unit))]
    for start in claim.rank((figure for figure in known if figure.kind == kind), 4):
        for length in claim.rank(lengths, 4):
            if start.cost + length.cost <= 2.5:
                figure = length.parts[0]
                yield start.parts[0], 1, figure
                if _EARLIER.search(f"{claim.text} {claim.question} {' '.join(figure.label)}"):
                    yield start.parts[0], -1, figure


def _shifted(ordinal: float, sign: int, length: Figure) -> float:
    day = _day(ordinal)
    if length.unit in ("duration-month", "duration-year"):
        year, month = divmod(
            12 * day.year + day.month - 1 + sign * round(convert(length.value, length.unit, "duration-month")), 12
        )
        year = min(max(year, 1), 9999)
        return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])).toordinal()
    days = round(convert(length.value, length.unit, "duration-day"))
    if re.search("business|work|werk", length.text, re.IGNORECASE):
        working = [n for n in range(1, 2 * days + 4) if _day(ordinal + sign * n).weekday() < 5]
        days = working[days - 1] if days else 0
    return ordinal + sign * days


def check_weekdays(claim: Claim, documents: list[Document], known: list[Figure]) -> Iterator[Finding]:
    for weekday in read_weekdays(claim.text)[:7]:
        given = {figure.value for document in documents for figure in read_weekdays(document.text)}
        beside = [
            figure
            for figure in claim.figures
            if figure.kind == "date" and _BEFORE_DATE.fullmatch(claim.text, weekday.end, max(figure.start, weekday.end))
        ] or [
            figure
            for figure in claim.figures
            if figure.kind == "date" and _AFTER_DATE.fullmatch(claim.text, figure.end, max(weekday.start, figure.end))
        ]
        if beside:
            dated = [figure for figure in [beside[0], *stands_in(beside[0], known)] if figure.unit == "date-full"]
            days = {
                _day(day).weekday() for figure in dated for day in figure.readings if is_same_day(beside[0], day, True)
            }
            if len(days) == 1 and weekday.value not in given & days and not _says_so(documents, weekday, beside[0]):
                reason = f"{dated[0].text} is a {_WEEKDAYS[days.pop()]}"
                is_right = reason.endswith(_WEEKDAYS[int(weekday.value)])
                yield (
                    weekday.finding("derived", reason)
                    if is_right
                    else weekday.finding("wrong", f"{reason}, not a {weekday.text}")
                )
        elif not given and not any(_EVERY_DAY.search(document.text) for document in documents):
            dates = claim.rank((figure for figure in known if figure.unit == "date-full"), 3)
            meant = [term.parts[0] for term in dates if term.cost == dates[0].cost]
            if day := next((figure for figure in meant if _day(figure.value).weekday() == weekday.value), None):
                yield weekday.finding("derived", f"{day.text} is a {_WEEKDAYS[int(weekday.value)]}")
            elif meant:
                yield weekday.finding("unfound", f"no date in the documents that it may mean is a {weekday.text}")


def _says_so(documents: list[Document], weekday: Figure, day: Figure) -> bool:
    """Whether a document itself gives the date that weekday, rightly or not."""
    return any(
        named.value == weekday.value
        for document in documents
        for figure in stands_in(day, document.figures)
        for named in read_weekdays(document.text[max(0, figure.start - 20) : figure.end + 14])
    )


def check_time(target: Figure, claim: Claim, documents: list[Document], known: list[Figure]) -> Finding | None:
    same = stands_in(target, known)
    if same and not target.zone:
        is_reworded = target.unit == "time-spoken" and same[0].unit != target.unit
        return target.finding("derived", f"{same[0].text} = {target.text}") if is_reworded else None
    day = next((_day(figure.value) for figure in known if figure.unit == "date-full"), None)
    zones = zones_in(" . ".join([claim.text, *(document.text for document in documents)]))[:5]
    sources = same or [term.parts[0] for term in claim.rank((f for f in known if f.kind == "time"), 4)]
    moves = [
        (source, zone, (source.value + there - here) % 1440)
        for source in sources[:4]
        for home in ([source.zone] if source.zone not in ("", LOCAL) else zones)
        for zone in ([target.zone] if target.zone not in ("", LOCAL) else [zone for zone in zones if zone != home])
        for here in offsets(home, day)
        for there in offsets(zone, day)
    ]
    for source, zone, minutes in moves:
        if minutes in target.readings:
            return None if same else target.finding("derived", f"{source.text} is {_clock(minutes)} {zone}")
    if same and moves and all(figure.zone not in ("", LOCAL) for figure in same):
        source, zone, minutes = moves[0]
        # "EST" and "GMT" are loosely used all year, so an hour's difference proves nothing.
        if abs(minutes - source.value) > 60 or source.zone.startswith(("UTC", "Z")):
            return target.finding("wrong", f"{source.text} is {_clock(minutes)} {zone}, not {_clock(source.value)}")
    if same:
        return None
    for start, sign, length in _shifts(claim, known, "time"):
        minutes = sign * convert(length.value, length.unit, "duration-minute")
        if {round(reading + minutes) % 1440 for reading in start.readings} & target.readings:
            return target.finding(
                "derived", f"{length.text} {'after' if sign > 0 else 'before'} {start.text} is {target.text}"
            )
    return target.finding("unfound", f"{target.text} is not in the documents")


def _clock(minutes: float) -> str:
    return f"{int(minutes) // 60:02}:{int(minutes) % 60:02}"
