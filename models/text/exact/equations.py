"""Checking the sums that a sentence spells out: "3 x $40 + $5 = $125"."""

import re
from collections.abc import Iterator
from itertools import pairwise

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding

_SIGNS = {"+": "+", "plus": "+", "-": "-", "\u2212": "-", "minus": "-", "x": "*", "\u00d7": "*", "*": "*", "times": "*",
          "/": "/", "÷": "/", "divided by": "/", "=": "=", "equals": "=", "is": "=", "makes": "="}  # fmt: skip
_GAP = re.compile(r"(?: [^\W\d]{2,20}|/[^\W\d]{1,10})?? ?(" + "|".join(map(re.escape, _SIGNS)) + r") ?")
_GOES_ON = re.compile(r"[-+*/^\u00d7÷\u2212%]|\b(?:x|of|plus|minus|times)\b")


def check_equations(claim: Claim) -> Iterator[tuple[Figure, list[Figure], Finding]]:
    """Each result, with its operands."""
    operands: list[Figure] = []
    signs: list[str] = []
    for left, right in pairwise(claim.figures):
        gap = _GAP.fullmatch(claim.text[left.end : right.start])
        operands.append(left)
        if gap and _SIGNS[gap[1]] != "=":
            signs.append(_SIGNS[gap[1]])
            continue
        if gap and signs and (finding := _check(claim.text, operands, signs, right, is_spelt=gap[1] == "=")):
            yield right, operands, finding
        operands, signs = [], []


def _check(text: str, operands: list[Figure], signs: list[str], result: Figure, is_spelt: bool) -> Finding | None:
    figures = [*operands, result]
    if any(figure.kind in ("date", "time", "percent") for figure in figures):
        return None
    terms = [operands[0].value]
    for sign, operand in zip(signs, operands[1:], strict=True):
        if sign in "+-":
            terms.append(operand.value if sign == "+" else -operand.value)
        elif sign == "*":
            terms[-1] *= operand.value
        elif operand.value:
            terms[-1] /= operand.value
    value, written = abs(sum(terms)), text[operands[0].start : operands[-1].end]
    low, high = result.bounds()
    if low <= value <= high:
        return result.finding("derived", f"{written} = {result.text}")
    around = f"{text[: operands[0].start][-8:]} {text[result.end : result.end + 8]}"
    # "9 - 5 is 8 hours" may be no sum, and "19 / 4 = 5 boxes" is rounded up.
    is_whole_sum = (is_spelt or not {"-", "/"} & set(signs)) and not _GOES_ON.search(around)
    is_rounded = result.hedge or (value % result.step and abs(value - result.value) < result.step)
    if is_whole_sum and not is_rounded and _needs_no_conversion(figures):
        return result.finding("wrong", f"{written} is {round(value, 4):,.12g}, not {result.text}")
    return None


def _needs_no_conversion(figures: list[Figure]) -> bool:
    """Whether all are in one unit, but for days or nights that multiply a price, and none has two readings."""
    units = {figure.unit for figure in figures} - {""}
    if figures[-1].kind == "money" and not any(figure.per not in ("", "duration-day") for figure in figures):
        units.discard("duration-day")
    is_ambiguous = any(figure.others and figure.step < 1 for figure in figures)
    return len(units) <= 1 and len({figure.scale for figure in figures}) == 1 and not is_ambiguous
