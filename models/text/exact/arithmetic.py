"""Working an amount out from other figures, where a match is unlikely to be chance."""

import math

from pinose.models.text.exact.claim import Claim, Term
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.formulas import amounts, shares
from pinose.models.text.exact.operands import Operands
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import COMPARING, LEAVING, TIMES, TOTALLING

HIGHEST_COST = 4.0
HIGHEST_CHANCE = 0.3
"""For a term that costs nothing. It falls as the cost rises."""


def restate(target: Figure, claim: Claim, known: list[Figure]) -> Finding | None:
    """From a figure that gives the target when it is rounded or converted."""
    low, high = target.bounds()
    values = {figure: abs(value) for figure in known if (value := _as(figure, target)) is not None}
    ranked = claim.rank(values)
    match = next((term for term in ranked if low <= values[term.figure] <= high), None)
    if not match or target.is_year:
        return None
    figure, meant = match.figure, ranked[0].figure
    lead = len(meant.stems & claim.stems) - len(figure.stems & claim.stems)
    is_in_line = bool(figure.column) and (figure.column == meant.column or figure.row == meant.row)
    is_only_one = sum(other.kind == target.kind and not other.is_year for other in claim.figures) == 1
    if match.cost and is_only_one and meant.kind == figure.kind and lead > (0 if is_in_line else 1):
        return target.finding("unfound", f"{target.text} matches {claim.show(match)}, not {claim.show(ranked[0])}")
    return claim.derived(target, match._replace(value=values[figure]))


def _as(figure: Figure, target: Figure) -> float | None:
    """Its value in the target's unit, if it can have one."""
    if figure.is_year or (not figure.firm and figure.value == 1):
        return None
    if target.is_fraction:
        return figure.value / 100 if figure.kind == "percent" else None
    if target.kind == "percent" and not figure.kind and figure.value < 1:
        return figure.value * 100
    if figure.kind == target.kind == "digital":
        powers = round(math.log(convert(1, figure.unit, target.unit), 1000))
        in_powers_of_two = convert(figure.value, figure.unit, target.unit) * 1.024**powers
        if math.isclose(in_powers_of_two, target.value):
            return in_powers_of_two
    if figure.kind == target.kind:
        return convert(figure.signed, figure.unit, target.unit) if target.firm or target.unit else None
    if target.unit == "money-cent" and not figure.kind:
        return figure.value * 100
    is_bare = {figure.kind, target.kind} == {"", "money"} or (not figure.kind and bool(figure.column))
    is_changed = figure.value != target.value or figure.is_scaled_by_heading
    return figure.value if is_bare and target.firm and is_changed else None


def derive(target: Figure, claim: Claim, known: list[Figure], is_due: bool) -> Term | None:
    """The cheapest term that gives the target, unless terms as cheap give too many of the values near it.

    `is_due`: it is unfound otherwise. If not, only what the sentence plainly says that it works out is tried.
    """
    is_ratio = target.noun in TIMES or (target.step < 1 and not target.firm)
    is_cued = is_ratio or any(words.search(claim.text) for words in (TOTALLING, COMPARING, LEAVING))
    if not is_due and (not is_cued or target.is_year or target.value == 1):
        return None
    # With no word of a calculation, a small count or measure is more often invented than worked out.
    is_plain = not is_cued and target.kind not in ("money", "percent", "duration") and target.value < 100 * target.step
    highest_cost = 1 if not is_due else 1.5 if is_plain else HIGHEST_COST + 3 * target.is_precise
    operands = Operands(target, claim, known)
    value, (low, high) = target.value, target.bounds()
    if target.kind == "percent" or target.is_fraction:
        terms = [term._replace(value=term.value / (100 if target.is_fraction else 1)) for term in shares(operands)]
    else:
        terms = list(amounts(operands))
    near = [
        term._replace(cost=term.cost + operands.oversight(term))
        for term in terms
        if 0.6 * value < term.value < 1.4 * value and term.cost <= highest_cost
    ]
    matches = [
        term._replace(cost=term.cost + _cost_of_rounding(term, target)) for term in near if low <= term.value <= high
    ]
    best = min(matches, key=lambda term: (term.cost, abs(term.value - value)), default=None)
    if not best or best.cost > highest_cost:
        return None
    # Only a round rival could have hit a round target.
    width = target.step if abs(best.value - value) < 1e-9 and target.hedge != "about" else max(high - low, target.step)
    grid = max(width, min(target.roundness, value / 10))
    places = [(term.value - value) / grid for term in near if term.cost <= best.cost]
    rivals = {round(place) for place in places if abs(place - round(place)) * grid <= width / 2} - {0}
    chance = max(len(rivals) - (best.cost <= 0.5), 0) * grid / (0.8 * value)
    if best.cost > 1:  # Even with no rival, a small or round value is easily hit.
        chance += grid / value * (best.cost - 1) / 3
    return best if chance <= HIGHEST_CHANCE * max(1 - best.cost / HIGHEST_COST / 1.5, 0.15) else None


def _cost_of_rounding(term: Term, target: Figure) -> float:
    """A sum is taken to be exact, unless the sentence rounds it openly."""
    if abs(term.value - target.value) <= 1e-6 * target.value:
        return 0
    if target.kind == "percent" or target.is_fraction:
        return 2 * (target.value < 10 * target.step)
    if "x" not in term.form and any(part.unit == target.unit and part.value < target.step / 2 for part in term.parts):
        return HIGHEST_COST
    if target.hedge == "about" or target.scale > 1 or target.step < 1:
        return 0.5 * (len(term.parts) - 2 + bool(term.cost))
    return 1 if target.hedge or "/" in term.form else 2.5
