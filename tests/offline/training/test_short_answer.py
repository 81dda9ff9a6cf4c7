import torch
from sklearn.metrics import roc_auc_score

from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.offline.training.examples import OWN_ANSWER, Example
from pinose.offline.training.fitting import fit_balanced
from pinose.offline.training.short_answer import fit_short_answer

SPEC = FeatureSpec(PAPER_TEMPLATE, (1,), ("last", "mean"))


def rows(origin, count, pooling, weight=1.0):
    """Noise, but for one number of one pooling, which tells true from false."""
    features, examples = [], []
    for number in range(count):
        own = {key: torch.randn(1, 8) for key in SPEC.keys}
        own[1, pooling][0, 0] += 2 if number % 2 else -2
        features.append(own)
        examples.append(Example(f"{origin} {number}", TextInput("Who?", "Ada."), number % 2, origin, weight))
    return features, examples


def scores_of(fitted, features):
    return fitted.head.apply(SPEC.stacked(features))[:, 0]


def auc_of(fitted, features, examples):
    return roc_auc_score([one.target for one in examples], scores_of(fitted, features))


def test_a_few_own_answers_are_learnt_beside_many_other_rows_and_never_raise_a_score():
    torch.manual_seed(0)
    twins, own = rows("twin", 800, "last"), rows(OWN_ANSWER, 60, "mean", weight=0.2)
    features, examples = twins[0] + own[0], twins[1] + own[1]
    short, mixed = fit_short_answer(SPEC, features, examples), fit_balanced(SPEC, features, examples)
    new_twins, new_own = rows("twin", 400, "last"), rows(OWN_ANSWER, 400, "mean")
    assert auc_of(short, *new_own) > auc_of(mixed, *new_own) + 0.1
    assert auc_of(short, *new_twins) > 0.85
    unseen = new_twins[0] + new_own[0]
    assert (scores_of(short, unseen) <= scores_of(mixed, unseen) + 1e-5).all()
