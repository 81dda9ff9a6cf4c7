"""Diverse response generation (the paper's section 3.1 and Figure 5)."""

import random
from collections.abc import Callable, Sequence
from typing import TypedDict

from pinose.models.engine.examples import IN_A_FEW_WORDS, IN_A_SENTENCE, asking
from pinose.models.executors.writing import Sampling
from pinose.models.probe.template import ANSWER_STOPS, PAPER_INSTRUCTION, answer_template
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

INSTRUCTIONS = (
    None,
    "Answer the following question.",
    "Give a helpful answer.",
    "Generate a brief response in just one sentence.",
    PAPER_INSTRUCTION,
)
MAX_TOKENS = 56
BARE_TOKENS = 20

Ask = tuple[Prompt, Sampling]


class Response(TypedDict):
    text: str
    finished: bool


class Answered(TypedDict):
    question: str
    responses: list[Response]


def as_the_paper(question: str, index: int, seed: int) -> Ask:
    """At temperature 1, under one of its instructions drawn at random."""
    template = answer_template(random.Random(seed + 1).choice(INSTRUCTIONS))
    return Prompt(template.opening, question + template.bridge), Sampling(MAX_TOKENS, 1.0, seed=seed, stop=ANSWER_STOPS)


def in_a_sentence(question: str, temperature: float, seed: int) -> Ask:
    """At temperature 0, this is the answer that the server would give."""
    return Prompt(IN_A_SENTENCE, asking(question)), Sampling(MAX_TOKENS, temperature, seed=seed, stop=("\n",))


def served_then_bare(question: str, index: int, seed: int) -> Ask:
    """First the server's answer, which is what a probe will be asked about. Then bare ones, which are quick to vote."""
    if index == 0:
        return in_a_sentence(question, 0.0, seed)
    return Prompt(IN_A_FEW_WORDS, asking(question)), Sampling(BARE_TOKENS, 1.0, seed=seed, stop=("\n",))


def sample_responses(
    questions: Sequence[str],
    completer: Completer,
    count: int,
    seed: int,
    ask: Callable[[str, int, int], Ask] = served_then_bare,
) -> list[Answered]:
    """`count` answers to each question, of at most one sentence each."""
    asks = [
        ask(question, index, stable_seed(seed, question, index)) for question in questions for index in range(count)
    ]
    responses = [Response(text=made.text, finished=made.finished) for made in completer.first_sentences(asks)]
    return [
        Answered(question=question, responses=responses[at * count : (at + 1) * count])
        for at, question in enumerate(questions)
    ]
