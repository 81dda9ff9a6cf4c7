"""Which heads a probe has, what each reads and learns from, and how it is fitted. To add a head, add it here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pinose.core.errors import InputError
from pinose.models.executors.base import Model
from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.probe import (
    CONTEXT_HEADS,
    CONTRADICTION_HEAD,
    FAULT_HEAD,
    GENERAL_HEAD,
    IN_QUESTION_HEAD,
    KNOWLEDGE_HEADS,
    SHORT_ANSWER_HEADS,
    ClaimHeads,
    Probe,
)
from pinose.models.probe.template import CONTEXT_TASK, KNOWLEDGE_TASK, PAPER_TEMPLATE, checking_template
from pinose.offline.labelling.corpus import NO_CLAIM_KINDS
from pinose.offline.training import head_examples as rows
from pinose.offline.training.bands import claim_bands, verdict_bands
from pinose.offline.training.examples import Example
from pinose.offline.training.fitting import Fitted, fit_balanced, fit_classes, fit_papers_head
from pinose.offline.training.short_answer import fit_short_answer
from pinose.offline.training.support import fit_support
from pinose.offline.training.token_network import fit_fault

KNOWLEDGE_BANDS = partial(verdict_bands, flagged=0.055, vouched_for=0.06)
SUPPORT_BANDS = partial(verdict_bands, flagged=0.17, vouched_for=0.025)
CLAIM_BANDS = partial(claim_bands, skipped=0.03)
"""The shares of the corpus's own unseen rows that each head's bands are fitted to. Its right replies to documents
are much harder than most, so a larger share of them may be flagged."""


@dataclass(frozen=True)
class HeadRecipe:
    spec: FeatureSpec
    examples: rows.Examples
    fit: Callable[[FeatureSpec, Sequence[Features], Sequence[Example]], Fitted]
    needs: tuple[str, ...] = ()
    """An optional head's condition: it is left out unless these heads have enough true and false examples."""


@dataclass(frozen=True)
class Recipe:
    name: str
    heads: Mapping[str, HeadRecipe]
    borrows_rows: bool = False
    """Whether the shipped corpus makes up for kinds of row that another lacks."""

    @property
    def layers(self) -> list[int]:
        return sorted({layer for head in self.heads.values() for layer in head.spec.layers})

    def with_specs(self, change: Callable[[FeatureSpec], FeatureSpec]) -> "Recipe":
        return replace(self, heads={name: replace(head, spec=change(head.spec)) for name, head in self.heads.items()})


def _paper(model: Model) -> Recipe:
    spec = FeatureSpec(PAPER_TEMPLATE, (max(1, model.layer_count // 2),), ("last",))
    return Recipe("paper", {KNOWLEDGE_HEADS.factuality: HeadRecipe(spec, rows.paper_examples, fit_papers_head)})


def _claim_heads(names: ClaimHeads, spec: FeatureSpec, needs: tuple[str, ...] = ()) -> dict[str, HeadRecipe]:
    with_documents = names == CONTEXT_HEADS
    claims = partial(rows.claim_examples, with_documents=with_documents)
    reasons = partial(rows.skip_reason_examples, with_documents=with_documents)
    return {
        names.claim: HeadRecipe(spec, claims, partial(fit_balanced, fit_bands=CLAIM_BANDS), needs),
        names.skip_reason: HeadRecipe(spec, reasons, partial(fit_classes, classes=NO_CLAIM_KINDS), needs),
    }


def _knowledge_heads(model: Model, half: int) -> dict[str, HeadRecipe]:
    spec = FeatureSpec(checking_template(model.tokenizer, KNOWLEDGE_TASK), (half,), ("last", "mean"))
    knowledge, short_answer = KNOWLEDGE_HEADS.factuality, SHORT_ANSWER_HEADS.factuality
    fit_any, fit_short = (partial(fit, fit_bands=KNOWLEDGE_BANDS) for fit in (fit_balanced, fit_short_answer))
    return {
        knowledge: HeadRecipe(spec, rows.knowledge_examples, fit_any),
        short_answer: HeadRecipe(spec, rows.short_answer_examples, fit_short, (short_answer,)),
        **_claim_heads(KNOWLEDGE_HEADS, spec),
    }


def _context_heads(model: Model, half: int) -> dict[str, HeadRecipe]:
    # An earlier layer notices new material, and the middle one a contradiction. One pass gives both.
    layers = tuple(sorted({max(1, round(half * 7 / 9)), half}))
    spec = FeatureSpec(checking_template(model.tokenizer, CONTEXT_TASK), layers, ("last", "mean"))
    by_token, at_question = replace(spec, poolings=("last", "mean", "tokens")), replace(spec, poolings=("question",))
    tokens = replace(spec, layers=(half,), poolings=("tokens",))
    support = CONTEXT_HEADS.factuality
    further = {
        CONTRADICTION_HEAD: (spec, rows.contradiction_examples),
        GENERAL_HEAD: (spec, rows.general_examples),
        IN_QUESTION_HEAD: (at_question, rows.in_question_examples),
    }
    return {
        support: HeadRecipe(by_token, rows.support_examples, partial(fit_support, fit_bands=SUPPORT_BANDS), (support,)),
        FAULT_HEAD: HeadRecipe(tokens, rows.fault_examples, fit_fault, (support, FAULT_HEAD)),
        **{name: HeadRecipe(*reads, fit_balanced, (support, name)) for name, reads in further.items()},
        **_claim_heads(CONTEXT_HEADS, spec, (support,)),
    }


def _default(model: Model) -> Recipe:
    half = max(1, model.layer_count // 2)
    return Recipe("default", _knowledge_heads(model, half) | _context_heads(model, half), borrows_rows=True)


_RECIPES = {"default": _default, "paper": _paper}


def recipe_for(name: str, model: Model, layer: int | None = None) -> Recipe:
    """The named recipe, made to the model's measure. `layer` replaces the layers that it would read."""
    if layer is not None and layer > model.layer_count:
        raise InputError(f"There is no layer {layer}: the model has {model.layer_count}.")
    recipe = _RECIPES[name](model)
    return recipe if layer is None else recipe.with_specs(lambda spec: replace(spec, layers=(layer,)))


def recipe_name_of(probe: Probe) -> str:
    """The recipe that made a probe, or else the default."""
    return "paper" if probe.card.get("recipe") == "paper" else "default"
