"""An evaluation: each method on each dataset."""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinose.core.errors import InputError
from pinose.models.engine.engine import Engine
from pinose.offline.evaluation.baselines.documents import has_documents
from pinose.offline.evaluation.datasets import Case, Dataset
from pinose.offline.evaluation.methods import DOCUMENT_BASELINES, Method, probe_method
from pinose.offline.evaluation.metrics import Labels, Quality, Scores, quality
from pinose.offline.evaluation.verdicts import Rates, outcomes_of, rates_of
from pinose.offline.training.cache import Cache, NoCache

OURS = "pinose"


@dataclass(frozen=True)
class Result:
    dataset: Dataset
    method: str
    scores: Scores
    quality: Quality
    milliseconds: float | None = None
    """For one row by itself, with nothing stored."""
    rates: Rates | None = None
    """Only for the probe itself."""

    @property
    def cases(self) -> Sequence[Case]:
        return self.dataset.cases

    @property
    def title(self) -> str:
        return self.dataset.name + (", sentences" if self.dataset.unit == "sentence" else "")

    @property
    def labels(self) -> Labels:
        return np.array([case.label for case in self.cases])


def check_both_labels(dataset: Dataset) -> None:
    if len({case.label for case in dataset.cases}) < 2:
        raise InputError(
            f"{dataset.name} needs both true and false rows, and its {len(dataset.cases)} are all one kind."
        )


def _median_milliseconds(method: Method, cases: Sequence[Case]) -> float | None:
    seconds = []
    for case in cases:
        began = time.perf_counter()
        method([case], NoCache())
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000 if seconds else None


def _result(dataset: Dataset, name: str, scores: Sequence[float], threshold: float | None) -> Result:
    labels, groups = np.array([case.label for case in dataset.cases]), [case.group for case in dataset.cases]
    return Result(dataset, name, np.array(scores), quality(labels, np.array(scores), groups, threshold))


def measure(
    dataset: Dataset,
    name: str,
    method: Method,
    cache: Cache | NoCache,
    timed_rows: int = 0,
    threshold: float | None = None,
) -> Result:
    check_both_labels(dataset)
    result = _result(dataset, name, method(dataset.cases, cache), threshold)
    return replace(result, milliseconds=_median_milliseconds(method, dataset.cases[:timed_rows]))


def _measure_probe(dataset: Dataset, engine: Engine, cache: Cache, timed_rows: int) -> Result:
    """As `measure`, with the rates of its verdicts too."""
    check_both_labels(dataset)
    cached = Engine(cache.over(engine.executor), engine.probe)
    outcomes = outcomes_of(cached, dataset.cases)
    return replace(
        _result(dataset, OURS, [outcome.factuality for outcome in outcomes], engine.probe.threshold),
        milliseconds=_median_milliseconds(probe_method(engine), dataset.cases[:timed_rows]),
        rates=rates_of(cached, dataset, outcomes),
    )


def _applies(baseline: str, dataset: Dataset) -> bool:
    if baseline in DOCUMENT_BASELINES:
        return all(map(has_documents, dataset.cases))
    needs_question = baseline.startswith("selfcheck") or baseline == "question-only"
    return not needs_question or all(case.question for case in dataset.cases)


def evaluate(
    dataset: Dataset,
    engine: Engine,
    baselines: Mapping[str, Method],
    cache: Cache,
    selfcheck_rows: int,
    timed_rows: int,
) -> Iterator[Result]:
    """SelfCheckGPT is slow, so it gets the first rows only, and the probe is measured on those again beside it."""
    yield _measure_probe(dataset, engine, cache, timed_rows)
    names = [name for name in baselines if _applies(name, dataset)]
    sampled = [name for name in names if name.startswith("selfcheck")]
    for name in names:
        if name not in sampled:
            yield measure(dataset, name, baselines[name], cache, timed_rows)
    if sampled and len(dataset.cases) > selfcheck_rows:
        dataset = Dataset(f"{dataset.name}, first {selfcheck_rows}", dataset.cases[:selfcheck_rows])
        yield measure(dataset, OURS, probe_method(engine), cache, 0, engine.probe.threshold)
    for name in sampled:
        yield measure(dataset, name, baselines[name], cache, min(1, timed_rows))


def _shown(value: float | None, scale: float = 100, digits: int = 1) -> str:
    return "" if value is None else f"{value * scale:.{digits}f}"


def _verdict_cells(result: Result, rates: Rates) -> dict[str, str]:
    return {
        "Set": result.title,
        "Rows": str(result.quality.rows),
        "Right ones flagged": _shown(rates.true_flagged),
        "Errors caught": _shown(rates.false_flagged),
        "Right ones likely true": _shown(rates.true_vouched_for),
        "Errors likely true": _shown(rates.false_vouched_for),
        "Uncertain": _shown(rates.uncertain),
        "Skipped": _shown(rates.skipped),
        "Wrong sentence lowest": _shown(rates.wrong_sentence_lowest),
        "Unlabelled flagged": _shown(rates.unlabelled_flagged),
    }


def _ranking_cells(result: Result) -> dict[str, str]:
    measured = result.quality
    return {
        "Set": result.title,
        "Method": result.method,
        "Rows": str(measured.rows),
        "AUC": _shown(measured.auc),
        "95% interval": f"{_shown(measured.auc_low)} to {_shown(measured.auc_high)}",
        "Best accuracy": _shown(measured.accuracy),
        "Recall at 5%": _shown(measured.recall_at_5),
        "Recall at 20%": _shown(measured.recall_at_20),
        "Calibration error": _shown(measured.calibration_error, 1, 3),
        "ms a row": _shown(result.milliseconds, 1, 0),
    }


def tables(results: Sequence[Result]) -> dict[str, list[list[str]]]:
    """Each table's rows, header first, by its title. What a user will see comes before how well the scores rank."""
    found: dict[str, list[dict[str, str]]] = {}
    for result in results:
        if result.rates:
            title = f"Verdicts at the probe's threshold of {result.rates.threshold:.3g} without documents, in percent"
            found.setdefault(title, []).append(_verdict_cells(result, result.rates))
    found["Ranking, whatever the threshold"] = [_ranking_cells(result) for result in results]
    return {title: [list(rows[0]), *(list(row.values()) for row in rows)] for title, rows in found.items()}
