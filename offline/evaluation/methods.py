"""Every way of scoring a case that an evaluation can compare: a probe, and the baselines."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from pinose.core.errors import InputError
from pinose.models.engine.engine import Engine
from pinose.models.executors.local.executor import LocalExecutor, require_local
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Head
from pinose.offline.evaluation.baselines import documents, likelihood, selfcheck, supervised
from pinose.offline.evaluation.datasets import Case
from pinose.offline.evaluation.verdicts import outcomes_of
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
DOCUMENT_BASELINES = ("new-words", "nli")
"""These run only on files in which every row has documents."""

AnyCache = Cache | NoCache
Method = Callable[[Sequence[Case], AnyCache], list[float]]
"""Scores cases, keeping its slow results in the store that it is given."""


def probe_method(engine: Engine) -> Method:
    def method(cases: Sequence[Case], cache: AnyCache) -> list[float]:
        cached = Engine(cache.over(engine.executor), engine.probe)
        return [outcome.factuality for outcome in outcomes_of(cached, cases)]

    return method


@dataclass
class Baselines:
    engine: Engine
    cache: Cache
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
            "new-words": lambda: lambda cases, _: list(map(documents.by_new_words, cases)),
            "nli": self._entailment,
        }
        return makers[name]()

    @property
    def _local(self) -> LocalExecutor:
        return require_local(self.engine.executor)

    @property
    def _completer(self) -> LocalCompleter:
        return LocalCompleter(self._local)

    def _stored(
        self, label: str, compute: Callable[..., Sequence[Any]]
    ) -> Callable[[Sequence[Case], AnyCache], list[Any]]:
        executor = self._local
        return lambda cases, cache: cache.values(executor.model, label, cases, functools.partial(compute, executor), 64)

    def _perplexity(self, summary: Callable[[list[float]], float]) -> Method:
        tokens = self._stored("Token probabilities", likelihood.token_log_probabilities)
        return lambda cases, cache: [summary(values) for values in tokens(cases, cache)]

    def _supervised(self, fit: Callable[[FeatureSpec, Tensor, Sequence[Case]], Head]) -> Method:
        executor = self.engine.executor
        states = supervised.bare_states(self.cache.over(executor), self.labelled)
        head = fit(supervised.bare_spec(executor.model), states, self.labelled)
        return lambda cases, cache: head.apply(supervised.bare_states(cache.over(executor), cases))[:, 0].tolist()

    def _selfcheck(self, name: str, support: Callable[[Case, Sequence[str]], float]) -> Method:
        executor = self._local

        def method(cases: Sequence[Case], cache: AnyCache) -> list[float]:
            pairs = list(zip(cases, selfcheck.stored_samples(executor, cases, cache), strict=True))
            return cache.values(executor.model, name, pairs, lambda part: [support(*pair) for pair in part], 10)

        return method

    def _entailment(self) -> Method:
        model = functools.cache(Nli)  # Loaded only if some file has documents.
        return self._stored("Entailment", lambda _, cases: documents.by_entailment(model(), cases))

    def _question_only(self) -> Method:
        """The paper's recipe on the state before the answer starts: what can be told without reading the answer."""
        executor = self.engine.executor
        recipe = recipe_for("paper", executor.model).with_specs(lambda spec: replace(spec, poolings=("question",)))
        return probe_method(Engine(executor, train(self.cache.over(executor), self.corpus(), recipe)))


def choose_baselines(given: Sequence[str], has_labelled: bool) -> list[str]:
    names = [name.strip().lower() for text in given for name in text.split(",") if name.strip()]
    known = BASELINES + DOCUMENT_BASELINES
    if "all" in names:
        names = [name for name in known if has_labelled or name not in ("saplma", "repe")]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"Unknown baseline '{unknown[0]}'. Choose from all, {', '.join(known)}.")
    if not has_labelled and {"saplma", "repe"} & set(names):
        raise InputError("saplma and repe train on labelled statements: give a file of them as --baseline-training.")
    return list(dict.fromkeys(names))
