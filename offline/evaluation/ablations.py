"""The paper's ablations. Each yields recipes or corpora that differ in one thing, and `compare` measures them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pinose.core.errors import InputError
from pinose.models.engine.engine import Engine
from pinose.models.executors.base import Executor, Model, Reading
from pinose.models.executors.blocking import BlockingExecutor
from pinose.models.executors.pooling import Features, Pooling
from pinose.models.executors.tokenizer import Tokens
from pinose.models.probe.inputs import InputEncoder
from pinose.offline.evaluation.datasets import Dataset
from pinose.offline.evaluation.methods import probe_method
from pinose.offline.evaluation.run import Result, measure
from pinose.offline.labelling.corpus import Row, read_corpus
from pinose.offline.llm.completions import stable_seed
from pinose.offline.training.cache import Cache, NoCache
from pinose.offline.training.recipes import Recipe
from pinose.offline.training.train import train

Variant = tuple[str, Sequence[Row], Recipe]
"""A name, and the corpus and recipe to train with."""


def compare(executor: Executor, variants: Sequence[Variant], datasets: Sequence[Dataset], cache: Cache) -> list[Result]:
    specs = [head.spec for _, _, recipe in variants for head in recipe.heads.values()]
    layers = tuple(sorted({layer for spec in specs for layer in spec.layers}))
    poolings: dict[Tokens, set[Pooling]] = {}
    for spec in specs:
        poolings.setdefault(InputEncoder(executor.model, spec.template).prefix, set()).update(spec.poolings)

    def read(reading: Reading) -> list[Features]:
        # One pass over a text stores what every variant will want from it.
        cache.fill(executor, Reading(reading.inputs, layers, tuple(poolings[reading.prefix])))
        return cache.features(executor, reading)

    cached, results = BlockingExecutor(executor, read), []
    for name, corpus, recipe in variants:
        method = probe_method(Engine(cached, train(cached, corpus, recipe)))
        results += [measure(dataset, name, method, NoCache()) for dataset in datasets]
    return results


def _numbers(values: Sequence[str], highest: int, what: str) -> list[int]:
    if not all(value.isdecimal() and 1 <= int(value) <= highest for value in values):
        raise InputError(f"Each {what} in --values must be a whole number from 1 to {highest}.")
    return [int(value) for value in values]


def chosen_layers(values: Sequence[str], model: Model) -> list[int]:
    count = model.layer_count
    return _numbers(values, count, "layer") or sorted({max(1, count * eighths // 8) for eighths in range(1, 9)})


def by_layer(corpus: Sequence[Row], recipe: Recipe, layers: Sequence[int]) -> Iterator[Variant]:
    """Figure 3."""
    for layer in layers:
        yield f"layer {layer}", corpus, recipe.with_specs(functools.partial(replace, layers=(layer,)))


def by_pooling(corpus: Sequence[Row], recipe: Recipe) -> Iterator[Variant]:
    """Table 5."""
    poolings: list[Pooling] = ["last", "mean"]
    for pooling in poolings:
        yield pooling, corpus, recipe.with_specs(functools.partial(replace, poolings=(pooling,)))
    yield "the recipe's own", corpus, recipe


def by_question_count(corpus: Sequence[Row], recipe: Recipe, values: Sequence[str]) -> Iterator[Variant]:
    """Figure 2: fewer of the questions whose answers were sampled. Each set holds the smaller ones."""
    sampled = {row.group_name for row in corpus if row.kind == "answer"}
    questions = sorted(sampled, key=lambda question: stable_seed("ablation", question))
    for count in _numbers(values, len(questions), "count") or [len(questions) // part for part in (8, 4, 2, 1)]:
        kept = set(questions[:count])
        yield f"{count} questions", [row for row in corpus if row.kind != "answer" or row.group_name in kept], recipe


def by_source(recipe: Recipe, values: Sequence[str]) -> Iterator[Variant]:
    """Figure 2: corpora built from different questions."""
    for path in values:
        yield path, read_corpus(Path(path)), recipe


def by_votes(
    setting: str, most: int, recount: Callable[[int], Sequence[Row]], recipe: Recipe, values: Sequence[str]
) -> Iterator[Variant]:
    """Figure 2's k and N. `setting` is "answers" or "rounds", and `recount` gives the corpus for fewer of them."""
    fewest = 2 if setting == "answers" else 1
    every_other = range(most, fewest - 1, -2)
    for count in _numbers(values, most, "count") or sorted(every_other):
        yield f"{count} {setting}", recount(count), recipe
