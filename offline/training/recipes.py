"""Which heads a probe has, what each reads and learns from, and how it is fitted. To add a head, add it here."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from pinose.core.errors import InputError
from pinose.models.probe.features import PARTS, FeatureSpec
from pinose.models.probe.probe import (
    ANSWER_HEAD,
    CONTEXT_HEADS,
    CONTRADICTION_HEAD,
    KNOWLEDGE_HEADS,
    STATEMENT_HEAD,
    Probe,
)
from pinose.models.probe.template import (
    CONTEXT_TASK,
    KNOWLEDGE_TASK,
    PAPER_TEMPLATE,
    STATEMENT_TEMPLATE,
    checking_template,
)
from pinose.models.runtime.backbone import Backbone
from pinose.offline.labelling.corpus import Row
from pinose.offline.training import answer_examples as answers
from pinose.offline.training import sentence_examples as sentences
from pinose.offline.training.examples import Example
from pinose.offline.training.fitting import Fitted, fit_balanced, fit_classes, fit_network, fit_ridge, with_hold_out
from pinose.offline.training.weakest_part import fit_weakest_part

THRESHOLD = 0.27
"""The default recipe's. A claim that the model cannot judge scores near one half, so this must lie well below that."""


@dataclass(frozen=True)
class HeadRecipe:
    spec: FeatureSpec
    examples: Callable[[Sequence[Row]], list[Example]]
    fit: Callable[[FeatureSpec, Tensor, Sequence[Example]], Fitted]
    needs: str | None = None
    """An optional head's condition: it is left out unless this head has enough true and false examples."""


@dataclass(frozen=True)
class Recipe:
    name: str
    heads: Mapping[str, HeadRecipe]
    threshold: float = 0.5
    likely_true_from: float = 0.0
    claim_threshold: float = 0.5
    """These three are the probe's."""

    def with_specs(self, change: Callable[[FeatureSpec], FeatureSpec]) -> "Recipe":
        return replace(self, heads={name: replace(head, spec=change(head.spec)) for name, head in self.heads.items()})


def _paper(backbone: Backbone) -> Recipe:
    spec = FeatureSpec(PAPER_TEMPLATE, (max(1, backbone.layer_count // 2),), ("last",))
    return Recipe("paper", {ANSWER_HEAD: HeadRecipe(spec, answers.paper_examples, with_hold_out(fit_network))})


def _answers(backbone: Backbone) -> Recipe:
    """Short answers and statements only, at five eighths of the depth. It makes a probe of format 1."""
    layers, fit = (max(1, round(backbone.layer_count * 5 / 8)),), with_hold_out(fit_ridge)
    answer = FeatureSpec(replace(PAPER_TEMPLATE, tidy=True), layers, ("last", "mean"))
    statement = FeatureSpec(STATEMENT_TEMPLATE, layers, ("last",))
    heads = {
        ANSWER_HEAD: HeadRecipe(answer, answers.answer_examples, fit),
        STATEMENT_HEAD: HeadRecipe(statement, answers.statement_examples, fit, needs=STATEMENT_HEAD),
    }
    return Recipe("answers", heads)


def _default(backbone: Backbone) -> Recipe:
    half = max(1, backbone.layer_count // 2)
    # An earlier layer notices new material, and the middle one a contradiction. One pass gives both.
    earlier = max(1, round(half * 7 / 9))
    knowledge = FeatureSpec(checking_template(backbone.tokenizer, KNOWLEDGE_TASK), (half,), ("last", "mean"))
    context_layers = tuple(sorted({earlier, half}))
    context = FeatureSpec(checking_template(backbone.tokenizer, CONTEXT_TASK), context_layers, ("last", "mean"))
    in_parts = replace(context, poolings=(*context.poolings, *PARTS))
    fit_claim = functools.partial(fit_balanced, penalty=1.0)
    # Documents must show their support, so a claim that this head cannot decide lands below even odds.
    fit_support = functools.partial(fit_weakest_part, penalty=4.0, prior=0.4)
    # Without `context`, a contradiction that is taken for an absence goes unflagged, which is the worse mistake.
    fit_contradiction = functools.partial(fit_balanced, penalty=1.0, prior=0.7)
    fit_reason = functools.partial(fit_classes, classes=sentences.SKIP_REASONS)
    with_documents = functools.partial(HeadRecipe, context, needs=CONTRADICTION_HEAD)
    heads = {
        KNOWLEDGE_HEADS.factuality: HeadRecipe(knowledge, sentences.knowledge_examples, fit_balanced),
        KNOWLEDGE_HEADS.claim: HeadRecipe(knowledge, sentences.claim_examples, fit_claim),
        KNOWLEDGE_HEADS.skip_reason: HeadRecipe(knowledge, sentences.skip_reason_examples, fit_reason),
        CONTEXT_HEADS.factuality: HeadRecipe(in_parts, sentences.support_examples, fit_support, CONTRADICTION_HEAD),
        CONTRADICTION_HEAD: with_documents(sentences.contradiction_examples, fit_contradiction),
        CONTEXT_HEADS.claim: with_documents(sentences.context_claim_examples, fit_claim),
        CONTEXT_HEADS.skip_reason: with_documents(sentences.context_skip_reason_examples, fit_reason),
    }
    return Recipe("default", heads, THRESHOLD, likely_true_from=0.7, claim_threshold=0.45)


_RECIPES = {"default": _default, "answers": _answers, "paper": _paper}


def recipe_for(name: str, backbone: Backbone, layer: int | None = None) -> Recipe:
    """The named recipe, made to the model's measure. `layer` replaces the layers that it would read."""
    if layer is not None and layer > backbone.layer_count:
        raise InputError(f"There is no layer {layer}: the model has {backbone.layer_count}.")
    recipe = _RECIPES[name](backbone)
    return recipe if layer is None else recipe.with_specs(lambda spec: replace(spec, layers=(layer,)))


def recipe_name_of(probe: Probe) -> str:
    """The recipe that made a probe. In format 1, a card says "default" for what is now "answers"."""
    if probe.has_claim_head:
        return "default"
    return "paper" if probe.card.get("recipe") == "paper" else "answers"
