"""The probing baselines of the paper's Table 2. Unlike PiNose, they train on true labels."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from pinose.models.engine.job import Extractor
from pinose.models.probe.features import FeatureSpec, prepare
from pinose.models.probe.probe import Head
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.offline.evaluation.datasets import Case
from pinose.offline.training.contrasts import Example
from pinose.offline.training.fitting import fit_network
from pinose.offline.training.train import check_enough, hold_out


def bare_view(backbone: Backbone) -> FeatureSpec:
    """The text with no template, at five eighths of the depth: layer 20 of 32, SAPLMA's best."""
    return FeatureSpec(Template(opening=""), (max(1, round(backbone.layer_count * 5 / 8)),), ("last",))


def bare_states(backbone: Backbone, cases: Sequence[Case], extract: Extractor) -> Tensor:
    view = bare_view(backbone)
    readings = [prepare(backbone, view.template, "", f"{case.question} {case.text}") for case in cases]
    blank = prepare(backbone, view.template, "", ".")
    return extract(backbone, view, [one for reading in readings if (one := reading or blank)])


def saplma(view: FeatureSpec, states: Tensor, cases: Sequence[Case]) -> Head:
    """Azaria and Mitchell (2023): a network with layers of 256, 128 and 64."""
    check_enough([case.label for case in cases])
    held_out = hold_out([Example(case.group, case.question, case.text, case.label) for case in cases])
    targets = np.array([case.label for case in cases], np.float32)
    return Head(view, fit_network(states, targets, np.ones_like(targets), held_out, (256, 128, 64)))


def repe(view: FeatureSpec, states: Tensor, cases: Sequence[Case]) -> Head:
    """Zou et al. (2023): the first principal component of differences between true and false rows."""
    check_enough([case.label for case in cases])
    labels, flat = torch.tensor([case.label for case in cases]), states.flatten(1)
    pairs = min(int(labels.sum()), int((~labels).sum()))
    differences = flat[labels][:pairs] - flat[~labels][:pairs]
    # Each pair comes in both orders, so the labels choose only the direction's sign.
    both = torch.cat([differences, -differences]).numpy()
    direction = torch.tensor(PCA(1, random_state=0).fit(both).components_)
    return Head(view, ((direction * (differences @ direction.T).mean().sign(), torch.zeros(1)),))
