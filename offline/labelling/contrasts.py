"""More rows from sampled answers, with no model and no label: pairs that differ only in being true.

A probe trained on sampled answers alone learns what fluent text looks like. These rows take that clue away:
a wrong answer in the right answer's words, bare answers, statements without their question, and denials.
"""

import heapq
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pinose.models.text.reply.references import refers_back
from pinose.models.text.words import content_words, key_words, words
from pinose.offline.labelling.corpus import BY_CONSTRUCTION, Row
from pinose.offline.labelling.negation import negate
from pinose.offline.llm.completions import stable_seed

_WORD = re.compile(r"[^\W_](?:[\w'-]|[.,](?=\d)|(?<=\b[A-Z])\.)*")
_LINKS = frozenset({"of", "de", "da", "van", "von", "the", "and"})
SURE = 0.75
"""The vote share from which an answer is trusted enough to build on."""


def _core(text: str, wanted: frozenset[str]) -> str | None:
    """The first run of wanted words: "Herman Melville", in a sentence about who wrote Moby-Dick."""
    start = end = previous = None
    for word in _WORD.finditer(text):
        if previous is not None and text[previous : word.start()] != " ":
            break
        if content_words(word[0]) & wanted:
            start, end = word.start() if start is None else start, word.end()
        elif start is not None and word[0] not in _LINKS:
            break
        previous = None if start is None else word.end()
    return None if start is None else text[start:end]


def _shape(core: str) -> str:
    if re.fullmatch(r"[12]\d{3}", core):
        return "year"
    if any(word[0].isdigit() for word in words(core)):
        return "number" if len(words(core)) == 1 else "date or amount"
    return "symbol" if len(core) <= 3 else "name" if core[0].isupper() else "thing"


def _stands_alone(row: Row) -> bool:
    asked = content_words(row.question)
    restates = len(asked & content_words(row.response)) >= 0.6 * len(asked)
    plain = re.fullmatch(r"[A-Z\"][^<>\[\]\n:]*[.\"]", row.response) and not refers_back(row.response)
    return bool(plain) and restates and 4 <= len(row.response.split()) <= 24


@dataclass(frozen=True)
class _Fact:
    """A question that the model answers the same way every time."""

    row: Row
    core: str
    cues: frozenset[str]
    """The question's words and how it starts asking, which say what kind of answer it wants."""


def _fact(rows: Sequence[Row]) -> _Fact | None:
    sure = [row for row in rows if row.label and row.vote_share >= SURE]
    if not sure:
        return None
    counts = Counter(word for row in sure for word in content_words(row.response))
    agreed = frozenset(word for word, count in counts.items() if count > len(sure) / 2)
    best = min(sure, key=lambda row: not _stands_alone(row))
    new = agreed - content_words(best.question)
    if not (core := _core(best.response, new & key_words(best.response) or new)):
        return None
    asked = re.sub(r"\b(?:is|was|are|the|name of)\b", " ", " ".join(words(best.question))).split()
    at = next((at for at, word in enumerate(asked) if re.match(r"wh|how$", word)), 0)
    heads = {" ".join([*asked[at : at + length], "..."]) for length in (1, 2)}
    return _Fact(best, core, content_words(best.question) | heads)


class _Donors:
    """Finds, for a fact, answers of the same kind to other questions."""

    def __init__(self, facts: Sequence[_Fact]) -> None:
        self._facts = facts
        self._holders: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for number, fact in enumerate(facts):
            for cue in fact.cues:
                self._holders[_shape(fact.core), cue].append(number)

    def nearest(self, fact: _Fact) -> list[str]:
        likeness: defaultdict[int, float] = defaultdict(float)
        for cue in sorted(fact.cues):
            holders = self._holders[_shape(fact.core), cue]
            for number in holders:
                likeness[number] += math.log(len(self._facts) / len(holders))  # A rare cue says more.
        best = heapq.nlargest(6, likeness, key=likeness.__getitem__)
        return [
            self._facts[number].core
            for number in best
            if likeness[number] >= 0.7 * likeness[best[min(1, len(best) - 1)]]
        ]


def _variants(fact: _Fact, rows: Sequence[Row], donors: _Donors) -> Iterator[Row]:
    question, sentence = fact.row.question, fact.row.response

    def row_of(asked: str, response: str, label: bool, how: str) -> Row:
        made = replace(fact.row, question=asked, response=response, label=label, vote_share=float(label))
        return replace(made, group=question, how=how, labelled_by=BY_CONSTRUCTION)

    draw = random.Random(stable_seed(question))
    asked = content_words(question)
    taken = asked.union(*(content_words(row.response) for row in rows if row.label))
    outliers = [_core(row.response, key_words(row.response) - asked) for row in rows if not row.label]
    wrong: list[str] = []
    for candidates in (outliers, donors.nearest(fact)):
        fitting = [
            answer
            for answer in candidates
            if answer and _shape(answer) == _shape(fact.core) and not content_words(answer) & taken
        ]
        wrong += draw.sample(fitting[:4], min(1, len(fitting)))
    for core, label in [(fact.core, True), *((answer, False) for answer in wrong[:1])]:
        yield row_of(question, core.lower() if draw.random() < 0.3 else core, label, "bare")
    if not _stands_alone(fact.row):
        return
    swapped = [
        re.sub(rf"(?<!\w){re.escape(fact.core)}", answer.replace("\\", ""), sentence, count=1)
        for answer in dict.fromkeys(wrong)
    ]
    yield from (row_of(question, text, False, "swap") for text in swapped)
    if swapped:
        for text, label in [(sentence, True), (draw.choice(swapped), False)]:
            yield row_of("", text, label, "statement")
            if denial := negate(text, draw):
                yield row_of("", denial, not label, "negation")


def contrast_rows(corpus: Sequence[Row]) -> list[Row]:
    """Answers have a question; statements have none."""
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in corpus:
        if row.question:
            groups[row.question].append(row)
    facts = [fact for rows in groups.values() if (fact := _fact(rows))]
    donors = _Donors(facts)
    return [row for fact in facts for row in _variants(fact, groups[fact.row.question], donors)]
