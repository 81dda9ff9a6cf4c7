"""Claims written from known places in a document, so that their evidence can be changed or taken out."""

import random
import re
from collections.abc import Sequence
from typing import TypedDict

from pinose.models.executors.writing import Sampling
from pinose.models.text.reply.sentences import split_reply
from pinose.offline.labelling.twins import apply_swap
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

CLAIMS_A_DOCUMENT = 4
SHORTEST_NOTE = 50
"""Characters. Shorter sentences and lines are joined to the next."""
TWO_SENTENCE_SHARE = 0.3
TITLE_CHARACTERS = 60

_OPENING = """For each note from a document, write a user's question, and an assistant's one-sentence answer that \
uses only the note, in other words. Then swap one detail so that the answer contradicts the note, and make up an \
addition that the note does not mention.

Document: Harbour Gym terms
Note: Memberships may be frozen for up to 3 months. A fee of $10 applies.
Question: can I pause my membership?
Answer: Yes, you can put it on hold for as long as three months for a $10 fee.
Swap: three months => six months
Addition: and you keep access to the sauna

Document: { "train": "IC 204",
Note: "departs": "2024-05-02T18:40", "dining_car": false,
Question: Tell me about my train.
Answer: It leaves at 6:40 PM on May 2 and has no dining car.
Swap: has no => has a
Addition: from platform 9

Document: Caring for basil
Note: Pinching off the flower buds keeps the leaves from turning bitter.
Question: how to keep basil tasting good
Answer: Remove buds as they appear, since this stops the leaves from getting bitter.
Swap: stops the leaves from getting => makes the leaves
Addition: and helps to repel aphids

Document:"""
_REPLY = re.compile(r" *(.+)\nAnswer: *(.+)\nSwap: *(.+)\nAddition: *(.+)")


class DocumentClaim(TypedDict):
    evidence: list[list[int]]
    """The start and end, in the document, of each sentence or line that the claim was written from."""
    question: str
    sentence: str
    contradicted: str | None
    """The sentence with one detail changed."""
    addition: str
    """Words to put on its end that the document does not hold."""


class ClaimedDocument(TypedDict):
    document: str
    claims: list[DocumentClaim]


def _units(document: str) -> list[list[int]]:
    """The document's sentences. Each line is split by itself, so that a field of JSON is a unit too."""
    units = []
    for line in re.finditer(r".*\w.*", document):
        indent = len(line[0]) - len(line[0].lstrip())
        start, sentences = line.start() + indent, split_reply(line[0].lstrip())
        units += [[start + sentence.start, start + sentence.end] for sentence in sentences]
    return units


def _choose_evidence(document: str, seed: int) -> list[list[list[int]]]:
    """A few runs of units, none overlapping."""
    draw, runs = random.Random(stable_seed(seed, document)), []
    run: list[list[int]] = []
    for unit in _units(document):
        run.append(unit)
        long_enough = sum(end - start for start, end in run) >= SHORTEST_NOTE
        if long_enough and (len(run) > 1 or draw.random() >= TWO_SENTENCE_SHARE):
            runs.append(run)
            run = []
    runs += [run] if run else []
    return sorted(draw.sample(runs, min(CLAIMS_A_DOCUMENT, len(runs))))


def write_claims(documents: Sequence[str], completer: Completer, seed: int) -> list[ClaimedDocument]:
    """The model sees only a note and the document's first words, which keeps each claim to its evidence."""
    places = [(document, evidence) for document in documents for evidence in _choose_evidence(document, seed)]
    asks = []
    for document, evidence in places:
        title = " ".join(document.split())[:TITLE_CHARACTERS].rpartition(" ")[0]
        note = " ".join(document[start:end] for start, end in evidence)
        sampling = Sampling(100, 0.4, seed=stable_seed(seed, note), stop=("\n\n", "\nDocument:"))
        asks.append((Prompt(_OPENING, f" {title}\nNote: {note}\nQuestion:"), sampling))
    claims: dict[str, list[DocumentClaim]] = {document: [] for document in documents}
    for (document, evidence), completion in zip(places, completer.complete(asks), strict=True):
        if completion.finished and (reply := _REPLY.match(completion.text)):
            question, sentence, swap, addition = (part.strip() for part in reply.groups())
            claims[document].append(
                DocumentClaim(
                    evidence=evidence,
                    question=question,
                    sentence=sentence,
                    contradicted=apply_swap(sentence, swap),
                    addition=addition,
                )
            )
    return [ClaimedDocument(document=document, claims=own) for document, own in claims.items()]
