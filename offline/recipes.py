"""What a probe reads and how it is fitted. docs/accuracy.md has the measurements behind the default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from torch import Tensor

from pinose.models.features import View
from pinose.models.probe import Kind
from pinose.models.template import PAPER_TEMPLATE, STATEMENT_TEMPLATE
from pinose.offline.fitting import Array, Mask, Steps, fit_network, fit_ridge


@dataclass(frozen=True)
class Recipe:
    name: str
    views: Mapping[Kind, View]
    fit: Callable[[Tensor, Array, Mask], Steps]
    contrasts: bool
    """Whether rows are derived from the corpus, and its many false answers thinned."""


def recipe_for(name: str, layer_count: int) -> Recipe:
    if name == "paper":
        return Recipe(
            name, {"answer": View(PAPER_TEMPLATE, (max(1, layer_count // 2),), ("last",))}, fit_network, False
        )
    layer = max(1, round(layer_count * 5 / 8))
    views: dict[Kind, View] = {
        "answer": View(replace(PAPER_TEMPLATE, tidy=True), (layer,), ("last", "mean")),
        "statement": View(STATEMENT_TEMPLATE, (layer,), ("last",)),
    }
    return Recipe(name, views, fit_ridge, True)
