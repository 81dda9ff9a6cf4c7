"""A figure as it is written, and what checking one gives."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["derived", "wrong", "unfound"]


@dataclass(frozen=True)
class Finding:
    """`derived`: worked out from the documents. `wrong`: surely so. `unfound`: neither there nor worked out."""

    status: Status
    start: int
    end: int
    reason: str


@dataclass(eq=False)
class Figure:
    """A number, a date (as its ordinal) or a time of day (in minutes)."""

    start: int
    end: int
    text: str
    value: float
    unit: str = ""
    """Its kind and its name, as in "duration-day"."""
    others: tuple[float, ...] = ()
    """Its other readings: "1.250" in another language, 3/4/2025 in another country, 7:30 in the evening."""
    step: float = 1
    """What its last written digit is worth."""
    scale: float = 1
    """The "million" that `value` includes."""
    hedge: str = ""
    noun: str = ""
    """The stem of what it counts."""
    zone: str = ""
    firm: bool = True
    """False for what may be a mere turn of phrase, such as "a week" or "half"."""
    label: tuple[str, ...] = ()
    """In a document, the words that say what it is the figure of."""
    stems: frozenset[str] = frozenset()
    row: tuple[int, int] = (-1, -1)
    """Its document, and where its record or sentence starts."""
    column: str = ""

    @property
    def kind(self) -> str:
        return self.unit.partition("-")[0]

    @property
    def readings(self) -> set[float]:
        return {self.value, *self.others}

    @property
    def is_year(self) -> bool:
        return len(self.text) == 4 and self.text.isdigit() and not self.unit and 1500 <= self.value <= 2100

    @property
    def roundness(self) -> float:
        """The unit that it seems rounded to: 100 for 1,900."""
        step = self.step
        while self.value >= 10 * step and round(self.value / step) % 10 == 0:
            step *= 10
        return step

    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that it is a fair way to write."""
        value = self.value
        rounding = self.step / 2 if self.kind == "percent" else min(self.step / 2, 0.02 * value)
        slack = max(self.roundness, 0.04 * value)
        if self.hedge == "about":
            rounding = max(rounding, min(slack / 2, 0.12 * value))
        if self.hedge == "over":
            return value - 1e-9, value + min(slack, 0.25 * value)
        if self.hedge == "under":
            return value - min(slack, 0.15 * value), value + 1e-9
        return value - rounding - 1e-9, value + rounding + 1e-9

    def finding(self, status: Status, reason: str) -> Finding:
        return Finding(status, self.start, self.end, " ".join(reason.split()))
