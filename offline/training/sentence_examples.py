"""Examples for the heads that judge a reply sentence by sentence."""

import itertools
import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pinose.models.probe.inputs import TextInput
from pinose.models.text.reply.sentences import split_reply
from pinose.models.text.words import content_words
from pinose.offline.labelling.corpus import GROUNDED_KINDS, Row, seed_lines
from pinose.offline.llm.completions import stable_seed
from pinose.offline.training.answer_examples import sampled_and_derived
from pinose.offline.training.examples import Example
from pinose.offline.training.grounded_seeds import seed_rows

SKIP_REASONS = ("greeting", "refusal", "question", "not_a_claim")
ABSENT_FACTS, FACT_CONTEXTS, SHORTEST_CONTEXT = 80, 8, 200
"""How many known facts are set after how many documents, of at least how many characters."""
RELATED_SENTENCES, SURE = 120, 0.85
"""How many of the replies' sentences are set after a related document, and the least vote share that they need."""
NOTHING_FALSE = 0.5
ANSWER_WEIGHT = 0.2
"""Sampled answers teach short answers and denials, but also that whatever is unfamiliar is false."""
SEED_CLAIM_WEIGHT = 4.0
"""The seeds' claims are the ones that look like something else, and there are few of them."""


def _example(row: Row, target: float) -> Example:
    text = TextInput(row.question, row.response, row.lead_in, row.context)
    return Example(row.group or row.question, text, target, row.kind)


def _labelled_claims(corpus: Sequence[Row]) -> list[Example]:
    sentences = [row for row in corpus if row.kind in ("sentence", "twin", "unknowable")]
    answers = [replace(example, weight=ANSWER_WEIGHT) for example in sampled_and_derived(corpus)]
    return [_example(row, row.vote_share) for row in sentences] + answers


def knowledge_examples(corpus: Sequence[Row]) -> list[Example]:
    """The corpus's claims, and the seeds that are none: if the claim head lets one through, it must not be flagged."""
    no_claims = [replace(seed, target=NOTHING_FALSE) for seed in _seeds([()]) if not seed.target]
    return _labelled_claims(corpus) + no_claims


def _true_but_absent(corpus: Sequence[Row]) -> list[Example]:
    """Facts that the model is sure of, after documents that do not hold them. Being true is not being supported."""
    shortest = sorted(_contexts(corpus), key=lambda context: len("".join(context)))
    contexts = [context for context in shortest if len("".join(context)) >= SHORTEST_CONTEXT][:FACT_CONTEXTS]
    facts = {row.question: row for row in corpus if row.kind == "answer" and row.vote_share == 1}
    absent = (replace(row, context=context) for row, context in zip(facts.values(), itertools.cycle(contexts)))
    return [replace(_example(row, 0.0), origin="not_found") for row in itertools.islice(absent, ABSENT_FACTS)]


def _true_but_only_related(corpus: Sequence[Row]) -> list[Example]:
    """Sentences that the model is sure of, each after the made-up document that has most words in common with it."""
    words_in = {row.context: content_words(row.context[0]) for row in seed_rows()}
    sure = {row.question: row for row in corpus if row.kind == "sentence" and row.vote_share >= SURE}
    examples = []
    for row in itertools.islice(sure.values(), RELATED_SENTENCES):
        words = content_words(f"{row.question} {row.response}")
        shared = {context: len(words & theirs) for context, theirs in words_in.items()}
        nearest = max(shared, key=shared.__getitem__)
        examples.append(_example(replace(row, context=nearest, kind="not_found"), 0.0))
    return examples


def _grounded_rows(corpus: Sequence[Row]) -> list[Row]:
    """The corpus's claims about documents and, unless it has none, the seeds'."""
    own = [row for row in corpus if row.kind in GROUNDED_KINDS]
    return own + seed_rows() if own else []


def support_examples(corpus: Sequence[Row]) -> list[Example]:
    """Contradictions are the rarer and harder kind of unsupported claim, so they get the other's weight in all."""
    rows = _grounded_rows(corpus)
    counts = Counter(row.kind for row in rows)
    weights = {"contradicted": max(1.0, counts["not_found"] / max(1, counts["contradicted"]))}
    examples = [replace(_example(row, float(row.label)), weight=weights.get(row.kind, 1.0)) for row in rows]
    return examples + _true_but_absent(corpus) + _true_but_only_related(corpus)


def contradiction_examples(corpus: Sequence[Row]) -> list[Example]:
    unsupported = [row for row in _grounded_rows(corpus) if not row.label]
    return (
        [_example(row, float(row.kind == "contradicted")) for row in unsupported]
        + _true_but_absent(corpus)
        + _true_but_only_related(corpus)
    )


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
    return [replace(example, target=1.0, weight=1.0) for example in examples]


def _by_reason(seeds: Sequence[Example]) -> list[Example]:
    return [replace(seed, target=SKIP_REASONS.index(seed.origin)) for seed in seeds if seed.origin in SKIP_REASONS]


def claim_examples(corpus: Sequence[Row]) -> list[Example]:
    return _seeds([()]) + _as_claims(_labelled_claims(corpus))


def skip_reason_examples(corpus: Sequence[Row]) -> list[Example]:
    return _by_reason(_seeds([()]))


def context_claim_examples(corpus: Sequence[Row]) -> list[Example]:
    return _seeds(_contexts(corpus)) + _as_claims(support_examples(corpus))


def context_skip_reason_examples(corpus: Sequence[Row]) -> list[Example]:
    return _by_reason(_seeds(_contexts(corpus)))
