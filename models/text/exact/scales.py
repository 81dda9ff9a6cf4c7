"""Scales that a heading gives for the figures under it, such as "in thousands"."""

import math
import re

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.vocabulary import SCALES, any_of, cue

_BEFORE = r"(?:\b(?:in|en|em) |[(_])(?:[$€£] ?|(?-i:[A-Z]{3})[ _]|usd_|eur_)?"
_NOTES = {
    "billion": (1e9, re.compile(rf"{_BEFORE}{any_of(SCALES[1e9])}|(?<!\d)[$€£] ?bn?\b", re.IGNORECASE)),
    "million": (1e6, re.compile(rf"{_BEFORE}{any_of(SCALES[1e6])}|(?<!\d)[$€£] ?m\b|\(m[$€£]", re.IGNORECASE)),
    "thousand": (1e3, re.compile(rf"{_BEFORE}{any_of(SCALES[1e3])}|[$€£(]'?000s?\b|\bTEUR\b|\([$€£]k|\(k[$€£]", re.I)),
}
_NEVER_SCALED = cue("per pro par por eps price rate ratio margin age employees headcount staff stores")


def _noted(text: str) -> str:
    return next((name for name, (_, note) in _NOTES.items() if note.search(text)), "")


def apply_scales(text: str, figures: list[Figure]) -> None:
    """A column's heading scales the column, a note beside figures their line, and any other note all below it."""
    if not _noted(text):
        return
    columns = {heading: name for heading in {figure.column for figure in figures} if (name := _noted(heading))}
    amounts = [figure for figure in reversed(figures) if figure.kind in ("", "money") and figure.is_amount]
    general = ""
    for line in re.finditer(r"[^\n]+", text):
        in_line = []
        while amounts and amounts[-1].start < line.end():
            in_line.append(amounts.pop())
        noted = "" if any(heading in line[0] for heading in columns) else _noted(line[0])
        general = noted if noted and not in_line else general
        for figure in in_line:
            before = text[line.start() : figure.start][-80:]
            name = columns.get(figure.column) or (
                "" if _NEVER_SCALED.search(f"{before} {figure.column}") else noted or general
            )
            if name and figure.scale == 1 and figure.firm:
                figure.scale, figure.text = _NOTES[name][0], f"{figure.text} {name}"
                figure.value, figure.others, figure.is_scaled_by_heading = figure.value * figure.scale, (), True


def _with_its_digits(target: Figure, known: list[Figure]) -> list[Figure]:
    digits = target.value / target.scale
    return [f for f in known if f.is_scaled_by_heading and math.isclose(f.value / f.scale, digits)]


def has_digits_of(target: Figure, known: list[Figure]) -> bool:
    """Whether it copies a scaled figure as it is printed, which is right under a heading of its own."""
    return target.scale == 1 and bool(_with_its_digits(target, known))


def check_scale(target: Figure, claim: Claim, known: list[Figure]) -> Finding | None:
    """An amount of money is wrong if it has a scaled figure's digits, and another scale or none."""
    for figure in _with_its_digits(target, known) if target.kind == "money" and not _noted(claim.text) else []:
        if target.scale != figure.scale and figure.stems & (claim.stems | claim.asked):
            return target.finding("wrong", f"the documents give {figure.text}, not {target.text}")
    return None
