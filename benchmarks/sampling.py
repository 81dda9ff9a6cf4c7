"""Generation, and SelfCheckGPT, which needs nine generations for each verdict."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from benchmarks.harness import Figure, Item
from benchmarks.peers import timed
from benchmarks.subject import Subject
from benchmarks.workloads import SENTENCE
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.generation import Generation, finish
from pinose.models.executors.tokenizer import Segments, Tokenizer
from pinose.models.executors.writing import Sampling
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.offline.evaluation.baselines import selfcheck
from pinose.offline.evaluation.datasets import Case
from pinose.offline.labelling.responses import MAX_TOKENS
from pinose.offline.llm.completions import LocalCompleter, first_sentence
from pinose.offline.llm.nli import Nli

GENERATED_TOKENS = 24


def _prompt(tokenizer: Tokenizer, question: str) -> Segments:
    return tokenizer.encode_prefix(PAPER_TEMPLATE.opening), tokenizer.encode(question + PAPER_TEMPLATE.bridge)


def _plain_generate(model: Any, prompt: Segments, **settings: Any) -> list[list[int]]:
    tokens = torch.tensor([sum(prompt, ())], device=model.device)
    made = model.generate(tokens, attention_mask=torch.ones_like(tokens), use_cache=True, **settings)
    return [row[tokens.shape[1] :].tolist() for row in made]


def _plain_samples(model: Any, tokenizer: Tokenizer, question: str) -> list[str]:
    made = _plain_generate(
        model,
        _prompt(tokenizer, question),
        do_sample=True,
        top_k=0,
        num_return_sequences=selfcheck.SAMPLES,
        max_new_tokens=MAX_TOKENS,
        stop_strings=["\n", ". "],
        tokenizer=tokenizer.pretrained,
    )
    return [first_sentence(tokenizer.decode(tokens), True).text for tokens in made]


def _our_samples(executor: LocalExecutor, question: str) -> list[str]:
    (samples,) = selfcheck.draw_samples(LocalCompleter(executor), [question])
    return list(samples)


def _selfcheck(nli: Nli, item: Item, draw: Callable[[str], list[str]]) -> None:
    selfcheck.by_nli(nli, Case(item["question"], item["response"], True), draw(item["question"]))


def _rate(milliseconds: float) -> str:
    return f"{GENERATED_TOKENS * 1000 / milliseconds:.1f} tokens a second"


def sampling(subject: Subject) -> Iterator[Figure]:
    """On one request. The models are loaded one after the other."""
    if subject.shape:
        yield "left out", "random weights write no sentences"
        return
    item, tokenizer = subject.workloads.draw(SENTENCE).item, subject.one_layer.model.tokenizer
    with subject.scoring_server() as server:
        ours = server.score(item).milliseconds
    nli, prompt = Nli(device=subject.device), _prompt(tokenizer, item["question"])

    def against_ours(draw: Callable[[str], list[str]]) -> str:
        milliseconds = timed(_selfcheck, nli, item, draw)
        return f"{milliseconds / 1000:.1f} s, {milliseconds / ours:.0f} times PiNose's {ours:,.0f} ms"

    executor = subject.load_executor()
    backbone = executor.backbone
    yield "SelfCheckGPT-NLI, our engine", against_ours(functools.partial(_our_samples, executor))
    backbone.end_tokens = frozenset()  # Both sides write the same number of tokens.
    yield "generation, ours", _rate(timed(finish, backbone, [Generation(backbone, prompt, Sampling(GENERATED_TOKENS))]))
    del backbone, executor
    model = subject.load_plain()
    yield "SelfCheckGPT-NLI, transformers", against_ours(functools.partial(_plain_samples, model, tokenizer))
    length = {"min_new_tokens": GENERATED_TOKENS, "max_new_tokens": GENERATED_TOKENS}
    greedy = functools.partial(_plain_generate, model, prompt, do_sample=False, **length)
    yield "generation, transformers", _rate(timed(greedy))
