"""The probing baselines of the paper's Table 2. Unlike PiNose, they train on true labels."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from pinose.models.executors.base import Executor, Model
from pinose.models.probe.features import FeatureSpec, extract
from pinose.models.probe.head import Head
from pinose.models.probe.inputs import InputEncoder, TextInput
from pinose.models.probe.template import Template
from pinose.offline.evaluation.datasets import Case
from pinose.offline.training.examples import Example, check_enough, hold_out
from pinose.offline.training.fitting import fit_network


def bare_spec(model: Model) -> FeatureSpec:
    """The text with no template, at five eighths of the depth: layer 20 of 32, SAPLMA's best."""
    return FeatureSpec(Template(opening=""), (max(1, round(model.layer_count * 5 / 8)),), ("last",))


def bare_states(executor: Executor, cases: Sequence[Case]) -> Tensor:
    spec = bare_spec(executor.model)
    encoder = InputEncoder(executor.model, spec.template)
    blank = encoder.encode(TextInput("", "."))
    inputs = [encoder.encode(TextInput("", f"{case.question} {case.text}")) or blank for case in cases]
    return spec.stacked(extract(executor, spec, [tokenized for tokenized in inputs if tokenized is not None]))


def saplma(spec: FeatureSpec, states: Tensor, cases: Sequence[Case]) -> Head:
    """Azaria and Mitchell (2023): a network with layers of 256, 128 and 64."""
    check_enough([case.label for case in cases])
    held_out = hold_out([Example(case.group, TextInput(case.question, case.text), case.label) for case in cases])
    targets = np.array([case.label for case in cases], np.float32)
    return Head(spec, fit_network(states, targets, np.ones_like(targets), held_out, (256, 128, 64)))


def repe(spec: FeatureSpec, states: Tensor, cases: Sequence[Case]) -> Head:
    """Zou et al. (2023): the first principal component of differences between true and false rows."""
    check_enough([case.label for case in cases])
    labels, flat = torch.tensor([case.label for case in cases]), states.flatten(1)
    pairs = min(int(labels.sum()), int((~labels).sum()))
    differences = flat[labels][:pairs] - flat[~labels][:pairs]
    # Each pair comes in both orders, so the labels choose only the direction's sign.
    both = torch.cat([differences, -differences]).numpy()
    direction = torch.tensor(PCA(1, random_state=0).fit(both).components_)
    return Head(spec, ((direction * (differences @ direction.T).mean().sign(), torch.zeros(1)),))
