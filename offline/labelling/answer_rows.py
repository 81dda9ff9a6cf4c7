"""From voted answers to rows.

A vote alone is often wrong: a right answer loses to careless samples, or is only one of several right ones. So a row
is kept only where the model's self-check leans the same way.
"""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.probe.inputs import TextInput
from pinose.offline.labelling.corpus import BY_CHECKED_VOTES, Row
from pinose.offline.labelling.responses import Answered
from pinose.offline.labelling.self_check import self_check


class Answer(TypedDict):
    question: str
    response: str


class CheckedAnswer(Answer):
    log_odds: float


def served_answers(voted: Sequence[Row], answered: Sequence[Answered]) -> list[Answer]:
    """Each question's first answer, unless it was no answer or its vote was tied."""
    firsts = {(row["question"], row["responses"][0]["text"]) for row in answered}
    return [
        Answer(question=row.question, response=row.response) for row in voted if (row.question, row.response) in firsts
    ]


def check_answers(answers: Sequence[Answer], executor: LocalExecutor) -> list[CheckedAnswer]:
    verdicts = self_check(executor, [TextInput(answer["question"], answer["response"]) for answer in answers])
    return [{**answer, "log_odds": round(verdict, 3)} for answer, verdict in zip(answers, verdicts, strict=True)]


def agreed_answers(voted: Sequence[Row], checked: Sequence[CheckedAnswer]) -> list[Row]:
    """A model leans to Yes about its own answers, so undecided is midway between those that won and those that lost."""
    log_odds = {(answer["question"], answer["response"]): answer["log_odds"] for answer in checked}
    rows = {row: log_odds[key] for row in voted if (key := (row.question, row.response)) in log_odds}
    sides = [[rows[row] for row in rows if row.label == label] for label in (True, False)]
    if not all(sides):
        return []
    undecided = statistics.fmean(map(statistics.fmean, sides))
    agreed = [row for row in rows if (rows[row] > undecided) == row.label]
    return [replace(row, labelled_by=BY_CHECKED_VOTES) for row in agreed]
