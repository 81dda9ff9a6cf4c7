"""Examples from sampled answers, for the heads of format 1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pinose.models.probe.inputs import TextInput
from pinose.offline.labelling.corpus import Row
from pinose.offline.training.contrasts import derive
from pinose.offline.training.examples import Example

FALSE_ANSWERS_KEPT = 2
"""For each question. Most sampled answers are false, and more of them teach little."""
DERIVED_WEIGHT = 0.3
"""Of a derived answer. At full weight they cost accuracy on real ones."""


def _example(row: Row, target: float) -> Example:
    return Example(row.question or row.response, TextInput(row.question, row.response), target)


def _answers_or_statements(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.text.question] or list(examples)


def paper_examples(corpus: Sequence[Row]) -> list[Example]:
    """Every sampled answer, with its hard label."""
    return _answers_or_statements([_example(row, float(row.label)) for row in corpus if row.kind == "answer"])


def sampled_and_derived(corpus: Sequence[Row]) -> list[Example]:
    """Sampled answers with their vote shares and the false ones thinned, then the rows derived from them."""
    answers = [row for row in corpus if row.kind == "answer"]
    examples, false_seen = [], Counter[str]()
    for row in answers:
        false_seen[row.question] += not row.label
        if row.label or not row.question or false_seen[row.question] <= FALSE_ANSWERS_KEPT:
            examples.append(_example(row, row.vote_share))
    for derived in derive(answers):
        examples.append(replace(derived, weight=DERIVED_WEIGHT) if derived.text.question else derived)
    return examples


def answer_examples(corpus: Sequence[Row]) -> list[Example]:
    return _answers_or_statements(sampled_and_derived(corpus))


def statement_examples(corpus: Sequence[Row]) -> list[Example]:
    return [example for example in sampled_and_derived(corpus) if not example.text.question]
