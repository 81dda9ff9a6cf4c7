"""A wrong answer has a claim, so the head that skipped all of it was wrong too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pinose.models.probe.head import Bands, Head
from pinose.models.probe.probe import Probe
from pinose.offline.training.bands import sparing
from pinose.offline.tuning.counts import FEWEST_ROWS
from pinose.offline.tuning.rows import Row

STILL_SKIPPED = 0.1
"""The share of such answers that may stay unread, so that a stray label does not set the threshold."""


def heads_that_skip_less(probe: Probe, rows: Sequence[Row]) -> dict[str, Head]:
    """Claim heads with lower thresholds. Refusals, greetings and questions get thumbs down too, and do not count."""
    missed = defaultdict(list)
    for row in rows:
        doubted = [one for one in row.outcome.skipped if one.head and one.skip_reason == "not_a_claim"]
        if doubted and not (row.label or row.claims):
            nearest = max(doubted, key=lambda one: one.probability)
            missed[nearest.head].append(nearest.probability)
    return {
        name: replace(head, bands=Bands(sparing(missed[name], STILL_SKIPPED)))
        for name, head in probe.heads.items()
        if len(missed[name]) >= FEWEST_ROWS
    }
