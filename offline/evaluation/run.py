"""An evaluation: each method on each dataset."""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinose.core.errors import InputError
from pinose.offline.evaluation.datasets import Case, Dataset
from pinose.offline.evaluation.methods import Method
from pinose.offline.evaluation.metrics import Labels, Quality, Scores, quality
from pinose.offline.training.cache import Cache, NoCache

OURS = "pinose"


@dataclass(frozen=True)
class Result:
    dataset: str
    method: str
    cases: Sequence[Case]
    scores: Scores
    quality: Quality
    milliseconds: float | None
    """For one row by itself, with nothing stored."""

    @property
    def labels(self) -> Labels:
        return np.array([case.label for case in self.cases])


def check_both_labels(dataset: Dataset) -> None:
    if len({case.label for case in dataset.cases}) < 2:
        raise InputError(
            f"{dataset.name} needs both true and false rows, and its {len(dataset.cases)} are all one kind."
        )


def measure(
    dataset: Dataset, name: str, method: Method, store: Cache, threshold: float | None, timed_rows: int = 0
) -> Result:
    check_both_labels(dataset)
    cases = dataset.cases
    scores, seconds = np.array(method(cases, store)), []
    for case in cases[:timed_rows]:
        began = time.perf_counter()
        method([case], NoCache())
        seconds.append(time.perf_counter() - began)
    measured = quality(np.array([case.label for case in cases]), scores, [case.group for case in cases], threshold)
    return Result(dataset.name, name, cases, scores, measured, statistics.median(seconds) * 1000 if seconds else None)


def evaluate(
    dataset: Dataset,
    methods: Mapping[str, Method],
    store: Cache,
    threshold: float,
    selfcheck_rows: int,
    timed_rows: int,
) -> Iterator[Result]:
    """SelfCheckGPT is slow, so it gets the first rows only, and ours is measured on those again beside it."""
    has_questions = all(case.question for case in dataset.cases)
    sampled = [name for name in methods if name.startswith("selfcheck") and has_questions]
    for name, method in methods.items():
        if not name.startswith("selfcheck") and (has_questions or name != "question-only"):
            yield measure(dataset, name, method, store, threshold if name == OURS else None, timed_rows)
    if sampled and len(dataset.cases) > selfcheck_rows:
        dataset = Dataset(f"{dataset.name}, first {selfcheck_rows}", dataset.cases[:selfcheck_rows])
        yield measure(dataset, OURS, methods[OURS], store, threshold)
    for name in sampled:
        yield measure(dataset, name, methods[name], store, None, min(1, timed_rows))


COLUMNS = (
    "Set",
    "Method",
    "Rows",
    "AUC",
    "95% interval",
    "Accuracy",
    "Recall at 5%",
    "Recall at 20%",
    "Calibration error",
    "ms a row",
)


def cells(result: Result) -> list[str]:
    def shown(value: float | None, scale: float = 100, digits: int = 1) -> str:
        return "" if value is None else f"{value * scale:.{digits}f}"

    measured = result.quality
    return [
        result.dataset,
        result.method,
        str(measured.rows),
        shown(measured.auc),
        f"{shown(measured.auc_low)} to {shown(measured.auc_high)}",
        *map(shown, (measured.accuracy, measured.recall_at_5, measured.recall_at_20)),
        shown(measured.calibration_error, 1, 3),
        shown(result.milliseconds, 1, 0),
    ]
