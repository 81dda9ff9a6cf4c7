"""A sentence under check, and how plainly it points at each figure of the documents."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.vocabulary import root, stems


class Term(NamedTuple):
    """A way to a value. The higher its cost, the less the sentence suggests it."""

    value: float
    cost: float
    form: str
    """Such as "{} + {}", with a place for each part."""
    parts: tuple[Figure, ...]

    @property
    def figure(self) -> Figure:
        return self.parts[-1]


def cheapest(terms: Iterable[Term], most: int) -> list[Term]:
    return sorted(terms, key=lambda term: term.cost)[:most]


@dataclass
class Claim:
    text: str
    question: str
    figures: list[Figure]

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems(self.text)

    @cached_property
    def asked(self) -> frozenset[str]:
        return stems(self.question)

    def rank(self, figures: Iterable[Figure], most: int | None = None) -> list[Term]:
        """The figures that it most likely means, cheapest first.

        It names a figure whose label shares words with it, unless another's shares the same words and more.
        """
        shared = {figure: figure.stems & self.stems for figure in figures}
        distinct = sorted(set(shared.values()), key=lambda words: (-len(words), sorted(words)))[:50]
        named = {words for words in distinct if words and not any(words < other for other in distinct)}
        asked = {figure: len(figure.stems & self.asked) for figure in shared}
        most_asked = max(asked.values(), default=0)

        def cost(figure: Figure) -> float:
            if figure in self.figures or shared[figure] in named:
                return 0
            if not figure.is_documented or asked[figure] == most_asked > 0 or len(shared) <= 2:
                return 0.5
            return 1 if shared[figure] or not named else 1.5

        terms = [Term(figure.signed, cost(figure), "{}", (figure,)) for figure in shared]
        return sorted(terms, key=lambda term: (term.cost, -len(shared[term.figure]), -asked[term.figure]))[:most]

    def derived(self, target: Figure, term: Term) -> Finding:
        is_exact = abs(term.value - target.value) <= 1e-6 * target.value
        return target.finding("derived", f"{self.show(term)} {'=' if is_exact else 'is about'} {target.text}")

    def show(self, term: Term) -> str:
        """The term in words, and each of a few figures with the start of its label."""
        return term.form.format(*(self._labelled(part) if len(term.parts) <= 4 else part.text for part in term.parts))

    def _labelled(self, figure: Figure) -> str:
        label = [word for word in figure.label if figure.column or not word.isdigit()]
        shared = [word for word in label if root(word) in self.stems]
        chosen = label[:2] + label[2:][-1:] if figure.column else (shared or label)[:3]
        return f"{figure.text} ({' '.join(chosen)})" if chosen and figure.is_documented else figure.text
