"""What `pinose tune` gains on a labelled file's other rows, by the number of rows that it is given.

Each draw holds out whole documents or conversations, and tunes on rows from the rest. The held-out rows are scored by
that one probe, or by the first probe where the command would write nothing. The figures are means over the draws.
"""

import json
import random
from collections.abc import Sequence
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


def _split(rows: Sequence[Row], size: int, draw: random.Random) -> tuple[list[Row], list[Row]]:
    """This many rows to tune on, and as many whole groups as they leave, up to half of the rows."""
    groups = list(dict.fromkeys(row.group for row in rows))
    held_out: list[Row] = []
    for group in draw.sample(groups, len(groups)):
        own = [row for row in rows if row.group == group]
        if len(held_out) + len(own) <= min(len(rows) - size, len(rows) // 2):
            held_out += own
    if len({row.label for row in held_out}) < 2:
        raise typer.BadParameter(f"Tuning on {size} of {len(rows)} rows leaves too few to measure on.")
    return draw.sample([row for row in rows if row not in held_out], size), held_out


def _written(engine: Engine, rows: Sequence[Row]) -> Probe | None:
    try:
        tuning = tuned(engine, rows, Goal())
    except InputError:
        return None
    return None if tuning.fault else tuning.probe


def _false_alarms(rows: Sequence[Row], outcomes: Sequence[Outcome], caught: float) -> float:
    """At the threshold that catches this share of the wrong rows."""
    is_wrong, doubts = [not row.label for row in rows], [-one.factuality for one in outcomes]
    false_alarms, catches, _ = roc_curve(is_wrong, doubts, drop_intermediate=False)
    return float(false_alarms[np.searchsorted(catches, caught - 1e-9)])


def _figures(rows: Sequence[Row], probe: Probe | None, engine: Engine) -> dict[str, tuple[float, float]]:
    """Each is before and after."""
    first = [row.outcome for row in rows]
    outcomes = outcomes_of(Engine(engine.executor, probe), [row.case for row in rows]) if probe else first
    comparison = compared(rows, outcomes)
    before, after = comparison.before, comparison.after
    caught = before.wrong_flagged.value
    return {
        "auc": (before.auc.value, after.auc.value),
        "right_flagged": (before.right_flagged.value, after.right_flagged.value),
        "wrong_flagged": (caught, after.wrong_flagged.value),
        "right_flagged_at_the_same_catch": (_false_alarms(rows, first, caught), _false_alarms(rows, outcomes, caught)),
    }


def _percent(*shares: float) -> list[float]:
    return [round(100 * float(share), 1) for share in shares]


def _point(engine: Engine, rows: Sequence[Row], size: int, draws: int) -> dict[str, object]:
    figures, written = [], 0
    for seed in range(draws):
        given, held_out = _split(rows, size, random.Random(seed))
        probe = _written(engine, given)
        written += probe is not None
        figures.append(_figures(held_out, probe, engine))
    gains = sorted(after - before for before, after in (one["auc"] for one in figures))
    means = {name: _percent(*np.mean([one[name] for one in figures], axis=0)) for name in figures[0]}
    return {"rows": size, "held_out": len(held_out), "written": written, "gains": _percent(*gains), **means}


def main(
    file: Path,
    sizes: str = "25,50,100,200",
    draws: int = typer.Option(10, min=1),
    limit: int | None = None,
    spans: bool = typer.Option(True, help="Whether tuning is told which sentences are wrong."),
    probe: str = DEFAULT_PROBE,
    cache: Path | None = None,
) -> None:
    loaded = load_engine(probe, generate=False)
    engine = Engine(Cache(cache).over(loaded.executor), loaded.probe)
    cases = LabelledFiles(limit).read(file).cases
    rows = scored_rows(engine, cases if spans else [replace(case, false_spans=(), true_spans=()) for case in cases])
    for size in map(int, sizes.split(",")):
        print(json.dumps(_point(engine, rows, size, draws)), flush=True)


if __name__ == "__main__":
    typer.run(main)
