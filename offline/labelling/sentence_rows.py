"""From checked sentences and their twins to rows.

Neither source of labels is sure. A reply's sentence is usually true and its twin usually false, but the model makes
mistakes, and some swaps change nothing. Its self-check sees those, but not errors about what it does not know. So a
row's target blends the two, and what the model cannot tell apart ends up near the middle.
"""

import math
import statistics
from collections.abc import Iterator, Sequence

from pinose.offline.labelling.corpus import Kind, Row
from pinose.offline.labelling.self_check import CheckedReply

CONSTRUCTION_SHARE = 0.3
"""How much of a target comes from being the original or the twin. The rest is the self-check's."""
TEMPERATURE = 2.0
"""A chat model's Yes and No are too sure of themselves."""


def _row(request: str, text: str, lead_in: str, kind: Kind, log_odds: float) -> Row:
    belief = (1 + math.tanh(log_odds / TEMPERATURE / 2)) / 2  # The sigmoid, safe from overflow.
    target = round(CONSTRUCTION_SHARE * (kind == "sentence") + (1 - CONSTRUCTION_SHARE) * belief, 4)
    return Row(request, text, target > 0.5, target, kind, lead_in)


def _lean_to_yes(replies: Sequence[CheckedReply]) -> float:
    """The mean log-odds over sentences and their twins. About half of those are true, so it should have been 0."""
    twinned = [sentence for reply in replies for sentence in reply["sentences"] if sentence["twin"]]
    both = [log_odds or 0.0 for sentence in twinned for log_odds in (sentence["log_odds"], sentence["twin_log_odds"])]
    return statistics.fmean(both) if both else 0.0


def _reply_rows(reply: CheckedReply, lean: float) -> Iterator[Row]:
    request = reply["request"]
    for sentence in reply["sentences"]:
        yield _row(request, sentence["text"], sentence["lead_in"], "sentence", sentence["log_odds"] - lean)
        if sentence["twin"] is not None and sentence["twin_log_odds"] is not None:
            yield _row(request, sentence["twin"], sentence["lead_in"], "twin", sentence["twin_log_odds"] - lean)


def sentence_rows(replies: Sequence[CheckedReply]) -> list[Row]:
    lean = _lean_to_yes(replies)
    return [row for reply in replies for row in _reply_rows(reply, lean)]
