"""Diverse response generation (the paper's section 3.1 and Figure 5)."""

import random
from collections.abc import Sequence
from typing import TypedDict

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


class Response(TypedDict):
    text: str
    finished: bool


class Answered(TypedDict):
    question: str
    responses: list[Response]


def ask(question: str, instruction: str | None, temperature: float, seed: int) -> tuple[Prompt, Sampling]:
    template = answer_template(instruction)
    sampling = Sampling(MAX_TOKENS, temperature, seed=seed, stop=ANSWER_STOPS)
    return Prompt(template.opening, question + template.bridge), sampling


def sample_responses(
    questions: Sequence[str], completer: Completer, count: int, seed: int, greedy_first: bool = True
) -> list[Answered]:
    """`count` one-sentence answers to each question, at temperature 1 under instructions drawn at random.

    With `greedy_first`, the first is instead the answer that the server would give, since that is the kind
    of text that the probe will be asked about.
    """
    asks = []
    for question in questions:
        for index in range(count):
            own_seed = stable_seed(seed, question, index)
            if greedy_first and index == 0:
                asks.append(ask(question, PAPER_INSTRUCTION, 0.0, own_seed))
            else:
                asks.append(ask(question, random.Random(own_seed + 1).choice(INSTRUCTIONS), 1.0, own_seed))
    responses = [Response(text=made.text, finished=made.finished) for made in completer.first_sentences(asks)]
    return [
        Answered(question=question, responses=responses[at * count : (at + 1) * count])
        for at, question in enumerate(questions)
    ]
