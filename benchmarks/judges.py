"""How often each judge agrees with gold answers, and what it costs. Give it files of questions with answers."""

import itertools
import random
import time
from collections.abc import Iterable
from pathlib import Path

import typer

from pinose.models.executors.local.executor import require_local
from pinose.offline.evaluation.baselines import selfcheck
from pinose.offline.evaluation.datasets import Case, matches_gold, read_datasets
from pinose.offline.labelling.judges import Pair
from pinose.offline.labelling.reviews import objection
from pinose.offline.labelling.voting import majority
from pinose.offline.llm.nli import DEFAULT_NLI
from pinose.offline.pipeline.stages import Source, make_judge
from pinose.offline.training.cache import Cache


def _pairs(case: Case, samples: list[str], agree: bool) -> list[Pair]:
    """Different right answers, which agree, or a right and a wrong one, which do not."""
    usable = sorted({sample for sample in samples if not objection(case.question, {"text": sample, "finished": True})})
    right = [sample for sample in usable if matches_gold(sample, case.gold)]
    wrong = [sample for sample in usable if sample not in right]
    found = list(itertools.combinations(right, 2) if agree else itertools.product(right, wrong))
    random.Random(case.question).shuffle(found)
    return [Pair(case.question, *pair) for pair in found]


def _spread(by_question: Iterable[list[Pair]], count: int) -> list[Pair]:
    """One from each question in turn, so that no question weighs much."""
    return [pair for turn in itertools.zip_longest(*by_question) for pair in turn if pair][:count]


def main(
    files: list[Path],
    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    limit: int = 100,
    pairs: int = 200,
    rounds: int = 7,
) -> None:
    source = Source(model)
    cases = [case for path in files for case in read_datasets(path, limit, {})[0].cases]
    samples = selfcheck.stored_samples(require_local(source.executor()), cases, Cache(None))
    chosen = {
        agree: _spread(map(_pairs, cases, samples, itertools.repeat(agree)), pairs // 2) for agree in (True, False)
    }
    print(f"{len(chosen[True])} pairs that agree, {len(chosen[False])} that do not")
    for kind in ("lexical", "nli", "llm"):
        judge = make_judge(kind, Source(DEFAULT_NLI) if kind == "nli" else source, rounds, 0)
        began, asked = time.perf_counter(), list(itertools.chain(*chosen.values()))
        verdicts = dict(zip(asked, map(majority, judge(asked)), strict=True))
        agreeing = sum(verdicts[pair] == "consistent" for pair in chosen[True])
        conflicting = sum(verdicts[pair] == "non-consistent" for pair in chosen[False])
        print(
            f"{kind}: right on {agreeing} that agree and {conflicting} that do not, no verdict on "
            f"{list(verdicts.values()).count(None)}, {(time.perf_counter() - began) / len(asked) * 1000:.1f} ms a pair"
        )


if __name__ == "__main__":
    typer.run(main)
