"""Probe construction (the paper's section 3.3): from pseudo-labelled rows to a probe."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from pinose.core.errors import InputError, TooLongError
from pinose.models.engine.job import Extractor
from pinose.models.probe.features import FeatureSpec, TokenizedInput, prepare
from pinose.models.probe.probe import Head, Kind, ModelSpec, Probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.text.language import mostly_not_latin
from pinose.offline.labelling.corpus import Row
from pinose.offline.llm.completions import stable_seed
from pinose.offline.progress import say
from pinose.offline.training.calibration import fit_calibration
from pinose.offline.training.contrasts import Example, derive
from pinose.offline.training.fitting import Mask
from pinose.offline.training.recipes import Recipe

FEWEST_ROWS = 20
FALSE_ANSWERS_KEPT = 2
"""For each question. Most sampled answers are false, and more of them teach little."""
DERIVED_WEIGHT = 0.3
"""Of a derived answer. At full weight they cost accuracy on real ones."""
HELD_OUT_SHARE = 0.1


def check_enough(labels: Sequence[bool]) -> None:
    true = sum(labels)
    if min(true, len(labels) - true) < FEWEST_ROWS:
        raise InputError(
            f"There are {true} true and {len(labels) - true} false rows, and a probe needs at least "
            f"{FEWEST_ROWS} of each. Use more questions, or easier ones if true rows are short."
        )


def examples_for(corpus: Sequence[Row], recipe: Recipe) -> dict[Kind, list[Example]]:
    examples, false_seen = [], Counter[str]()
    for row in corpus:
        false_seen[row.question] += not row.label
        if not recipe.contrasts or row.label or not row.question or false_seen[row.question] <= FALSE_ANSWERS_KEPT:
            target = row.vote_share if recipe.contrasts else float(row.label)
            examples.append(Example(row.question or row.response, row.question, row.response, target))
    examples += derive(corpus) if recipe.contrasts else []
    answers, statements = (
        [one for one in examples if one.question],
        [one for one in examples if not one.question],
    )
    counts = Counter(one.target > 0.5 for one in statements)
    if "statement" in recipe.views and min(counts[True], counts[False]) >= FEWEST_ROWS:
        return {"answer": answers or statements, "statement": statements}
    return {"answer": answers or statements}


def hold_out(examples: Sequence[Example]) -> Mask:
    """Whole questions, since answers to one question give each other away. Both sides get both labels."""
    groups = sorted({one.group for one in examples}, key=lambda group: stable_seed("validation", group))
    labels = np.array([one.target > 0.5 for one in examples])
    for share in (HELD_OUT_SHARE, 0.25, 0.5):
        chosen = set(groups[: max(1, round(len(groups) * share))])
        mask = np.array([one.group in chosen for one in examples])
        if len(set(labels[mask])) == len(set(labels[~mask])) == 2:
            return mask
    raise InputError("The true or the false rows all come from too few questions to hold some out. Use more questions.")


def _readable(
    backbone: Backbone, view: FeatureSpec, examples: Sequence[Example]
) -> list[tuple[Example, TokenizedInput]]:
    found = []
    for example in examples:
        try:
            if reading := prepare(backbone, view.template, example.question, example.response):
                found.append((example, reading))
        except TooLongError:
            continue
    if len(found) < len(examples):
        say(f"{len(examples) - len(found)} rows are empty or too long for the model, and are left out.")
    return found


def _train_head(
    backbone: Backbone, view: FeatureSpec, examples: Sequence[Example], recipe: Recipe, extract: Extractor
) -> tuple[Head, dict[str, Any]]:
    readable = _readable(backbone, view, examples)
    examples = [example for example, _ in readable]
    targets = np.array([one.target for one in examples], np.float32)
    check_enough((targets > 0.5).tolist())
    held_out = hold_out(examples)
    features = extract(backbone, view, [reading for _, reading in readable])
    derived = np.array([one.origin != "sampled" and bool(one.question) for one in examples])
    head = Head(view, recipe.fit(features, targets, np.where(derived, DERIVED_WEIGHT, 1).astype(np.float32), held_out))
    logits, labels = head.logits(features).numpy()[held_out], targets[held_out] > 0.5
    # Derived answers are easy to tell apart, and would flatter the figure.
    judged = ~derived[held_out]
    judged |= len(set(labels[judged])) < 2
    card = {
        "rows": dict(Counter(one.origin for one in examples)),
        "held_out_rows": int(judged.sum()),
        "held_out_auc": round(float(roc_auc_score(labels[judged], logits[judged])), 4),
    }
    return replace(head, calibration=fit_calibration(logits, labels)), card


def train(backbone: Backbone, corpus: Sequence[Row], recipe: Recipe, extract: Extractor) -> Probe:
    check_enough([row.label for row in corpus])
    trained = {
        kind: _train_head(backbone, recipe.views[kind], examples, recipe, extract)
        for kind, examples in examples_for(corpus, recipe).items()
    }
    card = {
        "recipe": recipe.name,
        "precision": backbone.precision,
        "corpus": {
            "rows": len(corpus),
            "questions": len({row.question for row in corpus}),
            "sha256": hashlib.sha256(repr([tuple(vars(row).values()) for row in corpus]).encode()).hexdigest(),
        },
        "script": "other" if mostly_not_latin("".join(row.response for row in corpus[:1000])) else "latin",
        "heads": {kind: facts for kind, (_, facts) in trained.items()},
        "calibration": {"on": "the corpus's own labels, for held-out questions"},
    }
    return Probe(ModelSpec.of(backbone), {kind: head for kind, (head, _) in trained.items()}, card=card)
