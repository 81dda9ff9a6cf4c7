"""`pinose ablate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from pinose.cli import options
from pinose.cli.evaluate import AsJson, Files
from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE

Setting = Literal["layer", "pooling", "model", "questions", "source", "answers", "rounds"]


def ablate(
    setting: Annotated[Setting, Argument(help="What to vary. answers and rounds are the paper's k and N.")],
    files: Files,
    values: Annotated[str, Option(help="With commas: layers, counts, models, or corpus files for source.")] = "",
    build: Annotated[
        Path | None, Option(help="The build folder whose votes are counted again, for answers and rounds.")
    ] = None,
    as_json: AsJson = False,
    limit: options.Limit = None,
    probe: Annotated[
        str | None,
        Option(help=f"Its model is the one probed, and answers the questions. Default: {DEFAULT_PROBE}."),
    ] = None,
    recipe: options.Recipe = "default",
    corpus: options.Corpus = None,
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Train probes that differ in one setting, and measure each: the paper's ablations."""
    given = [value.strip() for value in values.split(",") if value.strip()]
    if setting in ("model", "source") and not given:
        raise InputError(f"Name the {'models' if setting == 'model' else 'corpus files'} to compare in --values.")
    if (setting in ("answers", "rounds")) != (build is not None):
        raise InputError("--build goes with answers and rounds, which both need it.")
    from pinose.cli.results import print_results
    from pinose.models.engine.loading import load_engine
    from pinose.models.executors.local.executor import LocalExecutor
    from pinose.offline.evaluation import ablations
    from pinose.offline.evaluation.datasets import read_datasets, ready_for
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.pipeline.folder import Folder
    from pinose.offline.pipeline.revote import built_with, revote
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.recipes import recipe_for

    datasets = [dataset for path in files for dataset in read_datasets(path, limit, {})]
    rows = read_corpus(corpus)
    engine, stored = load_engine(probe, None, device, precision), Cache(cache)
    datasets = [ready_for(dataset, engine, stored) for dataset in datasets]
    executor, results = engine.executor, []
    usual = recipe_for(recipe, engine.model)
    if setting == "model":  # The paper's Table 4: every probe scores the first model's answers.
        for name in given:
            other = (
                executor if name == engine.model.name else LocalExecutor.load(name, device=device, precision=precision)
            )
            results += ablations.compare(other, [(name, rows, recipe_for(recipe, other.model))], datasets, stored)
        return print_results(results, as_json)
    if build:
        folder = Folder(build)
        most = built_with(folder, setting)
        variants = ablations.by_votes(setting, most, lambda count: revote(folder, **{setting: count}), usual, given)
    elif setting == "layer":
        variants = ablations.by_layer(rows, usual, ablations.chosen_layers(given, engine.model))
    elif setting == "pooling":
        variants = ablations.by_pooling(rows, usual)
    elif setting == "questions":
        variants = ablations.by_question_count(rows, usual, given)
    else:
        variants = ablations.by_source(usual, given)
    print_results(ablations.compare(executor, list(variants), datasets, stored), as_json)
