"""Which answers are most worth a person's time."""

import itertools
import random
from collections.abc import Sequence

from pinose.offline.review.log import Entry


def _distance(entry: Entry) -> float:
    return abs(entry.margin or 0.0)


def _is_disputed(entry: Entry) -> bool:
    return entry.labels[-1].label == entry.flagged


def _nearest_and_random(entries: list[Entry]) -> list[Entry]:
    """Near the threshold a label teaches most. Every third answer is a random one, since rates need those too."""
    nearest = sorted(entries, key=_distance)
    flagged, passed = ([entry for entry in nearest if entry.flagged == side] for side in (True, False))
    drawn = random.Random(0).sample(entries, len(entries))
    sides = [flagged, passed] if nearest and nearest[0].flagged else [passed, flagged]
    rounds = itertools.zip_longest(*sides, drawn)
    return list(dict.fromkeys(entry for chosen in rounds for entry in chosen if entry))


def most_informative_first(entries: Sequence[Entry]) -> list[Entry]:
    """The scored answers that nobody has reviewed. Those whose verdict a caller disputes lead."""
    scored = [entry for entry in entries if entry.margin is not None and entry.is_latest]
    waiting = [entry for entry in scored if not entry.is_reviewed]
    disputed = [entry for entry in waiting if entry.labels and _is_disputed(entry)]
    confirmed = [entry for entry in waiting if entry.labels and not _is_disputed(entry)]
    return [*disputed, *_nearest_and_random([entry for entry in waiting if not entry.labels]), *confirmed]
