"""Which of a corpus's rows each head learns from, and with what target. No row is made here."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pinose.models.engine.plan import with_figures
from pinose.models.probe.inputs import TextInput
from pinose.offline.labelling.corpus import BY_CHECKED_VOTES, BY_VOTES, NO_CLAIM_KINDS, Row
from pinose.offline.training.examples import OWN_ANSWER, Example, has_enough

Examples = Callable[[Sequence[Row]], list[Example]]

UNSUPPORTED = ("contradicted", "not_found", "general")
SAMPLED_WEIGHT = 0.2
"""Sampled answers teach short answers and denials, but also that whatever is unfamiliar is false."""
NO_CLAIM_WEIGHT = 0.3
"""At full weight, headings and lead-ins pull a false claim in their form towards one half."""
_REARRANGED = (
    *("planted", "doubted", "labelled", "edited", "instructed"),
    *("misled", "crowded", "moved", "asked", "removed"),
)


def _example(row: Row, target: float) -> Example:
    text = TextInput(row.question, row.response, row.lead_in, row.context)
    text = with_figures(text)[0] if row.context else text
    is_whole_reply = row.kind in ("sentence", "twin", "supported", *UNSUPPORTED) and row.how not in _REARRANGED
    origin = OWN_ANSWER if row.labelled_by == BY_CHECKED_VOTES else row.kind
    return Example(row.group_name, text, target, origin, spans=row.spans, is_whole_reply=is_whole_reply)


def _one_against_others(corpus: Sequence[Row], kind: str, others: Collection[str]) -> list[Example]:
    return [_example(row, float(row.kind == kind)) for row in corpus if row.kind == kind or row.kind in others]


def paper_examples(corpus: Sequence[Row]) -> list[Example]:
    """Every sampled answer, with its hard label."""
    sampled = [row for row in corpus if row.kind == "answer" and not row.how]
    return [_example(row, float(row.label)) for row in [row for row in sampled if row.question] or sampled]


def _sure_answers(corpus: Sequence[Row]) -> list[Row]:
    """An answer that its peers reject may only be one of several right ones, unless they agree on another."""
    answers = [row for row in corpus if row.kind == "answer"]
    settled = {row.question for row in answers if row.label}
    return [row for row in answers if row.label or row.question in settled or row.labelled_by != BY_VOTES]


def knowledge_examples(corpus: Sequence[Row]) -> list[Example]:
    """What is no claim counts as neither true nor false: if the claim head lets it through, it must not be flagged."""
    sentences = [row for row in corpus if row.kind in ("sentence", "twin", "unknowable")]
    no_claims = [row for row in corpus if row.kind in NO_CLAIM_KINDS and not row.context]
    weighed = ((sentences, 1.0), (no_claims, NO_CLAIM_WEIGHT), (_sure_answers(corpus), SAMPLED_WEIGHT))
    return [replace(_example(row, row.vote_share), weight=weight) for rows, weight in weighed for row in rows]


def short_answer_examples(corpus: Sequence[Row]) -> list[Example]:
    """The knowledge head's, if enough of them are the model's own checked answers."""
    own = [row.label for row in corpus if row.labelled_by == BY_CHECKED_VOTES]
    return knowledge_examples(corpus) if has_enough(own) else []


def support_examples(corpus: Sequence[Row]) -> list[Example]:
    return _one_against_others(corpus, "supported", UNSUPPORTED)


def fault_examples(corpus: Sequence[Row]) -> list[Example]:
    """Unsupported rows that say which words are at fault, and supported ones to scale the features by."""
    return support_examples([row for row in corpus if row.spans or row.label])


def contradiction_examples(corpus: Sequence[Row]) -> list[Example]:
    return _one_against_others(corpus, "contradicted", ("not_found", "general"))


def general_examples(corpus: Sequence[Row]) -> list[Example]:
    return _one_against_others(corpus, "general", ("not_found",))


def in_question_examples(corpus: Sequence[Row]) -> list[Example]:
    """One row for each question, since this head reads no further."""
    rows = {(row.question, row.context): row for row in corpus if row.kind in ("supported", "in_question")}
    return _one_against_others(list(rows.values()), "in_question", ("supported",))


def claim_examples(corpus: Sequence[Row], with_documents: bool) -> list[Example]:
    rows = [row for row in corpus if bool(row.context) == with_documents]
    return [_example(row, float(row.kind not in NO_CLAIM_KINDS)) for row in rows]


def skip_reason_examples(corpus: Sequence[Row], with_documents: bool) -> list[Example]:
    rows = [row for row in corpus if bool(row.context) == with_documents and row.kind in NO_CLAIM_KINDS]
    return [_example(row, NO_CLAIM_KINDS.index(row.kind)) for row in rows]
