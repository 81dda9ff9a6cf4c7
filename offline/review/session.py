"""The answers that wait for a label, and the saving of each label as it is given."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pinose.core.errors import InputError
from pinose.core.files import append_line, json_line
from pinose.offline.review.answer import Label, Marks, marks_of
from pinose.offline.review.log import AuditLog
from pinose.offline.review.order import most_informative_first
from pinose.offline.review.view import marks_view, view_of

MOST_ANSWERS = 1000
"""More than a person labels at a sitting. The next start brings the next ones."""


class Session:
    def __init__(self, log: AuditLog) -> None:
        self.feedback_path = log.feedback_path
        self._queue = most_informative_first(log.entries)[:MOST_ANSWERS]
        labelled = [entry for entry in log.entries if entry.labels]
        self._answers = {entry: answer for entry, answer, _ in log.read([*self._queue, *labelled])}
        self._marks = {entry: marks_of(self._answers[entry], entry.labels) for entry in labelled}

    def check_writable(self) -> None:
        """Raises `OSError` now, and not at the first label. Also ends a last line that an editor left open."""
        saved = self.feedback_path.read_bytes() if self.feedback_path.exists() else b""
        append_line(self.feedback_path, b"\n" if saved and not saved.endswith(b"\n") else b"")

    def __len__(self) -> int:
        return len(self._queue)

    @property
    def tally(self) -> dict[str, int]:
        """Of the whole log's answers, whoever labelled them."""
        counts = Counter(marks.is_right for marks in self._marks.values())
        return {"right": counts[True], "wrong": counts[False]}

    @property
    def first_unreviewed(self) -> int:
        """Its number in the queue; the queue's length if there is none."""
        return next((number for number, entry in enumerate(self._queue) if not entry.is_reviewed), len(self))

    def view(self, number: int) -> dict[str, Any]:
        entry = self._queue[number]
        answer = self._answers[entry]
        by_caller = marks_of(answer, (label for label in entry.labels if label.source == "caller"))
        return view_of(answer, by_caller, self._marks[entry] if entry.is_reviewed else Marks())

    def label(self, number: int, is_right: bool, sentence: int | None) -> dict[str, Any]:
        """Save a label, and give the answer's marks."""
        entry = self._queue[number]
        answer = self._answers[entry]
        if sentence is not None and not answer.positions_of(sentence):
            raise InputError("The answer has no such sentence.")
        which = answer.model_dump(include={"policy", "request_id", "choice", "attempt"})
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        time = max(now, answer.time)  # The server's clock may be ahead of this one.
        label = Label(**which, time=time, label=is_right, sentence=sentence, source="review")
        append_line(self.feedback_path, json_line(label.model_dump()))
        entry.labels.append(label)
        self._marks[entry] = marks_of(answer, entry.labels)
        return marks_view(self._marks[entry])
