"""Question bootstrapping (the paper's section 3.1 and Figure 4)."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypedDict

from pinose.models.executors.writing import Sampling
from pinose.models.text.words import content_words, words
from pinose.offline.labelling.corpus import seed_lines
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

OPENING = "Please ask some objective questions of similar difficulty to [Seed Questions].\n\n"
SEEDS_SHOWN = 5
PROMPTS_PER_ROUND = 16
SAMPLES_PER_PROMPT = 4
"""Reading the seeds costs more than writing a question, so each prompt is continued several times."""
DRY_ROUNDS = 5
NEAR_REPEAT = 0.75
"""The share of two questions' content words that makes them one question."""

_ASKING = re.compile(r"^(?:is|are|was|were|do|does|did|can|has|have|name)\b|\b(?:wh(?:at|ich|om?|ose|en|ere|y)|how)\b")
_NOT_STANDALONE = re.compile(r"\b(?:you|your|my|following|these|above|seed)\b")


class Round(TypedDict):
    round: int
    questions: list[str]
    dropped: dict[str, int]


def built_in_seeds() -> list[str]:
    return seed_lines("seeds.txt")


def is_question(text: str) -> bool:
    """Whether it asks for a fact and can be read alone. Search-style questions need no question mark."""
    plain = " ".join(words(text))
    asks = text.endswith("?") or (bool(_ASKING.search(plain)) and text[-1] not in ".:!")
    return asks and 3 <= len(plain.split()) <= 40 and not _NOT_STANDALONE.search(plain)


class Pool:
    """The seeds and every question accepted since."""

    def __init__(self, questions: Iterable[str]) -> None:
        self.questions: list[str] = []
        self._contents: list[frozenset[str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for question in questions:
            self.add(question)

    def add(self, question: str) -> None:
        content = content_words(question)
        for word in content:
            self._holders[word].append(len(self.questions))
        self.questions.append(question)
        self._contents.append(content)

    def objection(self, text: str) -> str | None:
        content = content_words(text)
        if not content or not is_question(text):
            return "not a question"
        shared = Counter(index for word in content for index in self._holders.get(word, ()))
        overlap = max((n / len(content | self._contents[index]) for index, n in shared.items()), default=0)
        return "repeat" if overlap == 1 else "near-repeat" if overlap >= NEAR_REPEAT else None


def has_run_dry(rounds: Sequence[Round]) -> bool:
    """Whether the last few rounds have given under one usable question each."""
    return len(rounds) >= DRY_ROUNDS and sum(len(recent["questions"]) for recent in rounds[-DRY_ROUNDS:]) < DRY_ROUNDS


def bootstrap_round(pool: Pool, completer: Completer, number: int, seed: int) -> Round:
    """Ask for new questions, and add the usable ones to the pool."""
    draw = random.Random(stable_seed(seed, "seeds", number))
    asks = []
    for _ in range(PROMPTS_PER_ROUND):
        shown = draw.sample(pool.questions, min(SEEDS_SHOWN, len(pool.questions)))
        listing = "".join(f"{at}. {question}\n" for at, question in enumerate(shown, 1))
        prompt = Prompt(OPENING + "### [Seed Questions]\n", f"{listing}{len(shown) + 1}.")
        asks += [
            (prompt, Sampling(40, 1.0, top_p=0.95, seed=draw.getrandbits(31), stop=("\n",)))
            for _ in range(SAMPLES_PER_PROMPT)
        ]
    kept, dropped = [], Counter[str]()
    for completion in completer.first_sentences(asks):
        if objection := pool.objection(completion.text) if completion.finished else "not a question":
            dropped[objection] += 1
        else:
            pool.add(completion.text)
            kept.append(completion.text)
    return Round(round=number, questions=kept, dropped=dict(dropped))
