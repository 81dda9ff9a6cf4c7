"""An audit log's labelled answers as cases, each weighed by the traffic that it stands for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pinose.core.errors import InputError
from pinose.core.request import Grounding
from pinose.models.text.documents.finding import documents_in
from pinose.offline.evaluation.datasets import Case, Dataset
from pinose.offline.progress import say
from pinose.offline.review.answer import Answer, Marks, marks_of
from pinose.offline.review.log import AuditLog, Entry
from pinose.offline.tables import Record


def traffic_weights(entries: Sequence[Entry], labelled: Collection[Entry]) -> dict[Entry, float]:
    """A row that was kept with a chance of p stands for 1/p answers.

    People do not label rows at random. So one with no label gives its weight to the labelled row that scored most
    like it, on its side of the threshold.
    """
    weights = {entry: 1 / entry.sample_rate for entry in labelled}
    scored = {entry: entry.margin for entry in entries if entry.margin is not None}
    for side in (True, False):
        takers = [entry for entry in scored if entry.flagged == side and entry in weights]
        givers = [entry for entry in scored if entry.flagged == side and entry not in weights]
        margins, places, ties = np.unique([scored[entry] for entry in takers], return_inverse=True, return_counts=True)
        nearest = np.searchsorted((margins[1:] + margins[:-1]) / 2, [scored[entry] for entry in givers])
        given = np.bincount(nearest, [1 / entry.sample_rate for entry in givers], len(margins))
        for entry, place in zip(takers, places, strict=True):
            weights[entry] += float(given[place] / ties[place])
    return weights


def _case_of(answer: Answer, grounding: Grounding | None) -> Case:
    """As it was scored, unless `grounding` is given. It has yet to get its label."""
    if grounding:
        context = None if grounding == "off" else answer.context
        answer = answer.model_copy(update={"grounding": grounding, "context": context})
    request = answer.request()
    if request.grounding == "strict" and not documents_in(request):
        request = request.model_copy(update={"context": []})
    return Case(answer.question or "", answer.response, False, body=request.model_dump_json())


def _labelled(whole: Case, answer: Answer, marks: Marks) -> Iterator[Case]:
    """The answer; or, if all that is known is that some sentences are right, each of those."""
    spans = {position: (one.start, one.end) for position, one in enumerate(answer.sentences)}
    right = tuple(spans[position] for position, label in marks.sentences.items() if label)
    wrong = tuple(spans[position] for position, label in marks.sentences.items() if not label)
    if marks.is_right is None:
        yield from (replace(whole, label=True, span=span) for span in right)
    else:
        yield replace(whole, label=marks.is_right, true_spans=right, false_spans=wrong)


def _marks(entry: Entry, answer: Answer, record: Record) -> Marks:
    """Its feedback counts before a label that was written into the row itself."""
    if entry.labels:
        return marks_of(answer, entry.labels)
    return Marks(whole=record.label() if record.has_label else None)


def logged_dataset(log: AuditLog, limit: int | None, grounding: Grounding | None) -> Dataset:
    """Of the first `limit` rows."""
    path, entries = log.table.path, log.entries[:limit]
    found: dict[Entry, list[Case]] = {}
    for entry, answer, record in log.read([one for one in entries if one.labels or "label" in log.table.roles]):
        with log.table.blaming(record):
            marks = _marks(entry, answer, record)
            if marks.is_right is not None or marks.sentences:
                found[entry] = list(_labelled(_case_of(answer, grounding), answer, marks))
    if not found:
        raise InputError(f"No answer of {path} has a label in {log.feedback_path}. Give some with `pinose review`.")
    if all(entry.flagged for entry in found):
        say(f"Warning: in {path} only flagged answers have labels, so the rates and bands will fit those alone.")
        say("Log some of the others with --audit-sample, and label them too.")
    weights = traffic_weights(entries, found)
    cases = [replace(case, weight=weights[entry] / len(own)) for entry, own in found.items() for case in own]
    return Dataset(path.stem, cases)
