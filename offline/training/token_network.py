"""A small network that gives each token of a sentence a logit, and the head that finds the words at fault with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Head, Steps
from pinose.offline.training.examples import Example
from pinose.offline.training.fitting import (
    Fitted,
)

WIDTH, EPOCHS, BATCH = 64, 3, 32
LEARNING_RATE, WEIGHT_DECAY = 1e-3, 0.5
PADDING = 99.0
"""The logit of a place after a sentence's end, which is never the lowest."""

Rows = NDArray[np.int_]
Loss = Callable[[Tensor, Rows], Tensor]
"""From some sentences' logits, [sentences, tokens], and those sentences' numbers."""


class TokenNetwork:
    """Fits a small network that gives each token a logit."""

    def __init__(self, spec: FeatureSpec, features: Sequence[Features]) -> None:
        self._tokens = [spec.inputs(own) for own in features]
        count = sum(map(len, self._tokens))
        self._centre = sum((own.sum(0) for own in self._tokens), torch.tensor(0.0)) / count
        squares = sum(((own - self._centre).square().sum(0) for own in self._tokens), torch.tensor(0.0))
        self._spread = (squares / count).sqrt().clamp_min(1e-6)

    def _logits(self, network: nn.Module, rows: Rows) -> Tensor:
        own = [self._tokens[row] for row in rows]
        logits = network(torch.cat(own).sub_(self._centre).div_(self._spread))[:, 0]
        return nn.utils.rnn.pad_sequence(list(logits.split(list(map(len, own)))), True, PADDING)

    @torch.enable_grad()
    def fit(self, rows: Rows, loss: Loss, epochs: int = EPOCHS) -> nn.Sequential:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            network = nn.Sequential(nn.Linear(len(self._centre), WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        draw, count = np.random.default_rng(0), max(1, len(rows) // BATCH)
        batches = [batch for _ in range(epochs) for batch in np.array_split(draw.permutation(rows), count)]
        optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, len(batches))
        for batch in batches:
            optimiser.zero_grad()
            loss(self._logits(network, batch), batch).backward()
            optimiser.step()
            schedule.step()
        return network

    @torch.no_grad()
    def lowest(self, network: nn.Module, rows: Rows) -> NDArray[np.float32]:
        batches = np.array_split(rows, max(1, len(rows) // BATCH))
        return torch.cat([self._logits(network, batch).amin(1) for batch in batches]).numpy()

    def steps(self, network: nn.Sequential) -> Steps:
        """With the scaling folded in."""
        weight, bias, last_weight, last_bias = (parameter.detach() for parameter in network.parameters())
        weight = weight / self._spread
        return (weight, bias - weight @ self._centre), (last_weight, last_bias)


def _tokens_at_fault(example: Example) -> Tensor:
    """Each token's share of the blame."""
    at_fault = torch.zeros(len(example.token_ends))
    for start, end in example.spans:
        first, last = np.searchsorted(example.token_ends, [start + 1, end])
        at_fault[first : last + 1] = 1
    return at_fault / at_fault.sum().clamp_min(1)


def fit_fault(spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example]) -> Fitted:
    """Given that a sentence is wrong, the softmax of its tokens' negated logits says where."""
    with_spans = np.flatnonzero([bool(example.spans) for example in examples])
    blame = [_tokens_at_fault(example) for example in examples]

    def loss(logits: Tensor, rows: Rows) -> Tensor:
        return nn.functional.cross_entropy(-logits, nn.utils.rnn.pad_sequence([blame[row] for row in rows], True))

    spec = replace(spec, poolings=("tokens",))
    tokens = TokenNetwork(spec, features)
    return Fitted(Head(spec, tokens.steps(tokens.fit(with_spans, loss, 2 * EPOCHS))), {})
