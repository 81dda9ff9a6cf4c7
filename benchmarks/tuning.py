"""What `pinose tune` gains on a labelled file's other rows, by the number of rows that it is given.

The file is cut into parts by document or conversation. Each part is scored by a probe that was tuned on rows drawn
from the others, or by the first probe where the command would write nothing. The figures are for all parts together.
Different probes put their scores on different scales, which lowers a pooled AUC, so it is also given within parts.
"""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from sklearn.metrics import roc_curve

from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import load_engine
from pinose.models.probe.probe import Probe
from pinose.offline.evaluation.verdicts import Outcome, outcomes_of
from pinose.offline.training.cache import Cache
from pinose.offline.tuning.figures import compared
from pinose.offline.tuning.files import LabelledFiles
from pinose.offline.tuning.fit import Goal
from pinose.offline.tuning.rows import Row
from pinose.offline.tuning.tune import scored_rows, tuned


def _splits(rows: Sequence[Row], parts: int) -> Iterator[tuple[list[Row], list[Row]]]:
    """For each part: the other rows, shuffled, and its own."""
    groups, draw = list(dict.fromkeys(row.group for row in rows)), random.Random(0)
    for part in range(parts):
        own = set(groups[part::parts])
        others = [row for row in rows if row.group not in own]
        yield draw.sample(others, len(others)), [row for row in rows if row.group in own]


def _written(engine: Engine, rows: Sequence[Row]) -> Probe | None:
    try:
        tuning = tuned(engine, rows, Goal())
    except InputError:
        return None
    return None if tuning.fault else tuning.probe


def _false_alarms(rows: Sequence[Row], outcomes: Sequence[Outcome], caught: float) -> float:
    """At the threshold that catches this share of the wrong rows."""
    false_alarms, catches, _ = roc_curve([not row.label for row in rows], [-one.factuality for one in outcomes])
    return float(false_alarms[np.searchsorted(catches, caught - 1e-9)])


def _auc_within(parts: Sequence[Sequence[Row]], outcomes: Mapping[Row, Outcome]) -> float:
    """Over the pairs of a right and a wrong row that one probe scored."""
    pairs = ((right, wrong) for part in parts for right in part for wrong in part if right.label and not wrong.label)
    leads = [outcomes[right].factuality - outcomes[wrong].factuality for right, wrong in pairs]
    return float(np.sign(leads).mean() + 1) / 2


def _percent(*shares: float) -> list[float]:
    return [round(100 * share, 1) for share in shares]


def _figures(rows: Sequence[Row], outcomes: Sequence[Outcome]) -> dict[str, list[float]]:
    """Each is before and after, apart from the gain, which has its interval."""
    comparison = compared(rows, outcomes)
    before, after, gain = comparison.before, comparison.after, comparison.gain
    return {
        "auc": _percent(before.auc.value, after.auc.value),
        "gain": _percent(gain.value, gain.low, gain.high),
        "right_flagged": _percent(before.right_flagged.value, after.right_flagged.value),
        "wrong_flagged": _percent(before.wrong_flagged.value, after.wrong_flagged.value),
        "right_flagged_at_the_same_catch": _percent(
            before.right_flagged.value, _false_alarms(rows, outcomes, before.wrong_flagged.value)
        ),
    }


def main(
    file: Path,
    sizes: str = "25,50,100,200",
    parts: int = 8,
    limit: int | None = None,
    spans: bool = typer.Option(True, help="Whether tuning is told which sentences are wrong."),
    probe: str = DEFAULT_PROBE,
    cache: Path | None = None,
) -> None:
    loaded = load_engine(probe, generate=False)
    engine = Engine(Cache(cache).over(loaded.executor), loaded.probe)
    cases = LabelledFiles(limit).read(file).cases
    rows = scored_rows(engine, cases if spans else [replace(case, false_spans=(), true_spans=()) for case in cases])
    before, splits = {row: row.outcome for row in rows}, list(_splits(rows, parts))
    for size in map(int, sizes.split(",")):
        outcomes, written = dict(before), 0
        for others, own in splits:
            if len(others) < size:
                raise typer.BadParameter(f"Only {len(others)} rows are left to tune on, not {size}.")
            if new := _written(engine, others[:size]):
                after = outcomes_of(Engine(engine.executor, new), [row.case for row in own])
                outcomes |= dict(zip(own, after, strict=True))
                written += 1
        within = _percent(*(_auc_within([own for _, own in splits], scored) for scored in (before, outcomes)))
        figures = _figures(rows, list(outcomes.values()))
        print(json.dumps({"rows": size, "written": written, "auc_within_parts": within, **figures}), flush=True)


if __name__ == "__main__":
    typer.run(main)
