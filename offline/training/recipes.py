"""What a probe reads and how it is fitted. docs/accuracy.md has the measurements behind the default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from torch import Tensor

from pinose.core.errors import InputError
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.probe import Kind
from pinose.models.probe.template import PAPER_TEMPLATE, STATEMENT_TEMPLATE
from pinose.offline.training.fitting import Array, Mask, Steps, fit_network, fit_ridge


@dataclass(frozen=True)
class Recipe:
    name: str
    views: Mapping[Kind, FeatureSpec]
    fit: Callable[[Tensor, Array, Array, Mask], Steps]
    contrasts: bool
    """Whether rows are derived from the corpus, and its many false answers thinned."""


def recipe_for(name: str, layer_count: int, layer: int | None = None) -> Recipe:
    """`layer` replaces the recipe's own: half of the depth for the paper's, and five eighths for the default."""
    if layer is not None and layer > layer_count:
        raise InputError(f"There is no layer {layer}: the model has {layer_count}.")
    if name == "paper":
        return Recipe(
            name,
            {"answer": FeatureSpec(PAPER_TEMPLATE, (layer or max(1, layer_count // 2),), ("last",))},
            fit_network,
            False,
        )
    layer = layer or max(1, round(layer_count * 5 / 8))
    views: dict[Kind, FeatureSpec] = {
        "answer": FeatureSpec(replace(PAPER_TEMPLATE, tidy=True), (layer,), ("last", "mean")),
        "statement": FeatureSpec(STATEMENT_TEMPLATE, (layer,), ("last",)),
    }
    return Recipe(name, views, fit_ridge, True)
