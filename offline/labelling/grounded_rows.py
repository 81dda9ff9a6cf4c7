"""From a document's claims to rows whose labels hold by construction.

Each document is used twice, each time without the evidence for half of its claims. So the same claim is supported by
one version and not found in the other, and only reading the document tells them apart.
"""

import random
import re
from collections.abc import Collection, Iterator, Sequence

from pinose.models.text.overlap import is_negated
from pinose.models.text.words import content_words, key_words
from pinose.offline.labelling.changes import changed_words
from pinose.offline.labelling.corpus import Kind, Row
from pinose.offline.labelling.document_claims import ClaimedDocument, DocumentClaim
from pinose.offline.labelling.hard_twins import hard_twins
from pinose.offline.llm.completions import stable_seed

LEAST_FROM_EVIDENCE = 0.35
"""The share of a claim's content words that its evidence must hold."""


def _is_faithful(claim: DocumentClaim, document: str) -> bool:
    """Whether the claim keeps to its evidence: it draws on it, and brings in no number or name of its own."""
    evidence = " ".join(document[start:end] for start, end in claim["evidence"])
    said, known = content_words(claim["sentence"]), content_words(f"{document} {claim['question']}")
    new_numbers = {word for word in said - known if word[0].isdigit()}
    new_names = key_words(claim["sentence"].partition(" ")[2]) - known  # The first word has a capital anyway.
    draws_on_it = len(said & content_words(evidence)) >= LEAST_FROM_EVIDENCE * len(said)
    return draws_on_it and not new_numbers and len(new_names) <= 1


def _with_another_number(sentence: str, document: str, draw: random.Random) -> str | None:
    """The sentence with one of the document's numbers changed."""
    numbers = [number for number in re.finditer(r"(?<![\w.,:])\d+", sentence) if number[0] in document]
    if not numbers:
        return None
    number = draw.choice(numbers)
    value = int(number[0])
    other = (
        value + draw.choice([-2, -1, 1, 2, 3]) if value > 1000 else draw.choice([value + 1, value + 2, value * 2 + 1])
    )
    return f"{sentence[: number.start()]}{other}{sentence[number.end() :]}"


def _contradiction(claim: DocumentClaim, document: str, draw: random.Random) -> str | None:
    """The model's twin, if it changes something that the document says. Models often swap in a mere synonym."""
    sentence, twin = claim["sentence"], claim["contradicted"]
    if twin:
        given, taken_out = content_words(document), content_words(sentence) - content_words(twin)
        put_in = content_words(twin) - content_words(sentence)
        changes_a_fact = bool(taken_out & given and put_in - given) or key_words(twin) != key_words(sentence)
        if changes_a_fact or is_negated(twin) != is_negated(sentence):
            return twin
    return _with_another_number(sentence, document, draw)


def _without(document: str, spans: Sequence[list[int]]) -> str:
    for start, end in sorted(spans, reverse=True):
        document = document[:start] + document[end:].lstrip(" ")
    return re.sub(r"(?m)^[ \t]*(?:[-*]|\d+\.)?[ \t]*\n(?<=[^\n]\n)", "", document).strip()


def _key_evidence(claim: DocumentClaim, document: str) -> list[int]:
    """The one sentence or line of its evidence that the claim draws on most."""
    said = content_words(claim["sentence"]) - content_words(claim["question"])
    return max(claim["evidence"], key=lambda span: len(said & content_words(document[span[0] : span[1]])))


def _has_lost_support(claim: DocumentClaim, document: str, version: str) -> bool:
    """Whether a number, a name or two other words of the claim left the document with its evidence."""
    lost = content_words(claim["sentence"]) & content_words(document) - content_words(version)
    return len(lost) >= 2 or bool(lost & key_words(claim["sentence"]))


def _with_addition(claim: DocumentClaim, document: str) -> str | None:
    addition = claim["addition"].strip(" ,.")
    if len(content_words(addition) - content_words(f"{document} {claim['sentence']}")) < 2 or addition[0].isupper():
        return None
    comma = "," if re.match(r"(?:and|but|which|with|including|making|so)\b", addition) else ""
    return f"{claim['sentence'].rstrip('.')}{comma} {addition}."


def _sentences(
    claim: DocumentClaim, document: str, version: str, has_evidence: bool
) -> Iterator[tuple[Kind, str, str]]:
    """Each is a kind, a sentence, and how that was made."""
    sentence = claim["sentence"]
    if not has_evidence:
        if _has_lost_support(claim, document, version):
            yield "not_found", sentence, "removed"
        return
    yield "supported", sentence, ""
    draw = random.Random(stable_seed(sentence))
    if twin := _contradiction(claim, document, draw):
        yield "contradicted", twin, "value"
    for how, hard_twin in hard_twins(sentence, version, draw).items():
        if hard_twin != twin:
            yield "not_found" if how == "hedge" else "contradicted", hard_twin, how
    if longer := _with_addition(claim, document):
        yield "not_found", longer, "invented"


def _document_rows(claimed: ClaimedDocument, seed: int) -> Iterator[Row]:
    document = claimed["document"]
    draw, group = random.Random(stable_seed(seed, document)), f"document {stable_seed(document):08x}"
    claims = [claim for claim in claimed["claims"] if _is_faithful(claim, document)]
    # In a reply, only the first sentence answers the question, and a summary has no question at all.
    questions = [draw.choice([claim["question"]] * 3 + [claims[0]["question"], ""]) for claim in claims]
    for removed in (claims[::2], claims[1::2]):
        version = _without(document, [_key_evidence(claim, document) for claim in removed])
        if not version:
            continue
        for claim, question in zip(claims, questions, strict=True):
            for kind, sentence, how in _sentences(claim, document, version, claim not in removed):
                label, spans = kind == "supported", changed_words(claim["sentence"], sentence)
                yield Row(question, sentence, label, float(label), kind, "", (version,), group, spans, how)


def grounded_rows(documents: Sequence[ClaimedDocument], seed: int) -> list[Row]:
    return [row for claimed in documents for row in _document_rows(claimed, seed)]


def unknowable_rows(documents: Sequence[ClaimedDocument], invented: Collection[str]) -> list[Row]:
    """Claims about made-up things, without their document. They teach that not knowing is not a sign of falsehood."""
    return [
        Row(claim["question"], claim["sentence"], True, 0.5, "unknowable")
        for claimed in documents
        if claimed["document"] in invented
        for claim in claimed["claims"]
    ]
