"""Working an amount out from other figures, in few steps, where a match is unlikely to be chance."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations, product

from pinose.models.text.exact.claim import Claim, Term
from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import ADDING, AVERAGING, COMPARING, PERIODS, TAKING

OPERANDS = 10
FEW_OPERANDS = 5
"""For the longer formulas."""
HIGHEST_COST = 4.0
HIGHEST_CHANCE = 0.2
_NOT_AMOUNTS = ("date", "time", "name", "percent")
_TIMES_A_PERIOD = [
    ("year", "month", 12), ("year", "week", 52), ("year", "day", 365), ("year", "quarter", 4), ("quarter", "month", 3),
    ("month", "day", 30), ("month", "week", 4), ("week", "day", 7),
]  # fmt: skip


def derive(target: Figure, claim: Claim, known: list[Figure], highest_cost: float = HIGHEST_COST) -> Term | None:
    """The cheapest term that gives the target, unless terms as cheap would give most values near it."""
    search = _Search(target, claim, known)
    value, (low, high) = target.value, target.bounds()
    terms = search.shares() if target.kind == "percent" else search.amounts()
    near = [term for term in terms if 0.6 * value <= term.value <= 1.4 * value and term.cost <= highest_cost]
    near = [term._replace(cost=term.cost + search.oversight(term)) for term in near]
    best = min((term for term in near if low <= term.value <= high), key=lambda term: term.cost, default=None)
    if not best or best.cost > highest_cost or not value:
        return None
    # A round target could only have been hit by a round rival.
    width = max(high - low, target.step)
    grid = max(width, min(target.roundness, value / 10) if target.roundness > target.step else 0)
    rivals = {
        round(steps)
        for term in near
        if term.cost <= best.cost and abs((steps := (term.value - value) / grid) - round(steps)) * grid <= width / 2
    }
    chance = len(rivals - {0}) * grid / (0.8 * value)
    return best if chance <= HIGHEST_CHANCE * (1.5 - best.cost / HIGHEST_COST) else None


def _join(value: float, cost: float, form: str, *terms: Term) -> Term:
    parts: tuple[Figure, ...] = ()
    for term in terms:
        cost += term.cost
        parts += term.parts
    if len(set(parts)) < len(parts) and "/" not in form and form.count("{}") == len(terms):
        cost += 1
    return Term(value, cost, form.format(*(term.form for term in terms)), parts)


def _apart(first: Term, second: Term) -> float:
    """The cost of combining cells that share neither a row nor a column."""
    a, b = first.parts[-1], second.parts[-1]
    return 1.5 if a.column and b.column and a.column != b.column and a.row != b.row and a.kind != "money" else 0


class _Search:
    def __init__(self, target: Figure, claim: Claim, known: list[Figure]) -> None:
        self.target, self.claim, self.known = target, claim, known
        self.wording = f"{claim.text} {claim.question}"
        compares = bool(COMPARING.search(claim.text))
        self.adding = 0 if ADDING.search(claim.text) else 2 if compares else 0.5 if ADDING.search(claim.question) else 1
        self.taking = 0 if compares else 0.5 if TAKING.search(self.wording) or COMPARING.search(claim.question) else 1.5
        self.numbers = [figure for figure in known if figure.kind not in _NOT_AMOUNTS and not figure.is_year]
        self.alike = [figure for figure in self.numbers if target.kind == "percent" or self._is_alike(figure)]
        self.operands = [self._in_unit(term) for term in claim.rank(self.alike, OPERANDS)]
        self.percents = claim.rank((figure for figure in known if figure.kind == "percent"), 3)

    def _is_alike(self, figure: Figure) -> bool:
        """Whether it can be added to something to give the target."""
        if figure.kind == self.target.kind:
            return bool(figure.kind) or figure.firm or bool(figure.noun)
        is_bare = not figure.kind and figure.firm and not figure.noun
        return is_bare and (self.target.kind == "money" or bool(figure.column)) and not _is_quantity(figure)

    def _in_unit(self, term: Term) -> Term:
        figure = term.parts[0]
        if self.target.kind == "percent" or figure.kind != self.target.kind:
            return term
        return term._replace(value=convert(term.value, figure.unit, self.target.unit))

    def oversight(self, term: Term) -> float:
        """The cost of using figures that the sentence does not name, in place of ones that it does."""
        used = frozenset().union(*(part.stems for part in term.parts))
        free = [operand.parts[0] for operand in self.operands if operand.cost == 0 and operand.parts[0].row[0] >= 0]
        if all(figure.stems & self.claim.stems <= used for figure in free):
            return 0
        return 1.5 if any(operand.cost > 0.5 and operand.parts[0] in term.parts for operand in self.operands) else 0.5

    def amounts(self) -> Iterator[Term]:
        few, factors = self.operands[:FEW_OPERANDS], self._factors()
        lines = [line for operand in self.operands if (line := self._line(operand))]
        products = [_join(n.value * a.value, 0, "{} x {}", n, a) for n in factors for a in few if n.parts != a.parts]
        pairs = list(self._sums_and_differences(combinations(self.operands, 2)))
        totals = list(self._totals())
        yield from (*lines, *products, *pairs, *totals, *self._spans())
        yield from self._sums_and_differences(combinations(lines[:FEW_OPERANDS], 2))
        for line, a in product(lines[:3] + _cheapest(products, 6), few):
            if a.parts[0] not in line.parts:
                yield from self._sums_and_differences([(line, a)], 0.5)
        for first, second in combinations(_cheapest(products, 6), 2):
            if not set(first.parts) & set(second.parts):
                yield from self._sums_and_differences([(first, second)], 0.5)
        for a, b, c in combinations(few, 3):
            yield _join(a.value + b.value + c.value, self.adding + 0.5, "{} + {} + {}", a, b, c)
            for x, y, z in ((a, b, c), (b, c, a), (c, a, b)):
                yield _join(x.value - y.value - z.value, self.taking + 0.5, "{} - {} - {}", x, y, z)
                yield _join(x.value + y.value - z.value, min(self.taking, self.adding) + 1, "{} + {} - {}", x, y, z)
        subtotals = [term._replace(form=f"({term.form})") for term in _cheapest(pairs + totals, 6)]
        for n in factors:
            yield from (_join(n.value * sub.value, 0.5, "{} x {}", n, sub) for sub in subtotals)
            yield from (_join(a.value / n.value, 1, "{} / {}", a, n) for a in few + subtotals[:2] if a.parts != n.parts)
            if n.parts and n.value > 2 and n.cost <= 0.5:  # The first at one price, and the rest at another.
                rest = Term(n.value - 1, n.cost, f"{n.value - 1:g}", n.parts)._replace(form=f"({{}} - 1)")
                for a, b in permutations(few[:3], 2):
                    yield _join(a.value + rest.value * b.value, 1, "{} + {} x {}", a, rest, b)
        for p, a in product(self.percents, few + subtotals[:3] + _cheapest(products + lines, 3)):
            extra = 0.5 * (len(a.parts) > 1)
            yield _join(a.value * p.value / 100, extra, "{} of {}", p, a)
            yield _join(a.value * (1 + p.value / 100), extra + 0.5, "{} + {}", a, p)
            yield _join(a.value * (1 - p.value / 100), extra + 0.5, "{} - {}", a, p)
        yield from self._rates()

    def _sums_and_differences(
        self, pairs: "Iterator[tuple[Term, Term]] | list[tuple[Term, Term]]", cost: float = 0
    ) -> Iterator[Term]:
        for a, b in pairs:
            extra = cost + _apart(a, b)
            yield _join(a.value + b.value, extra + self.adding, "{} + {}", a, b)
            high, low = (a, b) if a.value > b.value else (b, a)
            yield _join(high.value - low.value, extra + self.taking, "{} - {}", high, low)

    def _factors(self) -> list[Term]:
        """What an amount may be multiplied or divided by."""
        stated = [
            figure for figure in self.claim.figures if figure is not self.target and figure.kind not in _NOT_AMOUNTS
        ]
        counts = [
            figure
            for figure in dict.fromkeys(stated + self.numbers)
            if figure.kind != "money" and figure.value not in (0, 1) and not figure.is_year
            and (figure.kind != self.target.kind or not figure.kind)
        ]  # fmt: skip
        ranked = self.claim.rank(counts, 4)
        factors = [term._replace(cost=term.cost + (term.parts[0].row[0] >= 0)) for term in ranked]
        said = {unit.partition("-")[2] for unit, names in PERIODS.items() if names.search(self.wording)}
        labels = " ".join(word for term in self.operands for word in term.parts[0].label)
        given = {unit.partition("-")[2] for unit, names in PERIODS.items() if said and names.search(labels)}
        for long, short, times in _TIMES_A_PERIOD:
            if (long in said and short in given) or (short in said and long in given):
                factors.append(Term(times, 0.5, f"{times} {short}s", ()))
            for term in ranked:
                if term.parts[0].unit == f"duration-{long}" and short in given:
                    factors.append(Term(times * term.value, term.cost + 0.5, f"{times * term.value:g} {short}s", ()))
        return factors[:7]

    def _line(self, price: Term) -> Term | None:
        """A price times the quantity in its own record."""
        figure = price.parts[0]
        counts = [other for other in self.numbers if other.row == figure.row and other is not figure]
        count = next(filter(_is_quantity, counts), None)
        if not count and len(counts) == 1 and counts[0].kind != figure.kind:
            count = counts[0]
        if not count or figure.row[0] < 0:
            return None
        return Term(count.value * price.value, price.cost, f"{count.value:g} x {{}}", price.parts)

    def _totals(self) -> Iterator[Term]:
        """The sums and means of columns, of rows, and of the figures that share a word with the sentence."""
        groups: dict[object, list[Figure]] = defaultdict(list)
        for figure in self.alike:
            if figure.row[0] >= 0 and "total" not in (figure.stems - {figure.column[:5].lower()}):
                column = figure.row[0], figure.column, figure.kind
                for key in (
                    column,
                    (figure.row, figure.kind),
                    *((column, word) for word in sorted(figure.stems & self.claim.stems)),
                ):
                    groups[key].append(figure)
        costs = {term.parts[0]: term.cost for term in self.operands}
        groups["named"] = [figure for figure, cost in costs.items() if cost == 0]
        distinct = [group for group in dict.fromkeys(map(tuple, groups.values())) if 2 <= len(group) <= 40]
        for group in sorted(distinct, key=lambda group: min(costs.get(figure, 2) for figure in group))[:8]:
            cost = min(costs.get(figure, 2) for figure in group) + 0.5
            terms = [self._in_unit(Term(figure.value, 0, "{}", (figure,))) for figure in group]
            total = _join(
                sum(term.value for term in terms), cost + self.adding, " + ".join(["{}"] * len(terms)), *terms
            )
            yield total
            if AVERAGING.search(self.wording):
                yield Term(total.value / len(group), cost, f"({total.form}) / {len(group)}", total.parts)
            lines = [self._line(term) or term for term in terms] if len(terms) <= 10 else terms
            if lines != terms:
                yield _join(
                    sum(line.value for line in lines), cost + self.adding, " + ".join(["{}"] * len(lines)), *lines
                )

    def _spans(self) -> Iterator[Term]:
        """The time between two times, dates or years."""
        if self.target.kind not in ("duration", ""):
            return
        for kind, unit in (("time", "duration-minute"), ("date", "duration-day"), ("", "duration-year")):
            moments = [figure for figure in self.known if figure.kind == kind and (kind or figure.is_year)]
            if kind and not self.target.kind:
                continue
            for a, b in permutations(self.claim.rank(moments, 6), 2):
                first, last = a.parts[0], b.parts[0]
                length = b.value - a.value
                overnight = kind == "time" and length < 0 and first.row == last.row and first.start < last.start
                length += (720 if last.others and length > -720 else 1440) * overnight
                if length > 0 and (kind != "date" or first.unit == last.unit):
                    cost = 0.5 * (first.row != last.row)
                    yield _join(convert(length, unit, self.target.unit), cost, "from {} to {}", a, b)
                    if self.target.unit == "duration-day" == unit and "day" in self.target.text:
                        yield _join(length + 1, cost + 1, "from {} to {} inclusive", a, b)

    def _rates(self) -> Iterator[Term]:
        """Quotients and products of unlike things: a ratio, a speed, a price for each."""
        for a, b in permutations(self.claim.rank(self.numbers, FEW_OPERANDS), 2):
            first, second = a.parts[0], b.parts[0]
            if b.value and first.kind == second.kind and not self.target.kind:
                is_ratio = (
                    self.target.noun in ("tim", "time", "mal", "fois", "vec", "volt", "vez") or not self.target.firm
                )
                value = convert(a.value, first.unit, second.unit) / b.value
                yield _join(value, (0.5 if is_ratio else 2) + _apart(a, b), "{} / {}", a, b)
            elif b.value and first.kind != self.target.kind != "money" and first.kind:
                yield _join(a.value / b.value, 2, "{} / {}", a, b)

    def shares(self) -> Iterator[Term]:
        for a, b in permutations(self.operands[:8], 2):
            first, second = a.parts[0], b.parts[0]
            if first.kind == second.kind and b.value:
                part, cost = convert(a.value, first.unit, second.unit), _apart(a, b)
                yield _join(100 * part / b.value, cost + 0.5, "{} / {}", a, b)
                yield _join(
                    100 * abs(part - b.value) / b.value,
                    cost + self.taking + 0.5 * (first.start < second.start),
                    "the change from {} to {}",
                    b,
                    a,
                )
                yield _join(100 * part / (part + b.value), cost + 1.5, "the share of {} beside {}", a, b)
        for total, a in product(_cheapest(list(self._totals()), 3), self.operands[:FEW_OPERANDS]):
            if total.value and a.parts[0] in total.parts:
                yield Term(100 * a.value / total.value, a.cost + 1, f"{{}} / {total.value:,.10g} (the total)", a.parts)
        yield from (_join(100 - p.value, 1, "100% - {}", p) for p in self.percents)
        yield from self._sums_and_differences(combinations(self.percents, 2))


def _cheapest(terms: list[Term], most: int) -> list[Term]:
    return sorted(terms, key=lambda term: term.cost)[:most]


def _is_quantity(figure: Figure) -> bool:
    return figure.column.lower().startswith(("qt", "quant", "cant", "menge", "anzahl", "units", "count"))
