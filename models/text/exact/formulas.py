"""The few hundred terms that are tried for an amount or a share."""

from collections.abc import Iterable, Iterator
from itertools import combinations, permutations, product

from pinose.models.text.exact.claim import Term, cheapest
from pinose.models.text.exact.operands import Operands
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import AVERAGING, TIMES, cue, stems

FEW = 5
"""How many operands the longer formulas are tried on."""
_FIRST = cue("first erste* premi[eè]re? primer* prim[oa] primeir*")
_FURTHER = cue("addition* further extra subsequent thereafter weitere* supplémentaire* suivant* adicional* successiv*")
_POINTS = stems("points pp punkte prozentpunkte puntos punti pontos")
_EACH = cue("per each apiece every works?_out pro je jede* par chacun* cada ciascun* por")


def _join(value: float, cost: float, form: str, *terms: Term) -> Term:
    parts = sum((term.parts for term in terms), ())
    return Term(
        value, max(cost + sum(term.cost for term in terms), 0), form.format(*(term.form for term in terms)), parts
    )


def _sum(terms: list[Term], cost: float) -> Term:
    return _join(sum(term.value for term in terms), cost, " + ".join(["{}"] * len(terms)), *terms)


def _apart(first: Term, second: Term) -> float:
    """The cost of combining figures that have neither a row nor a column in common."""
    a, b = first.figure, second.figure
    if a.unit != b.unit and a.kind == b.kind and (first.cost or second.cost):
        return 1
    if a.row == b.row or a.kind == b.kind == "money":
        return 0
    if a.column and b.column:
        return 1.5 * (a.column != b.column)
    return 1.0 * (not a.kind and a.noun != b.noun and bool(first.cost or second.cost))


def _sums_and_differences(operands: Operands, pairs: Iterable[tuple[Term, Term]], cost: float = 0) -> Iterator[Term]:
    for a, b in pairs:
        if not set(a.parts) & set(b.parts):
            high, low = (a, b) if a.value > b.value else (b, a)
            extra = cost + _apart(a, b)
            yield _join(a.value + b.value, extra + operands.adding, "{} + {}", a, b)
            yield _join(high.value - low.value, extra + operands.cost_of_taking(low), "{} - {}", high, low)


def amounts(operands: Operands) -> Iterator[Term]:
    few = operands.likeliest[:FEW]
    lines = [line for price in few if (line := operands.times_quantity(price))]
    pairs = list(_sums_and_differences(operands, combinations(operands.likeliest, 2)))
    totals = list(_totals(operands))
    products = list(_products(operands))
    yield from (*lines, *pairs, *totals, *products, *_of_several(operands), *_quotients(operands))
    yield from (*_at_a_rate(operands), *_spans(operands), *_rates(operands))
    if operands.target.noun in _POINTS:
        yield from _sums_and_differences(operands, combinations(operands.percents, 2))
    multiples = lines + cheapest(products, 6)
    yield from _sums_and_differences(operands, combinations(lines, 2))
    yield from _sums_and_differences(operands, [*combinations(multiples, 2), *product(multiples, few)], 0.5)
    subtotals = [term._replace(form=f"({term.form})") for term in cheapest(pairs + totals, 6)]
    for n, a in product(operands.factors, subtotals):
        if not {*n.parts} & {*a.parts}:
            cost = 0.5 + max(operands.cost_of_scaling(part, n) for part in a.parts)
            yield _join(n.value * a.value, cost, "{} x {}", n, a)
            yield _join(a.value / n.value, cost + 0.5, "{} / {}", a, n)
    for p, a in product(operands.percents * operands.target.firm, few + subtotals[:3] + cheapest(multiples, 3)):
        cost = 0.5 * (len(a.parts) > 1)
        yield _join(a.value * p.value / 100, cost, "{} of {}", p, a)
        yield _join(a.value * (1 + p.value / 100), cost + (not operands.cost_of_taking(p)), "{} + {}", a, p)
        yield _join(a.value * (1 - p.value / 100), cost + operands.cost_of_taking(p) / 2, "{} - {}", a, p)


def _products(operands: Operands) -> Iterator[Term]:
    """With one price for the first and another for each further one, only so."""
    first, further = (
        next((term for term in operands.likeliest if words.search(" ".join(term.figure.label))), None)
        for words in (_FIRST, _FURTHER)
    )
    tiers = (first, further) if first and further and first != further else None
    for n in operands.factors:
        if tiers and n.parts:
            value = tiers[0].value + (n.value - 1) * tiers[1].value
            yield _join(value, 0, "{} + ({} - 1) x {}", tiers[0], n, tiers[1])
        for a in operands.likeliest[:FEW]:
            if n.parts != a.parts and a not in (tiers or ()):
                yield _join(n.value * a.value, operands.cost_of_scaling(a.figure, n), "{} x {}", n, a)


def _quotients(operands: Operands) -> Iterator[Term]:
    """An amount for each of some things, and then for another number of them."""
    is_for_each = operands.target.per or _EACH.search(operands.claim.text)
    wanted = [n for n in operands.factors if n.parts and not n.figure.is_documented][:2]
    for a, given in product(operands.likeliest[:FEW], operands.factors):
        if a.parts != given.parts:
            cost = operands.cost_of_scaling(a.figure, given)
            yield _join(a.value / given.value, cost + (not is_for_each), "{} / {}", a, given)
            for n in wanted if given.parts and given.figure.is_documented else []:
                if n.figure.unit == given.figure.unit and n.value != given.value:
                    each = given._replace(cost=given.cost / 2)
                    yield _join(a.value * n.value / given.value, min(cost, 0), "{} x {} / {}", a, n, each)


