"""`pinose eval`."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.core.files import check_writable, replacing

if TYPE_CHECKING:
    from pinose.offline.evaluation.run import Result

Files = Annotated[list[Path], Argument(help="Statements or answers with labels, or questions with gold answers.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines instead of a table.")]


def print_results(results: Sequence["Result"], as_json: bool) -> None:
    from pinose.offline.evaluation.run import COLUMNS, cells

    if as_json:
        for one in results:
            print(
                json.dumps(
                    {
                        "set": one.dataset,
                        "method": one.method,
                        **dataclasses.asdict(one.quality),
                        "ms": one.milliseconds,
                    }
                )
            )
        return
    rows = [COLUMNS, *map(cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def evaluate(
    files: Files,
    baselines: Annotated[
        list[str] | None,
        Option(
            help="all, or with commas: ppl-ave, ppl-max, it-is-true, saplma, repe, "
            "selfcheck-nli, selfcheck-prompt, question-only."
        ),
    ] = None,
    baseline_training: Annotated[
        Path | None, Option(help="Labelled statements for saplma and repe to train on.")
    ] = None,
    report: Annotated[Path | None, Option(help="Also write an HTML page.")] = None,
    layer_sweep: Annotated[str | None, Option(help="Layers, with commas, to train and plot a probe at.")] = None,
    as_json: AsJson = False,
    limit: options.Limit = None,
    selfcheck_rows: Annotated[int, Option(min=2, help="Rows of each file for the SelfCheckGPT baselines.")] = 100,
    timed_rows: Annotated[int, Option(min=0, help="Rows to score again one by one, for the time a row.")] = 5,
    question_column: options.Column = None,
    response_column: options.Column = None,
    label_column: options.Column = None,
    answers_column: options.Column = None,
    encoding: options.Encoding = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    corpus: options.Corpus = None,
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure a probe on labelled data, beside the paper's baselines."""
    if report:
        check_writable(report)
    from pinose.models.engine.detector import load_engine
    from pinose.offline.evaluation import ablations, run
    from pinose.offline.evaluation.datasets import answered, read_dataset
    from pinose.offline.evaluation.methods import Baselines, choose_baselines, probe_method
    from pinose.offline.evaluation.report import render
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.recipes import recipe_for

    names = choose_baselines(baselines or [], baseline_training is not None)
    columns = {
        "question": question_column,
        "response": response_column,
        "label": label_column,
        "answers": answers_column,
    }
    datasets = [read_dataset(path, limit, columns, encoding) for path in files]
    labelled = read_dataset(baseline_training, None, {}) if baseline_training else None
    engine, store = load_engine(probe, model, device, precision), Cache(cache)
    backbone = engine.backbone
    layers = ablations.chosen_layers(layer_sweep.split(","), backbone) if layer_sweep else []
    datasets = [answered(dataset, engine, store) for dataset in datasets]
    others = Baselines(
        engine,
        store,
        lambda: read_corpus(corpus),
        answered(labelled, engine, store).cases if labelled else [],
    )
    methods = {run.OURS: probe_method(engine), **{name: others.method(name) for name in names}}
    results = [
        one
        for dataset in datasets
        for one in run.evaluate(dataset, methods, store, engine.probe.threshold, selfcheck_rows, timed_rows)
    ]
    sweep = []
    if layers:
        recipe = recipe_for(engine.probe.card.get("recipe", "default"), backbone.layer_count)
        sweep = ablations.compare(
            backbone, list(ablations.by_layer(read_corpus(corpus), recipe, layers)), datasets, store
        )
    print_results(results + sweep, as_json)
    if report:
        with replacing(report) as partial:
            partial.write_text(
                render(f"{engine.probe.name} on {backbone.name} in {backbone.precision}", results, sweep),
                "utf-8",
            )
