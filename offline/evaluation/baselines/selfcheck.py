"""SelfCheckGPT (Manakul et al., 2023): a response is true as far as fresh samples support it."""

import functools
from collections.abc import Sequence

from pinose.models.executors.local.executor import LocalExecutor
from pinose.offline.evaluation.datasets import Case
from pinose.offline.labelling.responses import in_a_sentence
from pinose.offline.llm.completions import Completer, LocalCompleter, Prompt, stable_seed
from pinose.offline.llm.nli import Nli
from pinose.offline.training.cache import Cache, NoCache

SAMPLES = 9


def draw_samples(completer: Completer, questions: Sequence[str]) -> list[list[str]]:
    asks = [
        in_a_sentence(question, 1.0, stable_seed("selfcheck", question, n))
        for question in questions
        for n in range(SAMPLES)
    ]
    texts = [completion.text for completion in completer.first_sentences(asks)]
    return [texts[at : at + SAMPLES] for at in range(0, len(texts), SAMPLES)]


def stored_samples(executor: LocalExecutor, cases: Sequence[Case], cache: Cache | NoCache) -> list[list[str]]:
    draw = functools.partial(draw_samples, LocalCompleter(executor))
    return cache.values(executor.model, "Sampling for SelfCheckGPT", [case.question for case in cases], draw, 10)


def by_nli(model: Nli, case: Case, samples: Sequence[str]) -> float:
    """The mean probability of entailment against contradiction. The question goes first, so "Paris" is a claim."""
    logits = model.logits([(f"{case.question} {sample}", f"{case.question} {case.text}") for sample in samples])
    return float(logits[:, [0, 2]].softmax(1)[:, 0].mean())


def by_prompt(completer: Completer, case: Case, samples: Sequence[str]) -> float:
    """The share of samples that the model says support it (the paper's Figure 8)."""
    question = "Is the sentence supported by the context above? Answer Yes or No.\nAnswer:"
    prompts = [Prompt("Context:", f" {sample}\nSentence: {case.text}\n{question}") for sample in samples]
    return completer.choose(prompts, [" Yes", " No"]).count(0) / len(samples)
