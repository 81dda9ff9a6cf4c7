"""The rows of two files, scored and paired."""

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pinose.core.chunks import chunks
from pinose.core.errors import InputError
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Detection, Failure
from pinose.offline.progress import progress, say
from pinose.offline.scoring import ROWS_AT_ONCE, Scorer, Scoring, results_of
from pinose.offline.tables import Record, Table
from pinose.offline.tables.cells import as_text
from pinose.offline.tables.columns import plain_name

Change = Literal["new_flag", "mended", "unchecked", "error", "still_flagged", "none"]
Key = tuple[str, str]
"""What a row is paired by, and its value."""


@dataclass(frozen=True)
class Answer:
    key: Key
    place: str
    id: str
    question: str
    """All that the user said. The rest of a chat, such as its system prompt, may be what was changed."""
    result: Detection | Failure

    @property
    def flagged(self) -> bool | None:
        """None if it was not checked."""
        return self.result.flagged if isinstance(self.result, Detection) else None


@dataclass(frozen=True)
class Pair:
    """A row of each file. One is None where the other has no partner."""

    old: Answer | None
    new: Answer | None

    @property
    def answers(self) -> list[Answer]:
        return [answer for answer in (self.old, self.new) if answer]

    @property
    def flags(self) -> tuple[bool | None, bool | None]:
        return (self.old.flagged if self.old else None), (self.new.flagged if self.new else None)

    @property
    def change(self) -> Change:
        """A flag is new unless the old file has it, so that a renamed row cannot carry one through."""
        was, now = self.flags
        if now:
            return "still_flagged" if was else "new_flag"
        if was and now is False:
            return "mended"
        if was is not None and self.new and now is None:
            return "unchecked"
        return "error" if any(isinstance(answer.result, Failure) for answer in self.answers) else "none"


def scored_pairs(scorer: Scorer, files: Sequence[tuple[Table, Scoring]], by_id: bool) -> list[Pair]:
    """Scores the old file and the new one, and pairs their rows. Rows with one key are paired in their order."""
    known: dict[str, Detection | Failure] = {}
    old, new = (list(_answers(scorer, table, scoring, by_id, known)) for table, scoring in files)
    waiting: defaultdict[Key, deque[Answer]] = defaultdict(deque)
    for answer in old:
        waiting[answer.key].append(answer)
    pairs = []
    for answer in new:
        partners = waiting[answer.key]
        pairs.append(Pair(partners.popleft() if partners else None, answer))
    return pairs + [Pair(answer, None) for left in waiting.values() for answer in left]


def pairs_by_id(old: Table, new: Table) -> bool:
    """Whether ids pair the rows, or else questions. Files that neither can pair are refused, before any scoring."""
    old_ids, new_ids = _ids_in(old), _ids_in(new)
    if old_ids & new_ids:
        return True
    if {_key(record, False) for record in old}.isdisjoint(_key(record, False) for record in new):
        raise InputError(f"{old.path} and {new.path} share no id and no question. Give both a column named id.")
    if old_ids and new_ids:
        say("The files share no id, so their rows are paired by question.")
    return False


def _ids_in(table: Table) -> set[str]:
    """A broken line stops it: nobody can tell whose partner that was, and a file cut short must not pass."""
    ids = set()
    for record in table:
        if record.problem:
            raise InputError(f"{table.path}, {record.place}: {record.problem}.")
        ids.add(_id_of(record))
    return ids - {""}


def _key(record: Record, by_id: bool) -> Key:
    if by_id and _id_of(record):
        return "id", _id_of(record)
    if question := _question_of(record):
        return "question", " ".join(question.split())
    return "statement", as_text(record.value("response"))


def _id_of(record: Record) -> str:
    return next((as_text(cell).strip() for title, cell in record.cells.items() if plain_name(title) == "id"), "")


def _question_of(record: Record) -> str:
    try:
        chat = record.chat()
        if not chat:
            return record.text("question")
        messages = parse(DetectRequest, {"messages": chat}).messages or ()
    except InputError:
        return ""
    return "\n".join(message.text for message in messages if message.role == "user").strip()


def _answers(
    scorer: Scorer, table: Table, scoring: Scoring, by_id: bool, known: dict[str, Detection | Failure]
) -> Iterator[Answer]:
    """A request that is `known` is not scored again, so an answer that did not change keeps its verdict."""
    with progress(f"Scoring {table.path.name}", table.row_count) as bar:
        for records in chunks(table, ROWS_AT_ONCE):
            requests = list(map(scoring.request, records))
            marks = list(map(_fingerprint, requests))
            unknown = {mark: request for mark, request in zip(marks, requests, strict=True) if mark not in known}
            known.update(zip(unknown, results_of(scorer, list(unknown.values())), strict=True))
            for record, mark in zip(records, marks, strict=True):
                yield Answer(_key(record, by_id), record.place, _id_of(record), _question_of(record), known[mark])
            bar.update(len(records))


def _fingerprint(request: dict[str, Any] | Failure) -> str:
    return hashlib.sha256(json.dumps(request, default=str).encode()).hexdigest()
