"""Time zones, by offset, abbreviation or city."""

import re
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from pinose.models.text.exact.vocabulary import LANGUAGES, any_of

LOCAL = "local time"
_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "IST": 5.5,
    "SGT": 8, "JST": 9, "AEST": 10, "AEDT": 11, "BRT": -3, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6,
    "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip
_REGIONS = {
    "America/New_York": "ET Eastern",
    "America/Chicago": "CT Central",
    "America/Denver": "MT Mountain",
    "America/Los_Angeles": "PT Pacific",
    "Europe/London": "UK",
    "Asia/Kolkata": "India",
}
_OFFSET = r"(?:UTC|GMT) ?(?P<sign>[-+\u2212])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?!\d)"
_NAME = re.compile(rf"{_OFFSET}|[A-Z][^\W\d_]*(?P<second>[ _][A-Z][^\W\d_]+)?")
_STAMP_OFFSET = re.compile(r"(?<=:\d\d:\d\d)[-+][01]\d:[0-5]\d|\+[01]\d:[0-5]\d")
_LEAD = re.compile(r",? \(?(?:(?:in|à|en|a|em|heure de|hora de|ora di|horário de) )?|")
_LOCAL = re.compile(
    r",? \(?" + any_of("(?:your_)?local(?:_time)? your_time ortszeit heure_locale hora_local ora_locale"), re.IGNORECASE
)


@cache
def _places() -> dict[str, str]:
    from babel import Locale

    zones = sorted(
        zone
        for zone in available_timezones()
        if re.match("Europe|America|Asia|Africa|Australia/..|Pacific/(Au|Ho)", zone)
    )
    places = {zone.rpartition("/")[2].replace("_", " "): zone for zone in zones}
    for language in LANGUAGES:
        names = Locale(language).time_zones
        places |= {names[zone]["city"]: zone for zone in zones if "city" in names.get(zone, ())}
    return places | {name: zone for zone, names in _REGIONS.items() for name in names.split()}


def _zone(name: re.Match[str]) -> str:
    first = name[0].removesuffix(name["second"] or "")
    if name["sign"] or first in _HOURS:
        return first
    if name[0].startswith("Central Eu"):
        return "CET"
    return next((place for place in (name[0].replace("_", " "), first) if place in _places()), "")


def zone_after(text: str, position: int) -> tuple[str, int]:
    """The zone of the time that ends there, or "", and where it ends."""
    if stamp := _STAMP_OFFSET.match(text, position):
        return f"UTC{stamp[0]}", stamp.end()
    lead = _LEAD.match(text, position)
    if lead and (name := _NAME.match(text, lead.end())) and (zone := _zone(name)):
        end = name.start() + len(zone)
        return zone, end + (lead[0].endswith("(") and text.startswith(")", end))
    return (LOCAL, position) if _LOCAL.match(text, position) else ("", position)


def zones_in(text: str) -> list[str]:
    return list(dict.fromkeys(zone for name in _NAME.finditer(text) if (zone := _zone(name)) not in ("", "Z")))


def offsets(zone: str, day: date | None) -> set[int]:
    """Minutes ahead of UTC. Without a day, a city has both its winter's and its summer's."""
    if zone in _HOURS:
        return {int(60 * _HOURS[zone])}
    if offset := re.fullmatch(_OFFSET, zone):
        return {(60 * int(offset["hours"]) + int(offset["minutes"] or 0)) * (1 if offset["sign"] == "+" else -1)}
    if zone not in _places():
        return set()
    days = [day] if day else [date(2025, 1, 15), date(2025, 7, 15)]
    noons = [datetime(day.year, day.month, day.day, 12, tzinfo=ZoneInfo(_places()[zone])) for day in days]
    return {(noon.utcoffset() or timedelta()) // timedelta(minutes=1) for noon in noons}
