"""`pinose eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.cli.scorers import GroundingFlag
from pinose.core.files import Output

Files = Annotated[
    list[Path], Argument(help="Chats, answers or statements with labels, or questions with gold answers.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines instead of a table.")]


def evaluate(
    files: Files,
    baselines: Annotated[
        list[str] | None,
        Option(
            help="all, or with commas: ppl-ave, ppl-max, it-is-true, saplma, repe, "
            "selfcheck-nli, selfcheck-prompt, question-only; and against documents, new-words, nli."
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
    context_column: options.Column = None,
    messages_column: options.Column = None,
    grounding: GroundingFlag = None,
    encoding: options.Encoding = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    corpus: options.Corpus = None,
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure a probe on labelled data, beside the paper's baselines."""
    page = Output(report, [*files, baseline_training, corpus, probe]) if report else None
    from pinose.cli.results import print_results
    from pinose.models.engine.loading import load_engine
    from pinose.offline.evaluation import ablations, run
    from pinose.offline.evaluation.datasets import read_datasets, ready_for
    from pinose.offline.evaluation.methods import Baselines, choose_baselines
    from pinose.offline.evaluation.report import render
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.recipes import recipe_for, recipe_name_of

    names = choose_baselines(baselines or [], baseline_training is not None)
    columns = {
        "question": question_column,
        "response": response_column,
        "context": context_column,
        "messages": messages_column,
        "label": label_column,
        "answers": answers_column,
    }
    datasets = [dataset for path in files for dataset in read_datasets(path, limit, columns, encoding, grounding)]
    labelled = read_datasets(baseline_training, None, {})[-1] if baseline_training else None
    engine, stored = load_engine(probe, model, device, precision), Cache(cache)
    layers = ablations.chosen_layers(layer_sweep.split(","), engine.model) if layer_sweep else []
    datasets = [ready_for(dataset, engine, stored) for dataset in datasets]
    others = Baselines(
        engine,
        stored,
        lambda: read_corpus(corpus),
        ready_for(labelled, engine, stored).cases if labelled else [],
    )
    methods = {name: others.method(name) for name in names}
    results = [
        result
        for dataset in datasets
        for result in run.evaluate(dataset, engine, methods, stored, selfcheck_rows, timed_rows)
    ]
    sweep = []
    if layers:
        recipe = recipe_for(recipe_name_of(engine.probe), engine.model)
        sweep = ablations.compare(
            engine.executor, list(ablations.by_layer(read_corpus(corpus), recipe, layers)), datasets, stored
        )
    print_results(results + sweep, as_json)
    if page:
        with page.replacing() as partial:
            partial.write_text(
                render(f"{engine.probe.name} on {engine.model.name} in {engine.model.precision}", results, sweep),
                "utf-8",
            )
