"""How often each judge agrees with gold answers, and what it costs. Give it files of questions with answers."""

import itertools
import random
import time
from pathlib import Path

import typer

from pinose.offline.evaluation import selfcheck
from pinose.offline.evaluation.datasets import Case, matches_gold, read_dataset
from pinose.offline.judges import Pair
from pinose.offline.nli import DEFAULT_NLI
from pinose.offline.reviews import objection
from pinose.offline.stages import Source, make_judge
from pinose.offline.store import Store
from pinose.offline.voting import majority


def _pairs(case: Case, samples: list[str]) -> dict[bool, Pair]:
    """Up to two for a question: different right answers, which agree, and a right and a wrong one, which do not."""
    usable = sorted({one for one in samples if not objection(case.question, {"text": one, "finished": True})})
    random.Random(case.question).shuffle(usable)
    right = [one for one in usable if matches_gold(one, case.gold)]
    others = {True: right[1:], False: [one for one in usable if one not in right]}
    return {agree: Pair(case.question, right[0], rest[0]) for agree, rest in others.items() if right and rest}


def main(
    files: list[Path],
    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    limit: int = 100,
    pairs: int = 200,
    rounds: int = 7,
) -> None:
    source = Source(model)
    cases = [case for path in files for case in read_dataset(path, limit, {}).cases]
    samples = selfcheck.stored_samples(source.backbone(), cases, Store(None))
    found = list(map(_pairs, cases, samples))
    random.Random(0).shuffle(found)
    chosen = {agree: [one[agree] for one in found if agree in one][: pairs // 2] for agree in (True, False)}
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
