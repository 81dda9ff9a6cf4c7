"""`pinose tune` and `pinose calibrate`: score the rows, fit their heads, and measure the fit on unseen rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from pinose.core.errors import InputError, PinoseError
from pinose.models.engine.engine import Engine
from pinose.models.probe.probe import Probe
from pinose.offline.evaluation.datasets import Case
from pinose.offline.evaluation.verdicts import REQUESTS_AT_ONCE, Outcome, outcomes_of, scoring
from pinose.offline.progress import progress, say
from pinose.offline.tuning.counts import Counts, heads_with_enough, label_counts, name_of_rows
from pinose.offline.tuning.figures import Comparison, compared
from pinose.offline.tuning.fit import Goal, HeadFit, fit_head, probe_with
from pinose.offline.tuning.groups import folds_of, groups_of
from pinose.offline.tuning.rows import Row
from pinose.offline.tuning.skipping import heads_that_skip_less
from pinose.offline.tuning.space import Space, space_of

READ_AT_ONCE = 8
"""Few, so that the bar moves, and an interrupted run loses little."""
LUCK = 0.01
"""A head is tuned only if labels given at random would be ranked as well less often than this."""
CHANCE = 0.5


@dataclass(frozen=True)
class Tuning:
    probe: Probe
    counts: Mapping[str, Counts]
    fits: Mapping[str, HeadFit]
    comparison: Comparison
    newly_read: int
    """How many rows had been skipped, and no longer are."""

    @property
    def has_moved(self) -> bool:
        return self.newly_read > 0 or any(fit.has_moved for fit in self.fits.values())

    @property
    def fault(self) -> str | None:
        """Why the probe should not be used. One that kept its weights ranks rows as it did."""
        if self.has_moved and self.comparison.gain.value < 0:
            return "the tuned probe ranks unseen rows worse"
        if self.has_moved and self.comparison.after.auc.low <= CHANCE:
            return "the tuned probe ranks unseen rows no better than chance"
        return None


def scored_rows(engine: Engine, cases: Sequence[Case]) -> list[Row]:
    """The cases that can be scored."""
    outcomes: dict[int, Outcome] = {}
    errors: list[InputError] = []
    with progress("Scoring", len(cases)) as bar:
        for position, outcome in scoring(engine, cases, READ_AT_ONCE):
            if isinstance(outcome, InputError):
                errors.append(outcome)
            elif isinstance(outcome, PinoseError):
                raise outcome
            else:
                outcomes[position] = outcome
            bar.update()
    if errors:
        say(f"{len(errors)} rows cannot be scored, and are left out. The first: {errors[0]}")
    if skipped := sum(not outcome.claims for outcome in outcomes.values()):
        say(f"In {skipped} rows the probe finds no claim to check, so it lets them pass.")
    kept = sorted(outcomes)
    groups = groups_of([cases[position] for position in kept])
    return [Row.of(cases[position], group, outcomes[position]) for position, group in zip(kept, groups, strict=True)]


def _fits(probe: Probe, names: Collection[str], rows: Sequence[Row], spaces: Mapping[str, Space]) -> dict[str, HeadFit]:
    return {name: fit for name in names if (fit := fit_head(probe, name, rows, spaces.get(name)))}


def _unseen_outcomes(
    engine: Engine, names: Collection[str], rows: Sequence[Row], spaces: Mapping[str, Space], goal: Goal
) -> list[Outcome]:
    """Each row's outcome by a probe that was fitted from the start, bands and all, without its conversation.

    The engine scores it again, since a new threshold may hand a claim to another head.
    """
    outcomes = {row: row.outcome for row in rows}
    with progress("Cross-validating", len(rows)) as bar:
        for is_held_out in folds_of(rows):
            seen, unseen = list(compress(rows, ~is_held_out)), list(compress(rows, is_held_out))
            probe = probe_with(engine.probe, _fits(engine.probe, names, seen, spaces), seen, goal)
            cases = [row.case for row in unseen]
            for position, outcome in scoring(Engine(engine.executor, probe), cases, REQUESTS_AT_ONCE):
                if isinstance(outcome, PinoseError):
                    raise outcome
                outcomes[unseen[position]] = outcome
                bar.update()
    return list(outcomes.values())


def _skipping_less(engine: Engine, rows: Sequence[Row]) -> tuple[Engine, Sequence[Row]]:
    """An engine that reads the wrong rows that this one skips, if there are many, and the claims that it finds."""
    if not (heads := heads_that_skip_less(engine.probe, rows)):
        return engine, rows
    engine = Engine(engine.executor, replace(engine.probe, heads={**engine.probe.heads, **heads}))
    return engine, list(map(Row.with_claims_of, rows, outcomes_of(engine, [row.case for row in rows])))


def tuned(engine: Engine, rows: Sequence[Row], goal: Goal) -> Tuning:
    """`engine` should read through the feature cache. Raises `InputError` if no head can be fitted."""
    if not goal.keeps_weights:
        engine, rows = _skipping_less(engine, rows)
    counts = label_counts(engine.probe, rows)
    names = heads_with_enough(counts)
    if not folds_of(rows):
        raise InputError("All the labelled rows are about one answer, so none can be held out. Label other answers.")
    spaces = {} if goal.keeps_weights else {name: space_of(engine, name, rows) for name in names}
    fits = _fits(engine.probe, names, rows, spaces)
    fits = {name: fit for name, fit in fits.items() if goal.keeps_weights or fit.p_value < LUCK}
    if not fits:
        raise InputError(
            f"Nothing was written: fitted to these {' and '.join(map(name_of_rows, names))}, the probe ranks them no "
            f"better than chance. Check that true means correct, and that each label is on its own row. If so, "
            f"about {len(rows)} more labelled rows may show what these cannot."
        )
    moved = {name: spaces[name] for name, fit in fits.items() if fit.has_moved}
    comparison = compared(rows, _unseen_outcomes(engine, fits, rows, moved, goal))
    newly_read = sum(bool(row.claims) and not row.outcome.claims for row in rows)
    return Tuning(probe_with(engine.probe, fits, rows, goal), counts, fits, comparison, newly_read)
