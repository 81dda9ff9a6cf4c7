"""From checked sentences and their twins to rows."""

from collections.abc import Iterator, Sequence

from pinose.offline.labelling.corpus import Row
from pinose.offline.labelling.self_check import CheckedReply, CheckedSentence

CLEAR_GAP = 1.5
"""How much more the model must believe a sentence than its twin, in log-odds, for the pair to count as known."""


def _rows(request: str, sentence: CheckedSentence) -> Iterator[Row]:
    """A model that wrote a sentence, and then prefers it to its twin, knows it. Otherwise the twin is left out."""
    lead_in, twin, twin_log_odds = sentence["lead_in"], sentence["twin"], sentence["twin_log_odds"]
    if twin is not None and twin_log_odds is not None and sentence["log_odds"] - twin_log_odds >= CLEAR_GAP:
        yield Row(request, sentence["text"], True, 1.0, "sentence", lead_in)
        yield Row(request, twin, False, 0.0, "twin", lead_in)
    elif sentence["log_odds"] > 0:
        yield Row(request, sentence["text"], True, 1.0, "sentence", lead_in)


def sentence_rows(replies: Sequence[CheckedReply]) -> list[Row]:
    return [row for reply in replies for sentence in reply["sentences"] for row in _rows(reply["request"], sentence)]
