"""A string whose characters remember where in the reply they were written, however it is cut and rewritten."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise

Span = tuple[int, int]

NOWHERE = (0, 0)
"""The place of a space or a separator that we added."""
HARD_BREAK = "\u2029"
"""Stands for markup that ends a line."""
ASIDE = "\ufffc"
"""Stands on each side of an image's alt text or a comment, where a sentence may end."""


@dataclass(frozen=True)
class Placed:
    text: str = ""
    masked: str = ""
    """The text with its code blanked out, so that nothing in that is taken for markup or for a sentence's end."""
    places: tuple[Span, ...] = ()

    @classmethod
    def written(cls, text: str, start: int = 0) -> "Placed":
        return cls(text, text, tuple(pairwise(range(start, start + len(text) + 1))))

    @classmethod
    def standing_for(cls, text: str, place: Span) -> "Placed":
        return cls(text, text, (place,) * len(text))

    def __getitem__(self, part: slice) -> "Placed":
        return Placed(self.text[part], self.masked[part], self.places[part])

    @property
    def span(self) -> Span:
        places = [place for place in self.places if place != NOWHERE]
        return (min(places)[0], max(end for _, end in places)) if places else NOWHERE

    def index_of(self, offset: int) -> int:
        """How many characters were written before this offset of the reply."""
        return bisect_left(self.places, (offset, offset))

    def group(self, match: re.Match[str], name: int | str = 0) -> "Placed":
        return self[match.start(name) : match.end(name)]

    def findall(self, pattern: re.Pattern[str]) -> list["Placed"]:
        return [self.group(match) for match in pattern.finditer(self.text)]

    def around(self, spans: Iterable[Span]) -> list["Placed"]:
        """The parts before, between and after these spans of the text."""
        edges = [0, *chain.from_iterable(spans), len(self.text)]
        return [self[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def replace(self, changes: Mapping[Span, str]) -> "Placed":
        """With other text standing for each of these spans, which are in order."""
        new = [Placed.standing_for(text, self[start:end].span) for (start, end), text in changes.items()]
        return join(chain.from_iterable(zip(self.around(changes), [*new, Placed()], strict=True))) if changes else self

    def sub(self, pattern: re.Pattern[str], text: str = "") -> "Placed":
        return self.replace({match.span(): text for match in pattern.finditer(self.masked)})

    def strip(self) -> "Placed":
        return self[len(self.text) - len(self.text.lstrip()) : len(self.text.rstrip())]

    def spaced(self) -> "Placed":
        """On one line, with single spaces between words."""
        return join(self.findall(re.compile(rf"[^\s{ASIDE}]+")), " ")

    def as_code(self) -> "Placed":
        return Placed(self.text, "X" * len(self.text), self.places)


def join(parts: Iterable[Placed | str], separator: str = "") -> Placed:
    """A plain string among the parts was written nowhere, and so was the separator."""
    placed = [Placed.standing_for(part, NOWHERE) if isinstance(part, str) else part for part in parts]
    gap = (NOWHERE,) * len(separator)
    places = tuple(chain.from_iterable(gap + part.places for part in placed))[len(gap) :]
    return Placed(separator.join(part.text for part in placed), separator.join(part.masked for part in placed), places)
