"""From checked sentences and their twins to rows.

Neither source of labels is sure. A reply's sentence is usually true and its twin usually false, but the model makes
mistakes, and some swaps change nothing. Its self-check sees many of those, so a row is kept only where both agree.
"""

import statistics
from collections.abc import Iterator, Sequence

from pinose.offline.labelling.changes import changed_words
from pinose.offline.labelling.corpus import Row
from pinose.offline.labelling.self_check import CheckedReply

SURE_LOG_ODDS = 1.0
"""How far from undecided the self-check must be to count."""


def _lean_to_yes(replies: Sequence[CheckedReply]) -> float:
    """The mean log-odds over sentences and their twins. About half of those are true, so it should have been 0."""
    twinned = [sentence for reply in replies for sentence in reply["sentences"] if sentence["twin"]]
    both = [log_odds or 0.0 for sentence in twinned for log_odds in (sentence["log_odds"], sentence["twin_log_odds"])]
    return statistics.fmean(both) if both else 0.0


def _reply_rows(reply: CheckedReply, lean: float) -> Iterator[Row]:
    for sentence in reply["sentences"]:
        text, twin, lead_in = sentence["text"], sentence["twin"], sentence["lead_in"]
        if sentence["log_odds"] - lean < SURE_LOG_ODDS:
            continue
        yield Row(reply["request"], text, True, 1.0, "sentence", lead_in)
        if twin and (sentence["twin_log_odds"] or 0.0) - lean <= -SURE_LOG_ODDS:
            yield Row(reply["request"], twin, False, 0.0, "twin", lead_in, spans=changed_words(text, twin))


def sentence_rows(replies: Sequence[CheckedReply]) -> list[Row]:
    lean = _lean_to_yes(replies)
    return [row for reply in replies for row in _reply_rows(reply, lean)]
