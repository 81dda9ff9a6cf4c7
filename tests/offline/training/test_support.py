import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose.models.executors.pooling import PARTS, pool
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.offline.training.examples import Example
from pinose.offline.training.fitting import fit_balanced
from pinose.offline.training.support import fit_support
from pinose.offline.training.token_network import fit_fault

SPEC = FeatureSpec(PAPER_TEMPLATE, (1, 2), ("mean", "tokens"))
WORDS = 8


def features_of(states, spec):
    return pool(states, states.shape[1] - 2, spec.layers, spec.poolings)


@pytest.mark.parametrize("length", [1, 3, 8, 21])
def test_the_parts_cover_every_token_of_the_sentence_and_no_other(length):
    parts = features_of(torch.eye(2 + length)[None], FeatureSpec(PAPER_TEMPLATE, (1,), ("parts",)))[1, "parts"]
    assert (parts.sum(0) > 0).tolist() == [False] * 2 + [True] * length
    assert parts.sum(1).tolist() == pytest.approx([1] * PARTS)


def twins(count, seed):
    """Pairs of sentences of eight words. A false one differs in one word, by too little to show in the mean."""
    states = torch.randn(2 * count, 2, 2 + WORDS, 16, generator=torch.Generator().manual_seed(seed))
    text, ends, examples = TextInput("", " ".join(["word"] * WORDS)), range(4, 5 * WORDS, 5), []
    for pair in range(count):
        wrong = pair % WORDS
        examples.append(Example(str(pair), text, 1.0, token_ends=ends))
        examples.append(Example(str(pair), text, 0.0, spans=((5 * wrong, 5 * wrong + 4),), token_ends=ends))
        states[2 * pair + 1, 1, 2 + wrong, 3] += 4
    return [features_of(own, SPEC) for own in states], examples


def test_one_wrong_token_is_found_in_unseen_sentences_better_than_by_their_mean():
    (features, examples), (unseen, others) = twins(2000, seed=0), twins(300, seed=1)
    labels = [example.target for example in others]
    by_tokens = fit_support(SPEC, features, examples).head
    by_mean = fit_balanced(FeatureSpec(PAPER_TEMPLATE, (1, 2), ("mean",)), features, examples).head
    token_auc, mean_auc = (roc_auc_score(labels, list(map(head.logit, unseen))) for head in (by_tokens, by_mean))
    assert token_auc > mean_auc + 0.05
    fault = fit_fault(SPEC, features, examples).head
    lowest = [int(fault.outputs(own).argmin()) for own in unseen[1::2]]
    assert np.mean(np.array(lowest) == np.arange(300) % WORDS) > 0.9
