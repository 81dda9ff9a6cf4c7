"""Integration and filtering (the paper's section 3.2): from reviews to pseudo-labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypedDict

from pinose.offline.labelling.corpus import Row

Verdict = Literal["consistent", "neutral", "non-consistent"]


class Review(TypedDict):
    pair: list[int]
    """Two places in `responses`."""
    rounds: list[Verdict | None]
    """None is a review that failed, which is counted but casts no vote."""


class Reviewed(TypedDict):
    question: str
    responses: list[str]
    """The different usable answers."""
    copies: list[int]
    """How often each was given."""
    reviews: list[Review]
    dropped: dict[str, int]


def share(verdicts: Iterable[Verdict | None]) -> float | None:
    """Consistent votes as a share of those cast. Neutral abstains; None if all do."""
    votes = Counter(verdicts)
    cast = votes["consistent"] + votes["non-consistent"]
    return votes["consistent"] / cast if cast else None


def majority(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """The side with more than half of the votes cast, if there is one."""
    agreeing = share(verdicts)
    if agreeing is None or agreeing == 0.5:
        return None
    return "consistent" if agreeing > 0.5 else "non-consistent"


def vote(reviewed: Reviewed) -> tuple[list[Row], Counter[str]]:
    """Over rounds for each pair, then over peers for each answer. Also counts what was dropped, and why."""
    copies = reviewed["copies"]
    peers: list[list[Verdict | None]] = [["consistent"] * (count - 1) for count in copies]
    for review in reviewed["reviews"]:
        (first, second), verdict = review["pair"], majority(review["rounds"])
        peers[first] += [verdict] * copies[second]
        peers[second] += [verdict] * copies[first]
    rows, dropped = [], Counter(reviewed["dropped"])
    for response, count, verdicts in zip(reviewed["responses"], copies, peers, strict=True):
        if (outcome := majority(verdicts)) is None:
            dropped["no majority"] += count
        else:
            rows.append(Row(reviewed["question"], response, outcome == "consistent", share(verdicts) or 0.0))
            dropped["duplicate"] += count - 1
    return rows, +dropped
