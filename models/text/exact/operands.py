"""The figures that an amount may be worked out from, and what the sentence suggests doing with them."""

from collections import defaultdict
from functools import cached_property

from pinose.models.text.exact.claim import Claim, Term
from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import ADDING, AVERAGING, COMPARING, DISCOUNT, LEAVING, PERIODS, TAKING

MOST_NUMBERS = 250
MOST_OPERANDS = 10
_TIMES_A_PERIOD = {
    "year": {"quarter": 4, "month": 12, "week": 52, "day": 365},
    "quarter": {"month": 3},
    "month": {"week": 4, "day": 30},
    "week": {"day": 7},
    "day": {"hour": 24},
    "hour": {"minute": 60},
    "minute": {"second": 60},
}


class Operands:
    def __init__(self, target: Figure, claim: Claim, known: list[Figure]) -> None:
        self.target, self.claim, self.known = target, claim, known
        self.wording = f"{claim.text} {claim.question}"
        self.is_share = target.kind == "percent" or target.is_fraction
        self.numbers = [figure for figure in known if figure.is_amount]
        if len(self.numbers) > MOST_NUMBERS:
            self.numbers = [term.figure for term in claim.rank(self.numbers, MOST_NUMBERS)]
        self._rows_of_its_kind = {figure.row for figure in self.numbers if figure.kind == target.kind}
        self.alike = [figure for figure in self.numbers if self.is_share or self._is_alike(figure)]
        self.likeliest = [self.in_unit(term) for term in claim.rank(self.alike, MOST_OPERANDS)]
        self.percents = claim.rank((figure for figure in known if figure.kind == "percent"), 3)
        # What it costs to add, and to subtract.
        self.adding, self.taking = 1.0, 1.5
        if ADDING.search(claim.question):
            self.adding = 0.5
        if TAKING.search(self.wording) or COMPARING.search(claim.question):
            self.taking = 0.5
        if LEAVING.search(claim.text):
            self.taking = 0
        if COMPARING.search(claim.text):
            self.adding, self.taking = 2, 0
        if ADDING.search(claim.text):
            self.adding = 0
        if AVERAGING.search(claim.text):
            self.adding, self.taking = self.adding + 1, self.taking + 1
        if not target.firm and not any(figure.counts(target.noun) or _is_quantity(figure) for figure in known):
            self.adding += 2

    def _is_alike(self, figure: Figure) -> bool:
        """Whether it can be added to something to give the target."""
        if figure.kind == self.target.kind:
            return True
        if figure.kind or _is_quantity(figure):
            return not self.target.kind and figure.kind == "money" and not self.target.noun
        if (figure.noun and self.target.kind == "money") or (not figure.firm and (figure.noun or figure.step < 1)):
            return False
        if figure.column:
            return figure.row not in self._rows_of_its_kind or self.target.kind == "money"
        return figure.row in self._rows_of_its_kind or (self.target.kind == "money" and figure.step < 1)

    def in_unit(self, term: Term) -> Term:
        if self.is_share or term.figure.kind != self.target.kind:
            return term if term.figure.kind or not self._rows_of_its_kind else term._replace(cost=term.cost + 0.5)
        value = convert(term.value, term.figure.unit, self.target.unit)
        # Hours are seldom added to months, or one scale's degrees to another's.
        is_far = value != term.value and (self.target.kind == "temperature" or not 9e-4 < value / term.value < 2e3)
        return term._replace(value=value, cost=term.cost + (4 if is_far else 0))

    def cost_of_taking(self, term: Term) -> float:
        return 0 if term.parts and DISCOUNT.search(" ".join(term.figure.label)) else self.taking

    def cost_of_scaling(self, amount: Figure, factor: Term) -> float:
        """A count goes with the amount beside it, or with the one that is labelled with what it counts."""
        cost = 2.0 * (not amount.kind and self.target.kind not in ("", "money"))
        if not factor.parts:
            return cost + 4 * (self.target.kind == "duration" and not amount.per)
        count = factor.figure
        if any(count.noun in term.figure.stems for term in self.likeliest):
            cost += 3 if count.noun not in amount.stems else 0 if count.is_documented else -1
        if count.is_documented and count.row != amount.row:
            cost += 1 if self.target.kind == "money" else 2
        return cost

    def oversight(self, term: Term) -> float:
        """The cost of leaving out figures that the sentence names; more, if ones that it does not name are used."""
        used = [operand for operand in self.likeliest if operand.figure in term.parts]
        named = [operand.figure for operand in self.likeliest if not operand.cost]
        words = frozenset[str]().union(*(part.stems for part in term.parts))
        if not used or all(figure.stems & self.claim.stems <= words for figure in named):
            return 0
        if len(term.parts) > 2 and any(term.parts == tuple(one.figure for one in group) for _, group in self.groups):
            return 0.5
        if all(operand.cost for operand in used) and len(named) <= 3:
            return 2
        return 1.5 if not self.is_share and any(operand.cost > 0.5 for operand in used) else 0.5

    @cached_property
    def factors(self) -> list[Term]:
        """What an amount may be multiplied or divided by: a count, or the number of its periods in a longer one."""
        stated = [figure for figure in self.claim.figures if figure.is_amount and (figure.unit or figure.noun)]
        countable = [
            figure
            for figure in dict.fromkeys(stated + self.numbers)
            if figure.kind not in ("money", self.target.kind or "money") and figure.value not in (0, 1)
            if figure is not self.target and self.target.firm
        ]
        counts = self.claim.rank(countable, 4)
        factors = list(counts)
        said = _periods(self.wording)
        given = _periods(" ".join(word for term in self.likeliest for word in term.figure.label))
        for long, shorter in _TIMES_A_PERIOD.items():
            for short, times in shorter.items():
                if (long in said and short in given) or (short in said and long in given):
                    factors.append(Term(times, 0.5, f"{times} {short}s", ()))
                for term in counts:
                    if term.figure.unit == f"duration-{long}" and short in given:
                        factors.append(
                            Term(times * term.value, term.cost, f"{times * term.value:g} {short}s ({{}})", term.parts)
                        )
        for term in counts if "day" in said else []:
            if term.figure.unit == "duration-hour" and 24 % term.value == 0:
                factors.append(Term(24 / term.value, term.cost, f"{24 / term.value:g} a day (every {{}})", term.parts))
        return factors[:9]

    def times_quantity(self, price: Term) -> Term | None:
        """A price times the quantity in its own record."""
        others = [figure for figure in self.numbers if figure.row == price.figure.row and figure is not price.figure]
        count = next(filter(_is_quantity, others), None)
        if not count and len(others) == 1 and others[0].kind != price.figure.kind:
            count = others[0]
        if not count or not count.is_documented:
            return None
        return Term(count.value * price.value, price.cost, f"{count.value:g} x {{}}", price.parts)

    @cached_property
    def groups(self) -> list[tuple[float, list[Term]]]:
        """What may be totalled, with its cost: columns, rows, and figures that share a word with the sentence."""
        groups: dict[object, list[Figure]] = defaultdict(list)
        for figure in self.alike:
            if figure.is_documented and not {"total", "subtot"} & {word.lower()[:6] for word in figure.label[:1]}:
                column = figure.row[0], figure.column, figure.kind, figure.noun if not figure.column else ""
                words = sorted(figure.stems & self.claim.stems)
                for key in (column, (figure.row, figure.kind), *((column, word) for word in words)):
                    groups[key].append(figure)
        costs = {term.figure: term.cost for term in self.likeliest}
        groups["named"] = [figure for figure, cost in costs.items() if not cost]
        distinct = [group for group in dict.fromkeys(map(tuple, groups.values())) if 2 <= len(group) <= 40]
        priced = [(0.5 + min(costs.get(figure, 1) for figure in group) / 2, group) for group in distinct]
        return [
            (cost, [self.in_unit(Term(figure.value, 0, "{}", (figure,)))._replace(cost=0) for figure in group])
            for cost, group in sorted(priced, key=lambda pair: pair[0])[:8]
        ]


def _periods(text: str) -> set[str]:
    return {period for period, names in PERIODS.items() if names.search(text)}


def _is_quantity(figure: Figure) -> bool:
    return figure.column.lower().startswith(("qt", "quant", "cant", "menge", "anzahl", "units", "count"))
