"""A figure as it is written, and what checking one gives."""

import re
from dataclasses import dataclass
from typing import Literal

Status = Literal["derived", "wrong", "unfound"]
_HAVE_TWO_MEANINGS = {"mass-pound", "mass-ounce", "length-meter"}


def blank(pattern: re.Pattern[str], text: str) -> str:
    """The text with its matches made unreadable, and every offset kept."""
    return pattern.sub(lambda match: "\0" * len(match[0]), text)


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
    per: str = ""
    """The unit that it is a rate for: the "kg" of "15 mg per kg"."""
    zone: str = ""
    firm: bool = True
    """False for what may be a mere turn of phrase, such as "a week" or "half"."""
    is_definite: bool = False
    """True for the "three" of "the three flats", which is taken for granted and not claimed."""
    is_below_zero: bool = False
    """Only for a temperature. Elsewhere a minus is as often a dash, or is put into words."""
    label: tuple[str, ...] = ()
    """In a document, the words that say what it is the figure of."""
    stems: frozenset[str] = frozenset()
    row: tuple[int, int] = (-1, -1)
    """Its document, and where its record or sentence starts."""
    column: str = ""
    is_scaled_by_heading: bool = False

    @property
    def kind(self) -> str:
        return self.unit.partition("-")[0]

    @property
    def signed(self) -> float:
        return -self.value if self.is_below_zero else self.value

    @property
    def readings(self) -> set[float]:
        return {self.value, *self.others}

    @property
    def is_year(self) -> bool:
        return len(self.text) == 4 and self.text.isdigit() and not self.unit and 1500 <= self.value <= 2100

    @property
    def is_amount(self) -> bool:
        is_article = self.value == 1 and not self.firm
        return self.kind not in ("date", "time", "name", "percent") and not self.is_year and not is_article

    @property
    def is_fraction(self) -> bool:
        """Whether it is a share in words, such as "a third"."""
        return not self.unit and not self.firm and 0 < self.value < 1

    @property
    def is_documented(self) -> bool:
        """Whether it is from a document, and not from the question or the sentence."""
        return self.row[0] >= 0

    def counts(self, noun: str) -> bool:
        return bool(noun) and ((noun == self.noun and self.firm) or (bool(self.column) and noun in self.stems))

    def is_same_amount(self, other: "Figure") -> bool:
        """Whether it has the other's value, and no unit that rules it out."""
        if self.others or (other.others and self.value >= 1000):
            is_equal = bool(self.readings & other.readings)
        else:
            is_equal = abs(self.value - other.value) <= 1e-7 * self.value
        if not is_equal or self.kind in ("date", "time") or self.is_scaled_by_heading:
            return False
        if self.kind == other.kind:
            return self.unit == other.unit
        is_unsure = self.unit in ("", "name") or not other.unit or bool({self.unit, other.unit} & _HAVE_TWO_MEANINGS)
        has_a_headings_unit = bool(self.column) and self.text[0].isdigit() and self.text[-1].isdigit()
        return is_unsure or has_a_headings_unit

    @property
    def roundness(self) -> float:
        """The unit that it seems rounded to: 100 for 1,900."""
        step = self.step
        while self.value >= 10 * step and round(self.value / step) % 10 == 0:
            step *= 10
        return step

    @property
    def is_precise(self) -> bool:
        """Whether it has so many digits that chance will hardly give it."""
        return self.value >= 1000 * self.roundness and not self.hedge

    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that it is a fair way to write."""
        value = self.value
        rounding = self.step / 2 if self.kind == "percent" else min(self.step / 2, 0.02 * value)
        if self.hedge and self.is_fraction:
            return value - 0.05 * (self.hedge != "over"), value + 0.05 * (self.hedge != "under")
        slack = max(self.roundness, min(5 * self.roundness, 0.04 * value))
        if self.hedge == "about":
            rounding = max(rounding, min(slack / 2, 0.12 * value))
        if self.hedge == "over":
            return value - 1e-9, value + min(slack, 0.25 * value)
        if self.hedge == "under":
            return value - min(slack, 0.15 * value), value + 1e-9
        return value - rounding - 1e-9, value + rounding + 1e-9

    def unfound(self) -> Finding:
        return self.finding("unfound", f"{self.text} is not in the documents, and could not be worked out")

    def finding(self, status: Status, reason: str) -> Finding:
        return Finding(status, self.start, self.end, " ".join(reason.split()))
