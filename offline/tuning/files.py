"""The labelled answers in a user's file, whether it is an audit log or a plain table."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pinose.core.errors import InputError
from pinose.core.feedback import feedback_path
from pinose.core.request import Grounding
from pinose.offline.evaluation.datasets import Case, Dataset, read_datasets
from pinose.offline.labelling.corpus import spans_in
from pinose.offline.progress import say
from pinose.offline.review.log import AuditLog, is_audit_log
from pinose.offline.tables import Record, Table, open_table
from pinose.offline.tuning.logged import logged_dataset


def _sample_rate(record: Record) -> float:
    if (cell := record.value("sample_rate")) in (None, ""):
        return 1.0
    with suppress(ValueError):
        if 0 < (rate := float(str(cell).replace(",", "."))) <= 1:
            return rate
    raise InputError("the sample_rate is not a number above 0 and at most 1")


def _with_details(record: Record, case: Case) -> Case:
    case = replace(case, weight=1 / _sample_rate(record))
    with suppress(InputError):  # In a tracing tool's export, a column of this name holds something else.
        return replace(case, false_spans=spans_in(record, case.response))
    return case


@dataclass(frozen=True)
class LabelledFiles:
    """How to read them."""

    limit: int | None = None
    columns: Mapping[str, str | None] = field(default_factory=dict)
    encoding: str | None = None
    grounding: Grounding | None = None
    policy: str | None = None
    feedback: Path | None = None

    def read(self, path: Path) -> Dataset:
        if self.feedback and not self.feedback.exists():
            raise InputError(f"There is no file {self.feedback} (--feedback).")
        if path.is_file():  # A pipe can be read only once, and has no feedback beside it.
            with open_table(path, (), self.columns, self.encoding) as table:
                if self._is_log(table):
                    return self._logged(table)
        if self.policy or self.feedback:
            raise InputError(f"--policy and --feedback are for an audit log, and {path} is not one.")
        return read_datasets(path, self.limit, self.columns, self.encoding, self.grounding, _with_details)[0]

    def _is_log(self, table: Table) -> bool:
        """A log that was given a label column and other rows, or was saved from a spreadsheet, is a plain table."""
        if not is_audit_log(table):
            return False
        if "label" not in table.roles or self.feedback or feedback_path(table.path).exists():
            return True
        return all(isinstance(record.cells.get("detection"), dict) for record in table if not record.problem)

    def _logged(self, table: Table) -> Dataset:
        log = AuditLog(table, self.feedback, self.policy)
        if len(log.policies) > 1 and not self.policy:
            say(f"{table.path} has rows of {', '.join(sorted(log.policies))}. All are used: --policy chooses one.")
        return logged_dataset(log, self.limit, self.grounding)
