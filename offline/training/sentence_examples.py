"""Examples for the heads that judge a reply sentence by sentence."""

import json
import random
from collections.abc import Sequence
from dataclasses import replace

from pinose.models.probe.inputs import TextInput
from pinose.models.text.sentences import split_reply
from pinose.offline.labelling.corpus import GROUNDED_KINDS, Row, seed_lines
from pinose.offline.llm.completions import stable_seed
from pinose.offline.training.answer_examples import sampled_and_derived
from pinose.offline.training.examples import Example

SKIP_REASONS = ("greeting", "refusal", "question", "not_a_claim")
SEED_CLAIM_WEIGHT = 4.0
"""The seeds' claims are the ones that look like something else, and there are few of them."""


def _example(row: Row, target: float) -> Example:
    text = TextInput(row.question, row.response, row.lead_in, row.context)
    return Example(row.group or row.question, text, target, row.kind)


def knowledge_examples(corpus: Sequence[Row]) -> list[Example]:
    sentences = [row for row in corpus if row.kind in ("sentence", "twin", "unknowable")]
    return [_example(row, row.vote_share) for row in sentences] + sampled_and_derived(corpus)


def support_examples(corpus: Sequence[Row]) -> list[Example]:
    return [_example(row, float(row.label)) for row in corpus if row.kind in GROUNDED_KINDS]


def contradiction_examples(corpus: Sequence[Row]) -> list[Example]:
    unsupported = [row for row in corpus if row.kind in GROUNDED_KINDS and not row.label]
    return [_example(row, float(row.kind == "contradicted")) for row in unsupported]


def _seeds(contexts: Sequence[tuple[str, ...]]) -> list[Example]:
    """The sentences of the claim heads' seeds, each with its kind as its origin, after one of `contexts`."""
    examples = []
    for seed in map(json.loads, seed_lines("claim-seeds.jsonl")):
        question, is_claim = seed["question"], seed["kind"] == "claim"
        documents = random.Random(stable_seed(question)).choice(contexts)
        for sentence in (sentence for response in seed["responses"] for sentence in split_reply(response)):
            text = TextInput(question, sentence.text, sentence.lead_in, documents)
            weight = SEED_CLAIM_WEIGHT if is_claim else 1.0
            examples.append(Example(question or sentence.text, text, float(is_claim), seed["kind"], weight))
    return examples


def _contexts(corpus: Sequence[Row]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(row.context for row in corpus if row.kind in GROUNDED_KINDS))


def _as_claims(examples: Sequence[Example]) -> list[Example]:
    return [replace(example, target=1.0) for example in examples]


def _by_reason(seeds: Sequence[Example]) -> list[Example]:
    return [replace(seed, target=SKIP_REASONS.index(seed.origin)) for seed in seeds if seed.origin in SKIP_REASONS]


def claim_examples(corpus: Sequence[Row]) -> list[Example]:
    return _seeds([()]) + _as_claims(knowledge_examples(corpus))


def skip_reason_examples(corpus: Sequence[Row]) -> list[Example]:
    return _by_reason(_seeds([()]))


def context_claim_examples(corpus: Sequence[Row]) -> list[Example]:
    return _seeds(_contexts(corpus)) + _as_claims(support_examples(corpus))


def context_skip_reason_examples(corpus: Sequence[Row]) -> list[Example]:
    return _by_reason(_seeds(_contexts(corpus)))
