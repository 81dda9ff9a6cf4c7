"""Reading an audit log with its feedback file. A log may be large, so only the rows that are asked for are kept."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from pinose.core.errors import InputError
from pinose.core.feedback import feedback_path
from pinose.core.request import parse
from pinose.offline.progress import say
from pinose.offline.review.answer import Answer, Label
from pinose.offline.tables import Record, Table, open_table

_Row = TypeVar("_Row", bound=BaseModel)


@dataclass(eq=False)
class Entry:
    """What is remembered of every row."""

    line: int
    time: str
    attempt: int
    action: str
    sample_rate: float
    flagged: bool
    margin: float | None
    """Its factuality less its threshold. None if it had no claim, or could not be scored."""
    labels: list[Label] = field(default_factory=list)
    is_latest: bool = True
    """False if a later row has the same id, so that a new label would go to that one."""

    @property
    def is_reviewed(self) -> bool:
        return any(label.source == "review" for label in self.labels)


def is_audit_log(table: Table) -> bool:
    return {"request_id", "response", "detection"} <= set(table.columns)


class AuditLog:
    """The rows of one policy, or of all. It reads the table, which must stay open."""

    def __init__(self, table: Table, feedback: Path | None = None, policy: str | None = None) -> None:
        if not is_audit_log(table):
            raise InputError(f"{table.path} is not an audit log. `pinose serve --audit-log FILE` writes one.")
        self.table = table
        self.feedback_path = feedback or feedback_path(table.path)
        self.entries: list[Entry] = []
        self.policies: set[str] = set()
        """All that the log has, chosen or not."""
        by_key: defaultdict[tuple[str, str, int], list[Entry]] = defaultdict(list)
        for record, answer in _readable(table, Answer):
            self.policies.add(answer.policy)
            if policy in (None, answer.policy):
                entry, earlier = _entry(record, answer), by_key[_key(answer)]
                if same := next((one for one in reversed(earlier) if one.attempt == entry.attempt), None):
                    same.is_latest = False
                earlier.append(entry)
                self.entries.append(entry)
        if policy and not self.entries:
            found = ", ".join(sorted(self.policies))
            raise InputError(f"{table.path} has no row of the policy '{policy}'. It has rows of: {found}.")
        labels = [label for label in _read_labels(self.feedback_path) if policy in (None, label.policy)]
        for label in labels:
            if meant := _meant(label, by_key.get(_key(label), [])):
                meant.labels.append(label)
        if lost := len(labels) - sum(len(entry.labels) for entry in self.entries):
            say(f"{self.feedback_path}: {lost} labels are for answers that are not in this log, and are left out.")

    def read(self, entries: Collection[Entry]) -> Iterator[tuple[Entry, Answer, Record]]:
        """These entries' whole rows, in the log's order."""
        by_line = {entry.line: entry for entry in entries}
        for record in self.table:
            if entry := by_line.get(record.line):
                yield entry, parse(Answer, record.cells), record


def _key(row: Answer | Label) -> tuple[str, str, int]:
    return row.policy, row.request_id, row.choice


def _entry(record: Record, answer: Answer) -> Entry:
    detection = answer.detection
    margin = None if detection.factuality is None else detection.factuality - detection.threshold
    is_flagged = bool(detection.flagged)
    return Entry(record.line, answer.time, answer.attempt, answer.action, answer.sample_rate, is_flagged, margin)


def _meant(label: Label, entries: Sequence[Entry]) -> Entry | None:
    """Among the rows with the label's id: the latest before it, of the attempt that its sender saw."""
    before = [entry for entry in entries if entry.time <= label.time] or entries
    if label.attempt is None and before and before[-1].action == "repair":
        return before[-1]
    return next((entry for entry in reversed(before) if entry.attempt == (label.attempt or 0)), None)


def _read_labels(path: Path) -> list[Label]:
    if not (path.exists() and path.stat().st_size):
        return []
    with open_table(path, ()) as table:
        return [label for _, label in _readable(table, Label)]


def _readable(table: Table, model: type[_Row]) -> Iterator[tuple[Record, _Row]]:
    """A server may be in the middle of a line, so a bad one is counted, and does not stop the reading."""
    problems = []
    for record in table:
        try:
            if record.problem:
                raise InputError(record.problem)
            yield record, parse(model, record.cells)
        except InputError as error:
            problems.append(f"{record.place}: {str(error).removeprefix('Bad request: ').rstrip('.')}")
    if problems:
        say(f"{table.path}: {len(problems)} rows cannot be read, and are left out. The first is {problems[0]}.")