def _at_a_rate(operands: Operands) -> Iterator[Term]:
    """An amount for each kilogram or hour, times a number of them in any unit."""
    for a in operands.likeliest[:FEW]:
        if a.figure.per:
            measures = (figure for figure in operands.known if figure.kind == a.figure.per.partition("-")[0])
            for n in operands.claim.rank((figure for figure in measures if not figure.per and figure.is_amount), 3):
                yield _join(convert(n.value, n.figure.unit, a.figure.per) * a.value, 0, "{} x {}", n, a)


def _of_several(operands: Operands) -> Iterator[Term]:
    """Three operands with any signs, or four for a target with many digits."""
    is_precise = operands.target.is_precise
    groups: list[tuple[Term, ...]] = [*combinations(operands.likeliest[: FEW + 2 * is_precise], 3)]
    groups += combinations(operands.likeliest[: 6 * is_precise], 4)
    for group in groups:
        first, *rest = sorted(group, key=lambda term: -term.value)
        whole = _join(0, 0.5 + sum(_apart(first, term) for term in rest), "", first, *rest)
        choices = [((term.value, " + {}", 0.0), (-term.value, " - {}", operands.cost_of_taking(term))) for term in rest]
        for signed in product(*choices):
            values, forms, costs = zip(*signed, strict=True)
            cost = operands.adding if " - {}" not in forms else max(costs) + 0.5 * (" + {}" in forms)
            yield Term(first.value + sum(values), whole.cost + cost, "{}" + "".join(forms), whole.parts)


def _totals(operands: Operands) -> Iterator[Term]:
    for cost, terms in operands.groups:
        total = _sum(terms, cost + operands.adding)
        yield total
        if AVERAGING.search(operands.wording):
            yield Term(total.value / len(terms), cost - 0.5, f"({total.form}) / {len(terms)}", total.parts)
        if len(terms) <= 10:
            yield _sum([operands.times_quantity(term) or term for term in terms], total.cost)


def _spans(operands: Operands) -> Iterator[Term]:
    """The time between two times, dates or years."""
    target = operands.target
    kinds = {"time": "duration-minute", "date": "duration-day", "": "duration-year"}
    for kind, unit in kinds.items() if target.kind == "duration" else [("", "")] if not target.kind else []:
        moments = [figure for figure in operands.known if figure.kind == kind and (kind or figure.is_year)]
        ranked = operands.claim.rank(moments, 6)
        for a, b in permutations(ranked, 2):
            length, is_one_row = b.value - a.value, a.figure.row == b.figure.row
            if kind == "time" and length < 0 and is_one_row and a.figure.start < b.figure.start:
                length += 720 if b.figure.others and length > -720 else 1440
            if length > 0 and (kind != "date" or a.figure.unit == b.figure.unit):
                cost = 0.5 * (not is_one_row) + (not unit) + 2 * (min(a.cost, b.cost) > ranked[0].cost)
                yield _join(convert(length, unit, target.unit), cost, "from {} to {}", a, b)
                if target.unit == unit == "duration-day":
                    yield _join(length + 1, cost + 1, "from {} to {} inclusive", a, b)
    if target.is_year:
        years = operands.claim.rank((figure for figure in operands.known if figure.is_year), 3)
        lengths = operands.claim.rank((figure for figure in operands.known if figure.unit == "duration-year"), 3)
        yield from _sums_and_differences(operands, product(years, lengths))


def _rates(operands: Operands) -> Iterator[Term]:
    """A ratio, or how many of one thing another makes; and a speed, or the time that it takes."""
    target = operands.target
    for a, b in permutations(operands.claim.rank(operands.numbers, FEW), 2):
        first, second = a.figure, b.figure
        if b.value and first.kind == second.kind and not target.kind:
            cost = 0 if target.noun in TIMES or not target.noun else 1.5
            yield _join(convert(a.value, first.unit, second.unit) / b.value, cost + _apart(a, b), "{} / {}", a, b)
        elif b.value and (first.kind, second.kind, target.kind) == ("length", "duration", "speed"):
            speed = convert(a.value, first.unit, "length-meter") / convert(b.value, second.unit, "duration-second")
            yield _join(convert(speed, "speed-meter-per-second", target.unit), 0, "{} / {}", a, b)
        elif b.value and first.kind == second.kind != target.kind == "duration":
            yield _join(a.value / b.value, 1.5, "{} / {}", a, b)


def shares(operands: Operands) -> Iterator[Term]:
    for a, b in permutations(operands.likeliest[:8], 2):
        first, second = a.figure, b.figure
        if first.kind == second.kind and b.value:
            part, cost = convert(a.value, first.unit, second.unit), _apart(a, b)
            change, backwards = abs(part - b.value), 0.5 * (first.start < second.start)
            # The whole is the greatest of its kind, and is seldom named.
            is_whole = b.value == max(term.value for term in operands.likeliest if term.figure.unit == second.unit)
            whole = b._replace(cost=min(b.cost, 0.5)) if is_whole else b
            yield _join(100 * part / b.value, cost + 0.5 * (first.row != second.row), "{} / {}", a, whole)
            yield _join(100 * change / b.value, cost + operands.taking + backwards, "the change from {} to {}", b, a)
    for (cost, terms), a in product(operands.groups[:4], operands.likeliest[:FEW]):
        total = _sum(terms, 0)
        if total.value and a.figure in total.parts and len({part.unit for part in total.parts}) == 1:
            yield Term(100 * a.value / total.value, cost + a.cost, f"{{}} / {total.value:,.10g} (the total)", a.parts)
    yield from (_join(100 - p.value, 1, "100% - {}", p) for p in operands.percents)
    yield from _sums_and_differences(operands, combinations(operands.percents, 2))
