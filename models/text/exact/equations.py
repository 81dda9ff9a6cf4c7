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
    around = text[max(0, operands[0].start - 8) : operands[0].start] + " " + text[result.end : result.end + 8]
    is_plain = len({(figure.unit, figure.scale) for figure in figures if figure.unit or figure.scale > 1}) <= 1 or (
        result.kind == "money"
        and "*" in signs
        and all(figure.kind in ("", "money") or figure.unit == "duration-day" for figure in figures)
        and len({figure.unit for figure in figures if figure.kind == "money"}) == 1
    )
    is_rounded = abs(value - result.value) < (result.step if value % result.step else 0) or result.hedge
    is_sum = is_spelt or not {"-", "/"} & set(signs)
    if (
        is_plain
        and is_sum
        and not is_rounded
        and not _GOES_ON.search(around)
        and not any(f.others for f in figures if f.step < 1)
    ):
        return result.finding("wrong", f"{written} is {round(value, 4):,.12g}, not {result.text}")
    return None
