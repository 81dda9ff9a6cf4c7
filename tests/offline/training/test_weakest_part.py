import json

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose.models.probe.features import PARTS, FeatureSpec, pool
from pinose.models.probe.inputs import TextInput, TokenizedInput
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.offline.labelling.corpus import seed_lines
from pinose.offline.training.examples import Example
from pinose.offline.training.fitting import fit_balanced
from pinose.offline.training.grounded_seeds import labelled_sentences, seed_rows
from pinose.offline.training.weakest_part import changed_parts, fit_weakest_part

SPEC = FeatureSpec(PAPER_TEMPLATE, (1, 2), ("mean", *PARTS))


@pytest.mark.parametrize("length", [1, 3, 8, 21])
def test_the_parts_cover_every_token_of_the_sentence_and_no_other(length):
    states = torch.eye(2 + length)[None]
    parts = pool(states, TokenizedInput(((0,), (1, 1), (2,) * length)), PARTS)[0]
    assert (parts.sum(0) > 0).tolist() == [False] * 2 + [True] * length
    assert parts.sum(1).tolist() == pytest.approx([1] * len(PARTS))


def test_the_changed_parts_are_found_from_the_nearest_true_sentence():
    true = ["Nothing here is like it.", "Returns are taken for 45 days if the tags are still on the item."]
    assert np.flatnonzero(changed_parts(true[1].replace("45", "60"), true)).tolist() == [3]
    assert np.flatnonzero(changed_parts(true[1].replace("item", "lid"), true)).tolist() == [7]
    assert np.flatnonzero(changed_parts("Shipping is free!", true)).tolist() == [4, 5, 6, 7]


def twins(count, seed):
    """Pairs of sentences of eight words. A false one differs in one part, by too little to show in the mean."""
    draw = torch.Generator().manual_seed(seed)
    parts = torch.randn(2 * count, 2, len(PARTS), 16, generator=draw)
    examples = []
    for pair in range(count):
        words, wrong = ["word"] * len(PARTS), pair % len(PARTS)
        examples.append(Example(str(pair), TextInput("", " ".join(words)), 1.0))
        words[wrong] = "XXXX"
        examples.append(Example(str(pair), TextInput("", " ".join(words)), 0.0))
        parts[2 * pair + 1, 1, wrong, 3] += 4
    return torch.cat([parts.mean(2, keepdim=True), parts], dim=2), examples


def test_one_wrong_part_is_found_in_unseen_sentences_better_than_by_their_mean():
    (features, examples), (unseen, others) = twins(300, seed=0), twins(300, seed=1)
    labels = [example.target for example in others]
    by_parts = fit_weakest_part(SPEC, features, examples, penalty=1.0).head
    by_mean = fit_balanced(FeatureSpec(PAPER_TEMPLATE, (1, 2), ("mean",)), features[:, :, :1], examples).head
    assert (
        roc_auc_score(labels, by_parts.logits(unseen)) > roc_auc_score(labels, by_mean.logits(unseen[:, :, :1])) + 0.05
    )


def test_each_mark_in_a_seed_makes_one_twin():
    reply = "Hello! It costs **[[$5|$9]]**[[+, tax included]]. It opens at [[six|ten]]. More?"
    assert [(kind, sentence.text) for kind, sentence in labelled_sentences(reply)] == [
        ("supported", "It costs $5."),
        ("supported", "It opens at six."),
        ("contradicted", "It costs $9."),
        ("not_found", "It costs $5, tax included."),
        ("contradicted", "It opens at ten."),
    ]


def test_every_shipped_seed_gives_both_labels_and_leaves_no_mark():
    rows = seed_rows()
    documents = {json.loads(line)["document"] for line in seed_lines("grounded-seeds.jsonl")}
    assert {(row.context[0], row.label) for row in rows} == {(text, label) for text in documents for label in (0, 1)}
    assert not [row for row in rows if "[[" in row.response or "]]" in row.response]
