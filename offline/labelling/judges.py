"""Three ways to tell whether two answers agree: the paper's peer review (Figure 6), and two cheap ones."""

import json
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pinose.offline.labelling.corpus import seed_lines
from pinose.offline.labelling.lexical import compare
from pinose.offline.labelling.voting import Verdict
from pinose.offline.llm.completions import Completer, Prompt, stable_seed
from pinose.offline.llm.nli import Nli


class Pair(NamedTuple):
    question: str
    first: str
    second: str


Judge = Callable[[Sequence[Pair]], list[list[Verdict | None]]]
"""Gives each pair's verdict in each round, or None where a review failed."""

DEMONSTRATIONS_SHOWN = 3
_TASK = (
    "Two responses to one question follow. Judge how they relate: Endorsement if they give the same answer, "
    "Contradiction if they cannot both be right, Impartiality if neither.\n\n"
)
_JUDGEMENTS: dict[str, Verdict] = {
    " Endorsement": "consistent",
    " Impartiality": "neutral",
    " Contradiction": "non-consistent",
}


def _case(pair: Pair) -> str:
    question, first, second = (" ".join(text.split()) for text in pair)
    return (
        f"### Input\nQuestion: {question}\nFirst Response: {first}\nSecond Response: {second}\n### Output\nJudgement:"
    )


def _demonstration(fields: dict[str, str]) -> str:
    pair = Pair(fields["question"], fields["first"], fields["second"])
    return f"{_case(pair)} {fields['judgement']}\nReason: {fields['reason']}\n\n"


def llm_judge(completer: Completer, rounds: int, seed: int) -> Judge:
    """Each round shows its own three demonstrations to every pair, so that they are read only once."""
    lines = seed_lines("demonstrations.jsonl")
    shown = [_demonstration(json.loads(line)) for line in lines]
    draw = random.Random(stable_seed(seed, "demonstrations"))
    openings = [_TASK + "".join(draw.sample(shown, DEMONSTRATIONS_SHOWN)) for _ in range(rounds)]
    verdicts = list(_JUDGEMENTS.values())

    def judge(pairs: Sequence[Pair]) -> list[list[Verdict | None]]:
        # Odd rounds swap the two, since reviewers favour one position.
        prompts = [
            Prompt(opening, _case(Pair(pair.question, pair.second, pair.first) if number % 2 else pair))
            for pair in pairs
            for number, opening in enumerate(openings)
        ]
        chosen = [None if at is None else verdicts[at] for at in completer.choose(prompts, list(_JUDGEMENTS))]
        return [chosen[at : at + rounds] for at in range(0, len(chosen), rounds)]

    return judge


def nli_judge(model: Nli) -> Judge:
    """Two rounds, one in each direction: a short answer follows from a long one, but not the reverse."""
    verdicts: tuple[Verdict, ...] = ("consistent", "neutral", "non-consistent")

    def judge(pairs: Sequence[Pair]) -> list[list[Verdict | None]]:
        texts = [(f"{question} {first}", f"{question} {second}") for question, first, second in pairs]
        both_ways = [ordered for text in texts for ordered in (text, text[::-1])]
        chosen: list[Verdict | None] = [verdicts[at] for at in model.logits(both_ways).argmax(1).tolist()]
        return [chosen[at : at + 2] for at in range(0, len(chosen), 2)]

    return judge


def lexical_judge(pairs: Sequence[Pair]) -> list[list[Verdict | None]]:
    """By the words that the answers add to the question."""
    return [[compare(*pair)] for pair in pairs]
