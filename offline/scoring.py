"""`pinose score`: a verdict for every row of a file, from a detector in this process or on a server."""

import dataclasses
import signal
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, Protocol

from pinose.core.chunks import chunks
from pinose.core.errors import InputError
from pinose.core.files import Output
from pinose.core.request import Grounding
from pinose.core.result import Detection, ErrorDetail, Failure, SentenceScore
from pinose.offline.progress import progress
from pinose.offline.tables import Record, Table, write_table

ROWS_AT_ONCE = 32

_CONTEXT_ROLES = ("context", "spare_context")


class Scorer(Protocol):
    """A `Detector` or a `Client`."""

    def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]: ...


@dataclasses.dataclass(frozen=True)
class Scoring:
    """What is asked about every row."""

    threshold: float | None = None
    grounding: Grounding | None = None
    sentences: bool = False
    reads_context: bool = True
    """False to leave a column of documents unread."""

    def request(self, record: Record) -> dict[str, Any] | Failure:
        """The row's request, or why it has none."""
        if not self.reads_context:
            roles = {role: column for role, column in record.roles.items() if role not in _CONTEXT_ROLES}
            record = dataclasses.replace(record, roles=roles)
        options = {"threshold": self.threshold, "grounding": self.grounding, "sentences": self.sentences or None}
        try:
            return record.request() | {name: value for name, value in options.items() if value is not None}
        except InputError as error:
            return Failure(error=ErrorDetail(code=error.code, message=str(error)))

    def fields(self, table: Table) -> list[str]:
        """What each of the table's rows gains."""
        fields = ["status", "factuality", "flagged", "note", "verdict"]
        in_column = "context" in table.roles and self.reads_context
        in_messages = "messages" in table.roles and self.grounding != "off"
        if in_column or in_messages or self.grounding == "strict":
            fields += ["basis", "support"]
        if self.sentences:
            fields.append("sentences")
        return fields


@dataclasses.dataclass
class Tally:
    """How the rows fared."""

    statuses: Counter[str] = dataclasses.field(default_factory=Counter)
    verdicts: Counter[str] = dataclasses.field(default_factory=Counter)
    first_error: str | None = None

    def add(self, outcome: Mapping[str, Any]) -> None:
        self.statuses[outcome["status"]] += 1
        if outcome["status"] == "scored":
            self.verdicts[outcome["verdict"]] += 1
        if outcome["status"] == "error" and self.first_error is None:
            self.first_error = outcome["note"]

    def __str__(self) -> str:
        verdicts, statuses = self.verdicts, self.statuses
        return (
            f"{statuses['scored']} scored ({verdicts['likely_false']} flagged), "
            f"{statuses['skipped']} skipped, {statuses['error']} in error.\n"
            f"Verdicts: {verdicts['likely_true']} likely true, {verdicts['uncertain']} uncertain, "
            f"{verdicts['likely_false']} likely false."
        )


def context_refusal(scorer: Scorer) -> str | None:
    """Why the scorer cannot check claims against documents; None if it can. Asks it, so a server answers too."""
    (result,) = scorer.detect_batch([{"response": "The shop opens at nine.", "context": "The shop opens at nine."}])
    if isinstance(result, Failure) and result.error.code not in ("internal_error", "timeout"):
        return result.error.message
    return None


def score_table(scorer: Scorer, table: Table, output: Output | None, scoring: Scoring) -> Tally:
    """Writes every row with its verdict. After a fault or Ctrl-C, the output holds the rows scored so far."""
    names = {field: _free_name(field, table.columns) for field in scoring.fields(table)}
    tally = Tally()

    def rows(interrupts: _Interrupts) -> Iterator[dict[str, Any]]:
        with progress("Scoring", table.row_count) as bar:
            for records in chunks(table, ROWS_AT_ONCE):
                with interrupts.allowed():
                    results = results_of(scorer, list(map(scoring.request, records)))
                for record, result in zip(records, results, strict=True):
                    outcome = _outcome(record, result)
                    tally.add(outcome)
                    yield {**record.cells, **{name: outcome.get(field) for field, name in names.items()}}
                bar.update(len(records))

    with _Interrupts() as interrupts:
        write_table(output, [*table.columns, *names.values()], rows(interrupts))
    return tally


def _free_name(field: str, columns: list[str]) -> str:
    """A file's own `status`, or an earlier run's, is kept, and ours goes beside it."""
    taken = {column.casefold() for column in columns}
    name = field
    while name in taken:
        name = f"pinose_{name}"
    return name


def results_of(scorer: Scorer, requests: Sequence[dict[str, Any] | Failure]) -> list[Detection | Failure]:
    results = iter(scorer.detect_batch(request for request in requests if not isinstance(request, Failure)))
    return [request if isinstance(request, Failure) else next(results) for request in requests]


def _outcome(record: Record, result: Detection | Failure) -> dict[str, Any]:
    """Every field that a row can gain."""
    if isinstance(result, Failure):
        return {"status": "error", "note": f"{record.place}: {result.error.message}"}
    sentences = [
        sentence.model_dump() | _score_fields(sentence) | {"text": result.response[sentence.start : sentence.end]}
        for sentence in result.sentences or ()
    ]
    note = result.skip_reason or " ".join(filter(None, [result.reason, *result.warnings])) or None
    return {**_score_fields(result), "note": note, "sentences": sentences}


def _score_fields(score: Detection | SentenceScore) -> dict[str, Any]:
    return {
        "status": score.status,
        "factuality": None if score.factuality is None else round(score.factuality, 4),
        "flagged": score.flagged,
        "verdict": score.verdict,
        "basis": score.basis,
        "support": score.support,
    }


class _Interrupts:
    """Holds back Ctrl-C and SIGTERM outside `allowed`, so that neither can break off a row or a file's closing."""

    def __enter__(self) -> "_Interrupts":
        self._is_allowed = False
        self._received: int | None = None
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
        self._earlier_handlers = {number: signal.signal(number, self._receive) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._is_allowed = True
        try:
            self._stop_if_asked()
            yield
        finally:
            self._is_allowed = False

    def _receive(self, number: int, _: FrameType | None) -> None:
        self._received = number
        if self._is_allowed:
            self._stop_if_asked()

    def _stop_if_asked(self) -> None:
        if self._received is not None:
            raise SystemExit(128 + self._received)
