"""Checking times of day, in one time zone or between two."""

import re

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.days import day_of, shift_found, shifts
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.reading import Document
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.zones import LOCAL, offsets, zones_in

_HOURS = re.compile(r"(?<![\d:-])(\d\d?)(?::\d\d)?[-\u2013](\d\d?)(?![\d-])")


def check_time(target: Figure, claim: Claim, documents: list[Document], known: list[Figure]) -> Finding | None:
    times = [figure for figure in known if figure.kind == "time"]
    same = [figure for figure in times if figure.readings & target.readings]
    if same and not target.zone:
        meant = claim.rank(same)[0]
        is_reworded = target.unit == "time-spoken" and meant.figure.unit != target.unit
        return claim.derived(target, meant._replace(value=target.value)) if is_reworded else None
    moves = _moves(target, [term.figure for term in claim.rank(same or times, 4)], claim, documents, known)
    for source, zone, minutes in moves:
        if minutes in target.readings:
            return None if same else target.finding("derived", f"{source.text} is {_clock(minutes)} {zone}")
    if same and moves and all(figure.zone not in ("", LOCAL) for figure in same):
        source, zone, minutes = moves[0]
        # "EST" and "CET" are loosely used all year, so an hour between them and a city proves nothing.
        if abs(minutes - source.value) > 61 or source.zone.startswith(("UTC", "Z")):
            return target.finding("wrong", f"{source.text} is {_clock(minutes)} {zone}, not {_clock(source.value)}")
    if same:
        return None
    for start, sign, length in shifts(claim, known, "time"):
        shift = sign * convert(length.value, length.unit, "duration-minute")
        if {round(reading + shift) % 1440 for reading in start.readings} & target.readings:
            return shift_found(target, start, sign, length)
    # "Open 9-5" and "14 h" give hours that were not read as times.
    hours = [f.value for f in known if f.unit in ("", "duration-hour") and f.value <= 24 and not (f.noun or f.column)]
    hours += [int(hour) for document in documents for span in _HOURS.findall(document.text) for hour in span]
    return None if any(hour * 60 % 720 == target.value % 720 for hour in hours) else target.unfound()


def _moves(
    target: Figure, sources: list[Figure], claim: Claim, documents: list[Document], known: list[Figure]
) -> list[tuple[Figure, str, float]]:
    """Each source as a time in the target's zone. Where either names no zone, in any zone that is spoken of."""
    day = next((day_of(figure.value) for figure in known if figure.unit == "date-full"), None)
    claimed = zones_in(claim.text)
    zones = list(dict.fromkeys(claimed + [zone for document in documents for zone in document.zones]))[:5]
    return [
        (source, zone, (int(source.value) + there - here) % 1440)
        for source in sources
        for home in ([source.zone] if source.zone not in ("", LOCAL) else zones)
        for zone in ([target.zone] if target.zone not in ("", LOCAL) else [zone for zone in zones if zone != home])
        for here in offsets(home, day)
        for there in offsets(zone, day)
    ]


def _clock(minutes: float) -> str:
    return f"{int(minutes) // 60:02}:{int(minutes) % 60:02}"
