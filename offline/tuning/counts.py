"""How many right and wrong rows each head has, and whether they are enough."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pinose.core.errors import InputError
from pinose.models.probe.probe import CLAIM_HEADS, Probe
from pinose.offline.tuning.rows import Row

FEWEST_ROWS = 10
_ROW_NAMES = {"knowledge": "answers", "support": "replies to documents"}


def name_of_rows(head: str) -> str:
    """What users call the rows that a head scores."""
    return _ROW_NAMES.get(head, f"{head.replace('_', ' ')}s")


@dataclass(frozen=True)
class Counts:
    true: int
    false: int

    @classmethod
    def of(cls, labels: Iterable[bool]) -> "Counts":
        listed = list(labels)
        return cls(listed.count(True), listed.count(False))

    @property
    def are_enough(self) -> bool:
        return min(self.true, self.false) >= FEWEST_ROWS

    @property
    def lacking(self) -> "Counts":
        return Counts(max(0, FEWEST_ROWS - self.true), max(0, FEWEST_ROWS - self.false))

    def __str__(self) -> str:
        return f"{self.true} true and {self.false} false"


def label_counts(probe: Probe, rows: Sequence[Row]) -> dict[str, Counts]:
    """For each head that gives a factuality."""
    names = {*CLAIM_HEADS, *(row.head for row in rows)}
    return {name: Counts.of(row.label for row in rows if row.head == name) for name in probe.heads if name in names}


def heads_with_enough(counts: Mapping[str, Counts]) -> list[str]:
    """Raises `InputError` if there is none."""
    if names := [name for name, own in counts.items() if own.are_enough]:
        return names
    nearest = min((own.lacking for own in counts.values()), key=lambda lacking: lacking.true + lacking.false)
    found = "; ".join(f"{name_of_rows(name)}, {own}" for name, own in counts.items())
    raise InputError(
        f"Nothing was written: a head needs {FEWEST_ROWS} true and {FEWEST_ROWS} false rows, and the heads have: "
        f"{found}. Label at least {nearest} more rows. About 100 in all work best."
    )
