"""Probe construction (the paper's section 3.3): from pseudo-labelled rows to a probe."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from pinose.core.errors import TooLongError
from pinose.models.executors.base import Executor, TokenizedInput
from pinose.models.probe.features import extract, union
from pinose.models.probe.inputs import InputEncoder, TextInput
from pinose.models.probe.probe import CLAIM_HEADS, CONTEXT_HEADS, ModelSpec, Probe, completed
from pinose.models.text.language import language_of
from pinose.offline.labelling.corpus import Row
from pinose.offline.progress import say
from pinose.offline.training.borrowing import with_borrowed_rows
from pinose.offline.training.examples import FEWEST_ROWS, Example, check_enough, has_enough, labels_of
from pinose.offline.training.fitting import Fitted
from pinose.offline.training.recipes import Recipe


def examples_for(corpus: Sequence[Row], recipe: Recipe) -> dict[str, list[Example]]:
    """Each head's examples, leaving out the optional heads that the corpus has too few rows for."""
    examples = {name: head.examples(corpus) for name, head in recipe.heads.items()}
    possible = {name for name, own in examples.items() if has_enough(labels_of(own))}
    return {name: own for name, own in examples.items() if possible.issuperset(recipe.heads[name].needs)}


def _tokenize(encoder: InputEncoder, texts: Sequence[TextInput]) -> dict[TextInput, TokenizedInput]:
    readable = {}
    for text in texts:
        try:
            if tokenized := encoder.encode(text):
                readable[text] = tokenized
        except TooLongError:
            continue
    if len(readable) < len(texts):
        say(f"{len(texts) - len(readable)} rows are empty or too long for the model, and are left out.")
    return readable


def _fit_together(executor: Executor, recipe: Recipe, examples: Mapping[str, Sequence[Example]]) -> dict[str, Fitted]:
    """Fit heads that share a template, reading each text once for all of them."""
    wide = union([recipe.heads[name].spec for name in examples])
    encoder = InputEncoder(executor.model, wide.template)
    inputs = _tokenize(encoder, list(dict.fromkeys(example.text for own in examples.values() for example in own)))
    features = dict(zip(inputs, extract(executor, wide, list(inputs.values())), strict=True))
    token_ends = {text: encoder.token_ends(text, tokenized) for text, tokenized in inputs.items() if text.documents}
    fitted = {}
    for name, own in examples.items():
        readable = [replace(one, token_ends=token_ends.get(one.text, ())) for one in own if one.text in inputs]
        head = recipe.heads[name]
        fitted[name] = head.fit(head.spec, [features[example.text] for example in readable], readable)
        fitted[name].facts["rows"] = dict(Counter(example.origin for example in readable))
    return fitted


def _languages(rows: Sequence[Row]) -> list[str]:
    """Those that enough rows are in. Rows that do not say are judged together."""
    guess = language_of("\n\n".join(row.response for row in rows if not row.language))
    counts = Counter(row.language or guess for row in rows)
    return [language for language, count in counts.most_common() if language and count >= FEWEST_ROWS]


def train(executor: Executor, corpus: Sequence[Row], recipe: Recipe) -> Probe:
    check_enough([row.label for row in corpus])
    examples = examples_for(with_borrowed_rows(corpus) if recipe.borrows_rows else corpus, recipe)
    fitted: dict[str, Fitted] = {}
    for template in dict.fromkeys(recipe.heads[name].spec.template for name in examples):
        sharing = {name: own for name, own in examples.items() if recipe.heads[name].spec.template == template}
        fitted |= _fit_together(executor, recipe, sharing)
    card = {
        "recipe": recipe.name,
        "precision": executor.model.precision,
        "corpus": {
            "rows": len(corpus),
            "questions": len({row.question for row in corpus}),
            "sha256": hashlib.sha256(repr([astuple(row) for row in corpus]).encode()).hexdigest(),
        },
        "languages": {
            name: _languages([row for row in corpus if bool(row.context) == (name == CONTEXT_HEADS.factuality)])
            for name in fitted
            if name in CLAIM_HEADS
        },
        "heads": {name: head.facts for name, head in fitted.items()},
        "calibration": {"on": "the corpus's own labels, for held-out questions"},
    }
    heads = completed({name: head.head for name, head in fitted.items()}, executor.model.hidden_size)
    return Probe(ModelSpec.of(executor.model), heads, card)
