"""What `pinose tune` gains on a labelled file's other rows, by the number of rows that it is given.

Each draw holds out whole documents or conversations, and tunes on rows from the rest. The held-out rows are scored by
that one probe, or by the first probe where the command would write nothing. The figures are means over the draws.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import typer
from sklearn.metrics import roc_auc_score, roc_curve

from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import load_engine
from pinose.models.probe.probe import Probe
from pinose.offline.evaluation.verdicts import Outcome, outcomes_of
from pinose.offline.training.cache import Cache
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


def _figures(rows: Sequence[Row], outcomes: Sequence[Outcome]) -> dict[str, float]:
    is_wrong, doubts = np.array([not row.label for row in rows]), [-one.factuality for one in outcomes]
    is_flagged = np.array([one.verdict == "likely_false" for one in outcomes])
    first_catch = np.mean([row.outcome.verdict == "likely_false" for row in rows if not row.label])
    false_alarms, catches, _ = roc_curve(is_wrong, doubts, drop_intermediate=False)
    return {
        "auc": roc_auc_score(is_wrong, doubts),
        "right_flagged": is_flagged[~is_wrong].mean(),
        "wrong_flagged": is_flagged[is_wrong].mean(),
        "right_flagged_at_the_first_probes_catch": false_alarms[np.searchsorted(catches, first_catch - 1e-9)],
    }


def _percent(*shares: float) -> list[float]:
    return [round(100 * float(share), 1) for share in shares]


def _point(engine: Engine, rows: Sequence[Row], size: int, draws: int) -> dict[str, object]:
    """Each figure is before and after."""
    before, after, written = [], [], 0
    for seed in range(draws):
        given, held_out = _split(rows, size, random.Random(seed))
        probe = _written(engine, given)
        written += probe is not None
        outcomes = outcomes_of(Engine(engine.executor, probe or engine.probe), [row.case for row in held_out])
        before.append(_figures(held_out, [row.outcome for row in held_out]))
        after.append(_figures(held_out, outcomes))
    gains = [new["auc"] - old["auc"] for old, new in zip(before, after, strict=True)]
    means = {name: _percent(*(fmean(one[name] for one in side) for side in (before, after))) for name in before[0]}
    return {"rows": size, "held_out": len(held_out), "written": written, "gains": _percent(*sorted(gains)), **means}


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
