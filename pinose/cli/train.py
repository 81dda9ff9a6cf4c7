"""`pinose train` and `pinose calibrate`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.core.files import check_writable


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
    check_writable(output)
    from pinose.models.probe.file import save_probe
    from pinose.models.runtime.backbone import Backbone
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.training import train as training
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.recipes import recipe_for

    rows = read_corpus(corpus)
    training.check_enough([row.label for row in rows])
    backbone = Backbone.load(model, device=device, precision=precision)
    probe = training.train(backbone, rows, recipe_for(recipe, backbone.layer_count, layer), Cache(cache).features)
    save_probe(probe, output)
    for kind, facts in probe.card["heads"].items():
        print(
            f"{kind.capitalize()}s: AUC {facts['held_out_auc'] * 100:.1f} on the corpus's labels "
            f"for {facts['held_out_rows']} rows of unseen questions."
        )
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
    encoding: options.Encoding = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    cache: options.Cache = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Refit a probe's probabilities and threshold to your own labelled rows."""
    check_writable(output)
    from pinose.models.engine.detector import load_engine
    from pinose.models.probe.file import save_probe
    from pinose.offline.evaluation.datasets import answered, read_dataset
    from pinose.offline.evaluation.methods import claims_of
    from pinose.offline.training import calibration
    from pinose.offline.training.cache import Cache

    columns = {
        "question": question_column,
        "response": response_column,
        "label": label_column,
        "answers": answers_column,
    }
    datasets = [read_dataset(path, limit, columns, encoding) for path in files]
    engine, store = load_engine(probe, model, device, precision), Cache(cache)
    cases = [case for dataset in datasets for case in answered(dataset, engine, store).cases]
    rows = [
        (claims, case.label)
        for case, claims in zip(cases, claims_of(engine, cases, store.features), strict=True)
        if claims
    ]
    source = {"on": note or "labelled rows", "files": [path.name for path in files], "limit": limit}
    refitted = calibration.calibrate(engine.probe, rows, source, false_alarm_rate)
    save_probe(refitted, output)
    counts = refitted.card["calibration"]["rows"]
    for kind in refitted.heads:
        print(
            f"{kind.capitalize()}s: "
            + (f"refitted on {counts[kind]} rows." if kind in counts else "too few rows, so left as they were.")
        )
    print(f"Threshold: {refitted.threshold:.3f}\nNext: pinose serve --probe {shlex.quote(str(output))}")
