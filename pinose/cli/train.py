"""`pinose train`."""

import shlex
from typing import Annotated

from typer import Option

from pinose.cli import options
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
    vllm: options.Vllm = None,
    vllm_api_key: options.VllmApiKey = None,
) -> None:
    """Make a probe for any model from a corpus, with no sampling."""
    written = Output(output, [corpus])
    from pinose.models.executors.base import Executor, Model
    from pinose.models.executors.local.executor import LocalExecutor
    from pinose.models.executors.vllm.loading import connect_by_name
    from pinose.models.executors.vllm.server import check_left_to_vllm, server_at
    from pinose.models.probe.file import save_probe
    from pinose.offline.labelling.corpus import read_corpus
    from pinose.offline.training import train as training
    from pinose.offline.training.cache import Cache
    from pinose.offline.training.examples import check_enough
    from pinose.offline.training.recipes import recipe_for

    rows = read_corpus(corpus)
    check_enough([row.label for row in rows])

    def deepest_layer(shape: Model) -> int:
        return max(recipe_for(recipe, shape, layer).layers)

    executor: Executor
    if server := server_at(vllm, vllm_api_key):
        check_left_to_vllm(device, precision)
        executor = connect_by_name(server, model)
    else:
        executor = LocalExecutor.load(model, device=device, precision=precision, depth=deepest_layer)
    probe = training.train(Cache(cache).over(executor), rows, recipe_for(recipe, executor.model, layer))
    with written.replacing() as partial:
        save_probe(probe, partial)
    for name, facts in probe.card["heads"].items():
        if "held_out_auc" in facts:
            auc, unseen = facts["held_out_auc"] * 100, facts["held_out_rows"]
            print(f"The {name} head: AUC {auc:.1f} on the corpus's labels for {unseen} rows of unseen questions.")
    print(f"Next: pinose serve --probe {shlex.quote(str(output))}")
