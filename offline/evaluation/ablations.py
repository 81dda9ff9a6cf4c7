"""The paper's ablations. Each yields recipes or corpora that differ in one thing, and `compare` measures them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from pinose.models.backbone import Backbone
from pinose.models.errors import InputError
from pinose.models.features import Pooling, Reading, View
from pinose.models.job import Engine
from pinose.offline import journal
from pinose.offline.completions import stable_seed
from pinose.offline.corpus import Row, read_corpus
from pinose.offline.evaluation.datasets import Dataset
from pinose.offline.evaluation.methods import probe_method
from pinose.offline.evaluation.run import Result, measure
from pinose.offline.folder import Folder
from pinose.offline.judges import Pair
from pinose.offline.recipes import Recipe
from pinose.offline.reviews import review_responses
from pinose.offline.store import Store
from pinose.offline.training import train
from pinose.offline.voting import Reviewed, Verdict, vote

Variant = tuple[str, Sequence[Row], Recipe]
"""A name, and the corpus and recipe to train with."""


def compare(backbone: Backbone, variants: Sequence[Variant], datasets: Sequence[Dataset], store: Store) -> list[Result]:
    views = [view for _, _, recipe in variants for view in recipe.views.values()]
    layers = tuple(sorted({layer for view in views for layer in view.layers}))

    def extract(backbone: Backbone, view: View, readings: Sequence[Reading]) -> Tensor:
        # One pass over a text stores what every variant will want from it.
        poolings = tuple({pooling for one in views if one.template == view.template for pooling in one.poolings})
        store.fill(backbone, View(view.template, layers, poolings), readings)
        return store.features(backbone, view, readings)

    results = []
    for name, corpus, recipe in variants:
        method = probe_method(Engine(backbone, train(backbone, corpus, recipe, extract)), extract)
        results += [measure(dataset, name, method, store, None) for dataset in datasets]
    return results


def _numbers(values: Sequence[str], highest: int, what: str) -> list[int]:
    if not all(value.isdecimal() and 1 <= int(value) <= highest for value in values):
        raise InputError(f"Each {what} in --values must be a whole number from 1 to {highest}.")
    return [int(value) for value in values]


def chosen_layers(values: Sequence[str], backbone: Backbone) -> list[int]:
    count = backbone.layer_count
    return _numbers(values, count, "layer") or sorted({max(1, count * eighths // 8) for eighths in range(1, 9)})


def by_layer(corpus: Sequence[Row], recipe: Recipe, layers: Sequence[int]) -> Iterator[Variant]:
    """Figure 3."""
    for layer in layers:
        views = {kind: replace(view, layers=(layer,)) for kind, view in recipe.views.items()}
        yield f"layer {layer}", corpus, replace(recipe, views=views)


def by_pooling(corpus: Sequence[Row], recipe: Recipe) -> Iterator[Variant]:
    """Table 5."""
    poolings: list[Pooling] = ["last", "mean"]
    for pooling in poolings:
        views = {kind: replace(view, poolings=(pooling,)) for kind, view in recipe.views.items()}
        yield pooling, corpus, replace(recipe, views=views)
    yield "the recipe's own", corpus, recipe


def by_question_count(corpus: Sequence[Row], recipe: Recipe, values: Sequence[str]) -> Iterator[Variant]:
    """Figure 2. Each set of questions holds the smaller ones."""
    questions = sorted({row.question for row in corpus}, key=lambda question: stable_seed("ablation", question))
    for count in _numbers(values, len(questions), "count") or [len(questions) // part for part in (8, 4, 2, 1)]:
        kept = set(questions[:count])
        yield f"{count} questions", [row for row in corpus if row.question in kept], recipe


def by_source(recipe: Recipe, values: Sequence[str]) -> Iterator[Variant]:
    """Figure 2: corpora built from different questions."""
    for path in values:
        yield path, read_corpus(Path(path)), recipe


def revote(folder: Folder, answers: int | None, rounds: int | None) -> list[Row]:
    """The corpus that a build would have made with only its first answers, or its first rounds."""
    stored: dict[tuple[str, ...], list[Verdict | None]] = {}
    reviewed: Reviewed
    for reviewed in journal.read_journal(folder.reviews):
        for review in reviewed["reviews"]:
            stored[reviewed["question"], *(reviewed["responses"][at] for at in review["pair"])] = review["rounds"]

    def judge(pairs: Sequence[Pair]) -> list[list[Verdict | None]]:
        return [stored[pair][:rounds] for pair in pairs]

    fewer = [row | {"responses": row["responses"][:answers]} for row in journal.read_journal(folder.responses)]
    return [row for one in review_responses(fewer, judge) for row in vote(one)[0]]


def by_votes(setting: str, folder: Folder, recipe: Recipe, values: Sequence[str]) -> Iterator[Variant]:
    """Figure 2's k and N. `setting` is "answers" or "rounds"."""
    settings = folder.settings()
    if not folder.corpus.exists():
        raise InputError(f"The build in {folder.path} has not finished reviewing.")
    if setting == "rounds" and settings["judge"] != "llm":
        raise InputError(f"Only the llm judge has rounds, and {folder.path} used {settings['judge']}.")
    most = settings[setting]
    for count in _numbers(values, most, "count") or range(most, 1 if setting == "answers" else 0, -2)[::-1]:
        corpus = revote(folder, count, None) if setting == "answers" else revote(folder, None, count)
        yield f"{count} {setting}", corpus, recipe
