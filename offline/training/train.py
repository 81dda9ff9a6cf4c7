"""Probe construction (the paper's section 3.3): from pseudo-labelled rows to a probe."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple

from pinose.core.errors import TooLongError
from pinose.models.probe.features import Extractor, FeatureSpec, union
from pinose.models.probe.inputs import InputEncoder, TextInput, TokenizedInput
from pinose.models.probe.probe import ModelSpec, Probe
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.models.text.language import is_foreign, mostly_not_latin
from pinose.offline.labelling.corpus import Row
from pinose.offline.progress import say
from pinose.offline.training.examples import Example, check_enough, has_enough
from pinose.offline.training.fitting import Fitted
from pinose.offline.training.recipes import Recipe


def examples_for(corpus: Sequence[Row], recipe: Recipe) -> dict[str, list[Example]]:
    """Each head's examples, leaving out the optional heads that the corpus has too few rows for."""

    def is_possible(needs: str | None) -> bool:
        return needs is None or has_enough([example.target > 0.5 for example in recipe.heads[needs].examples(corpus)])

    return {name: head.examples(corpus) for name, head in recipe.heads.items() if is_possible(head.needs)}


def _tokenize(backbone: Backbone, template: Template, texts: Sequence[TextInput]) -> dict[TextInput, TokenizedInput]:
    encoder, readable = InputEncoder(backbone, template), {}
    for text in texts:
        try:
            if tokenized := encoder.encode(text):
                readable[text] = tokenized
        except TooLongError:
            continue
    if len(readable) < len(texts):
        say(f"{len(texts) - len(readable)} rows are empty or too long for the model, and are left out.")
    return readable


def _fit_together(
    backbone: Backbone, recipe: Recipe, examples: Mapping[str, Sequence[Example]], extract: Extractor
) -> dict[str, Fitted]:
    """Fit heads that share a template, reading each text once for all of them."""
    wide: FeatureSpec = union([recipe.heads[name].spec for name in examples])
    texts = list(dict.fromkeys(example.text for own in examples.values() for example in own))
    inputs = _tokenize(backbone, wide.template, texts)
    row_of = {text: row for row, text in enumerate(inputs)}
    features = extract(backbone, wide, list(inputs.values()))
    fitted = {}
    for name, own in examples.items():
        head, readable = recipe.heads[name], [example for example in own if example.text in row_of]
        rows = features[[row_of[example.text] for example in readable]]
        fitted[name] = head.fit(head.spec, head.spec.select(rows, wide), readable)
        fitted[name].facts["rows"] = dict(Counter(example.origin for example in readable))
    return fitted


def train(backbone: Backbone, corpus: Sequence[Row], recipe: Recipe, extract: Extractor) -> Probe:
    check_enough([row.label for row in corpus])
    examples = examples_for(corpus, recipe)
    fitted: dict[str, Fitted] = {}
    for template in dict.fromkeys(recipe.heads[name].spec.template for name in examples):
        sharing = {name: own for name, own in examples.items() if recipe.heads[name].spec.template == template}
        fitted |= _fit_together(backbone, recipe, sharing, extract)
    sample = "\n\n".join(row.response for row in corpus[:1000])
    card = {
        "recipe": recipe.name,
        "precision": backbone.precision,
        "corpus": {
            "rows": len(corpus),
            "questions": len({row.question for row in corpus}),
            "sha256": hashlib.sha256(repr([astuple(row) for row in corpus]).encode()).hexdigest(),
        },
        "script": "other" if mostly_not_latin(sample) else "latin",
        "english": not is_foreign(sample),
        "heads": {name: head.facts for name, head in fitted.items()},
        "calibration": {"on": "the corpus's own labels, for held-out questions"},
    }
    heads = {name: head.head for name, head in fitted.items()}
    thresholds = (recipe.threshold, recipe.likely_true_from, recipe.claim_threshold)
    return Probe(ModelSpec.of(backbone), heads, *thresholds, card=card)
