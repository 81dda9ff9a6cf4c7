import numpy as np
import pytest

from pinose.models.probe.inputs import TextInput
from pinose.offline.training.bands import claim_bands, verdict_bands
from pinose.offline.training.examples import Example


def replies(count, sentences):
    """Each has right sentences and one twin. Returns the examples, and their scores as [replies, sentences + 1]."""
    draw = np.random.default_rng(0)
    scores = np.concatenate([draw.uniform(0.2, 1, (count, sentences)), draw.uniform(0, 0.9, (count, 1))], axis=1)
    examples = [
        Example(str(reply), TextInput("Why?", "So."), float(place < sentences), is_whole_reply=True)
        for reply in range(count)
        for place in range(sentences + 1)
    ]
    return examples, scores


@pytest.mark.parametrize("sentences", [1, 5])
def test_bands_meet_their_shares_of_whole_replies_however_long_those_are(sentences):
    examples, scores = replies(1000, sentences)
    bands = verdict_bands(examples, scores.flatten().tolist(), flagged=0.1, vouched_for=0.05)
    assert np.mean(scores[:, :-1].min(1) < bands.threshold) == pytest.approx(0.1, abs=0.002)
    assert np.mean(scores.min(1) >= bands.likely_true_from) == pytest.approx(0.05, abs=0.002)


def test_a_perfect_head_still_flags_only_below_even_odds_and_leaves_room_for_doubt():
    examples, _ = replies(100, 1)
    bands = verdict_bands(examples, [0.99, 0.01] * 100, flagged=0.1, vouched_for=0.05)
    assert 0.5 == bands.threshold < bands.likely_true_from < 0.99


def test_few_claims_are_taken_for_something_else():
    examples, scores = replies(1000, 1)
    assert np.mean(scores[:, 0] < claim_bands(examples, scores.flatten().tolist(), 0.02).threshold) == 0.02
