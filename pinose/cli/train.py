"""`pinose train` and `pinose calibrate`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.cli.scorers import GroundingFlag
from pinose.core.files import Output


def train(
    model: options.Model,
    output: options.ProbeOutput,
    corpus: options.Corpus = None,
    recipe: options.Recipe = "default",
    layer: Annotated[int | None, Option(min=1, help="The layer to read, instead of the recipe's.")] = None,
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Make a probe for any model from a corpus, with no sampling."""
    written = Output(output, [corpus])
    from pinose.models.executors.base import Model
    from pinose.models.executors.local.executor import LocalExecutor
    from pinose.models.probe.file import save_probe
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.training import train as training
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.examples import check_enough
    from pinose.offline.training.recipes import recipe_for

    rows = read_corpus(corpus)
    check_enough([row.label for row in rows])

    def deepest_layer(shape: Model) -> int:
        return max(max(head.spec.layers) for head in recipe_for(recipe, shape, layer).heads.values())

    executor = LocalExecutor.load(model, device=device, precision=precision, depth=deepest_layer)
    probe = training.train(Cache(cache).over(executor), rows, recipe_for(recipe, executor.model, layer))
    with written.replacing() as partial:
        save_probe(probe, partial)
    for name, facts in probe.card["heads"].items():
        if "held_out_auc" in facts:
            auc, unseen = facts["held_out_auc"] * 100, facts["held_out_rows"]
            print(f"The {name} head: AUC {auc:.1f} on the corpus's labels for {unseen} rows of unseen questions.")
    print(f"Next: pinose serve --probe {shlex.quote(str(output))}")


def calibrate(
    files: Annotated[list[Path], Argument(help="About 100 labelled rows or more, in any form that eval takes.")],
    output: options.ProbeOutput,
    false_alarm_rate: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="Set the threshold to flag this share of true rows. Default: a threshold of 0.5.",
        ),
    ] = None,
    note: Annotated[str | None, Option(help="Where the rows come from, for the probe's card.")] = None,
    limit: options.Limit = None,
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
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Refit a probe's probabilities and bands to your own labelled rows."""
    written = Output(output, [*files, probe])
    from pinose.models.engine.engine import Engine
    from pinose.models.engine.loading import load_engine
    from pinose.models.probe.file import save_probe
    from pinose.offline.evaluation.datasets import read_datasets, ready_for
    from pinose.offline.evaluation.verdicts import outcomes_of
    from pinose.offline.training import calibration
    from pinose.offline.training.cache import Cache

    columns = {
        "question": question_column,
        "response": response_column,
        "context": context_column,
        "messages": messages_column,
        "label": label_column,
        "answers": answers_column,
    }
    datasets = [read_datasets(path, limit, columns, encoding, grounding)[0] for path in files]
    engine, stored = load_engine(probe, model, device, precision), Cache(cache)
    cases = [case for dataset in datasets for case in ready_for(dataset, engine, stored).cases]
    outcomes = zip(cases, outcomes_of(Engine(stored.over(engine.executor), engine.probe), cases), strict=True)
    rows = [calibration.ScoredRow(outcome.claims, case.label) for case, outcome in outcomes if outcome.claims]
    source = {"on": note or "labelled rows", "files": [path.name for path in files], "limit": limit}
    refitted = calibration.calibrate(engine.probe, rows, source, false_alarm_rate)
    with written.replacing() as partial:
        save_probe(refitted, partial)
    names = list(refitted.card["calibration"]["rows"])
    for name, count in calibration.label_counts(engine.probe, rows).items():
        fate = "refitted on" if name in names else "too few rows, so left as they were:"
        bands = refitted.heads[name].bands
        print(f"{calibration.ROW_NAMES[name].capitalize()}: {fate} {count[True]} true and {count[False]} false rows.")
        print(f"  Threshold: {bands.threshold:.3f}. Likely true from {bands.likely_true_from:.3f}.")
    true_flagged, false_flagged = calibration.unseen_rates(engine.probe, names, rows, false_alarm_rate)
    print(f"Cross-validated, it flags {true_flagged:.0%} of right rows, and catches {false_flagged:.0%} of errors.")
    print(f"Next: pinose serve --probe {shlex.quote(str(output))}")
