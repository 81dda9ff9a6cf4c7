"""Every way of scoring a case that an evaluation can compare: a probe, and the baselines."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from pinose.core.errors import InputError
from pinose.core.request import DetectRequest
from pinose.models.engine.job import Claim, Engine, Extractor, Job, score
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.probe import Head
from pinose.offline.evaluation import likelihood, selfcheck, supervised
from pinose.offline.evaluation.datasets import Case
from pinose.offline.labelling.corpus import Row
from pinose.offline.llm.completions import LocalCompleter
from pinose.offline.llm.nli import Nli
from pinose.offline.training.cache import Cache, NoCache
from pinose.offline.training.recipes import recipe_for
from pinose.offline.training.train import train

BASELINES = (
    "ppl-ave",
    "ppl-max",
    "it-is-true",
    "saplma",
    "repe",
    "selfcheck-nli",
    "selfcheck-prompt",
    "question-only",
)
SKIPPED = 0.5

AnyCache = Cache | NoCache
Method = Callable[[Sequence[Case], AnyCache], list[float]]
"""Scores cases, keeping its slow results in the store that it is given."""


def claims_of(engine: Engine, cases: Sequence[Case], extract: Extractor) -> list[list[Claim]]:
    """Each case's scored claims, by the server's own path, so that an evaluation measures what is served."""
    jobs = {
        texts: Job(engine, DetectRequest(question=texts[0], response=texts[1]))
        for texts in dict.fromkeys((case.question, case.response) for case in cases)
    }
    score(engine, list(jobs.values()), extract)
    found = []
    for case in cases:
        start, end = case.span or (0, len(case.response))
        claims = jobs[case.question, case.response].claims
        found.append([claim for passage, claim in claims.items() if passage.start < end and start < passage.end])
    return found


def probe_method(engine: Engine, extract: Extractor | None = None) -> Method:
    def method(cases: Sequence[Case], store: AnyCache) -> list[float]:
        scored = claims_of(engine, cases, extract or store.features)
        return [min((claim.factuality for claim in claims), default=SKIPPED) for claims in scored]

    return method


@dataclass
class Baselines:
    engine: Engine
    store: Cache
    corpus: Callable[[], Sequence[Row]]
    """For the question-only probe."""
    labelled: Sequence[Case]
    """For SAPLMA and RepE."""

    def method(self, name: str) -> Method:
        makers: dict[str, Callable[[], Method]] = {
            "ppl-ave": lambda: self._perplexity(statistics.fmean),
            "ppl-max": lambda: self._perplexity(min),
            "it-is-true": lambda: self._stored("It-is-True", likelihood.it_is_true),
            "saplma": lambda: self._supervised(supervised.saplma),
            "repe": lambda: self._supervised(supervised.repe),
            "selfcheck-nli": lambda: self._selfcheck(name, functools.partial(selfcheck.by_nli, Nli())),
            "selfcheck-prompt": lambda: self._selfcheck(name, functools.partial(selfcheck.by_prompt, self._completer)),
            "question-only": self._question_only,
        }
        return makers[name]()

    @property
    def _completer(self) -> LocalCompleter:
        return LocalCompleter(self.engine.backbone)

    def _stored(
        self, label: str, compute: Callable[..., Sequence[Any]]
    ) -> Callable[[Sequence[Case], AnyCache], list[Any]]:
        backbone = self.engine.backbone
        return lambda cases, store: store.values(backbone, label, cases, functools.partial(compute, backbone), 64)

    def _perplexity(self, summary: Callable[[list[float]], float]) -> Method:
        tokens = self._stored("Token probabilities", likelihood.token_log_probabilities)
        return lambda cases, store: [summary(values) for values in tokens(cases, store)]

    def _supervised(self, fit: Callable[[FeatureSpec, Tensor, Sequence[Case]], Head]) -> Method:
        backbone = self.engine.backbone
        states = supervised.bare_states(backbone, self.labelled, self.store.features)
        head = fit(supervised.bare_view(backbone), states, self.labelled)
        return lambda cases, store: head.logits(supervised.bare_states(backbone, cases, store.features)).tolist()

    def _selfcheck(self, name: str, support: Callable[[Case, Sequence[str]], float]) -> Method:
        backbone = self.engine.backbone

        def method(cases: Sequence[Case], store: AnyCache) -> list[float]:
            pairs = list(zip(cases, selfcheck.stored_samples(backbone, cases, store), strict=True))
            return store.values(backbone, name, pairs, lambda part: [support(*pair) for pair in part], 10)

        return method

    def _question_only(self) -> Method:
        """Our recipe on the state before the answer starts: what can be told without reading the answer."""
        backbone = self.engine.backbone
        recipe = recipe_for("default", backbone.layer_count)
        recipe = replace(recipe, views={"answer": replace(recipe.views["answer"], poolings=("question",))})
        return probe_method(Engine(backbone, train(backbone, self.corpus(), recipe, self.store.features)))


def choose_baselines(given: Sequence[str], has_labelled: bool) -> list[str]:
    names = [name.strip().lower() for text in given for name in text.split(",") if name.strip()]
    if "all" in names:
        names = [name for name in BASELINES if has_labelled or name not in ("saplma", "repe")]
    if unknown := [name for name in names if name not in BASELINES]:
        raise InputError(f"Unknown baseline '{unknown[0]}'. Choose from all, {', '.join(BASELINES)}.")
    if not has_labelled and {"saplma", "repe"} & set(names):
        raise InputError("saplma and repe train on labelled statements: give a file of them as --baseline-training.")
    return list(dict.fromkeys(names))
