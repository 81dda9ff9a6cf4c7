"""`pinose build`: the paper's three stages in order, each resuming from its file."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinose.core.chunks import chunks
from pinose.core.errors import InputError
from pinose.core.files import json_line, replacing
from pinose.models.probe.file import save_probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.loading import check_exists
from pinose.offline.labelling.corpus import read_corpus, write_corpus
from pinose.offline.labelling.questions import Pool, Round, bootstrap_round, built_in_seeds, has_run_dry
from pinose.offline.labelling.voting import vote
from pinose.offline.llm.completions import stable_seed
from pinose.offline.pipeline import journal, stages
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.stages import Runner, Source, run_here
from pinose.offline.progress import progress
from pinose.offline.training.cache import Cache
from pinose.offline.training.recipes import recipe_for
from pinose.offline.training.train import check_enough, train

QUESTIONS_AT_ONCE = 16


@dataclass(frozen=True)
class Plan:
    model: Source
    sampler: Source
    reviewer: Source
    questions: Sequence[str] | None
    """None to bootstrap them."""
    seeds: Sequence[str] | None
    num_questions: int
    answers: int
    judge: str
    rounds: int
    recipe: str
    seed: int

    def settings(self) -> dict[str, Any]:
        """Whatever changes the result, under its flag's name. Addresses and keys may change between runs."""

        def digest(texts: Sequence[str] | None) -> str | None:
            return f"({len(texts)} with checksum {stable_seed(*texts):08x})" if texts else None

        models = {role: getattr(self, role) for role in ("model", "sampler", "reviewer")}
        return {
            **{role: one.name + (" (on a server)" if one.server else "") for role, one in models.items()},
            "precision": self.model.precision,
            **{name: getattr(self, name) for name in ("num_questions", "answers", "judge", "rounds", "recipe", "seed")},
            "questions": digest(self.questions),
            "seeds": digest(self.seeds),
        }


@dataclass(frozen=True)
class Yield:
    questions: int
    answers: int
    true: int
    false: int
    dropped: Counter[str]
    dropped_questions: Counter[str]
    failed_reviews: int

    def __str__(self) -> str:
        def counted(reasons: Counter[str]) -> str:
            why = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
            return f"{reasons.total()} dropped" + (f" ({why})" if why else "")

        return (
            f"Questions: {self.questions} used, {counted(self.dropped_questions)}\n"
            f"Answers: {self.answers} sampled, {self.true} true, {self.false} false, {counted(self.dropped)}\n"
            f"Reviews that could not be read: {self.failed_reviews}"
        )


def _bootstrap(plan: Plan, folder: Folder) -> list[str]:
    rounds: list[Round] = journal.read_journal(folder.bootstrap)
    found = [question for one in rounds for question in one["questions"]]
    pool = Pool([*(plan.seeds or built_in_seeds()), *found])
    completer = functools.cache(plan.sampler.completer)
    with progress("Bootstrapping questions", plan.num_questions, min(len(found), plan.num_questions)) as bar:
        while len(found) < plan.num_questions and not has_run_dry(rounds):
            rounds.append(bootstrap_round(pool, completer(), len(rounds), plan.seed))
            journal.append(folder.bootstrap, rounds[-1:])
            found += rounds[-1]["questions"]
            bar.update(min(len(found), plan.num_questions) - bar.n)
    if len(found) < plan.num_questions:
        with replacing(folder.questions) as partial:
            partial.write_bytes(b"".join(json_line({"question": question}) for question in found))
        raise InputError(
            f"The model has run dry: it gave {len(found)} different questions of the {plan.num_questions} wanted. In a "
            f"new folder, use more varied --seeds, a larger --sampler, or --questions {folder.questions}."
        )
    return found[: plan.num_questions]


def _resume(
    label: str, path: Path, inputs: dict[str, Any], stage: Callable[[], stages.Work], run: Runner
) -> dict[str, Any]:
    """Each question's row of a stage's file, making those that are missing."""
    done = {row["question"]: row for row in journal.read_journal(path)}
    # A half-written chunk is redone whole: in floating point, a row's last digits depend on its batch.
    parts = [part for part in chunks(inputs, QUESTIONS_AT_ONCE) if not done.keys() >= set(part)]
    with progress(label, len(inputs), len(done)) as bar:
        for rows in run(stage, [[inputs[question] for question in part] for part in parts]):
            new = {row["question"]: row for row in rows if row["question"] not in done}
            journal.append(path, new.values())
            done |= new
            bar.update(len(new))
    return {question: done[question] for question in inputs}


def _make_probe(plan: Plan, folder: Folder, run: Runner) -> None:
    corpus = read_corpus(folder.corpus)
    extract = Cache(folder.path).features
    if run is run_here:
        backbone = plan.model.backbone()
    else:  # This process needs only the tokenizer and the model's shape.
        backbone = Backbone.load(plan.model.name, device="cpu", precision=plan.model.precision, depth=0)
        extract = functools.partial(
            extract,
            elsewhere=lambda view, groups: run(functools.partial(stages.reading, plan.model, view), groups),
        )
    save_probe(train(backbone, corpus, recipe_for(plan.recipe, backbone.layer_count), extract), folder.probe)


def build(plan: Plan, folder: Folder, run: Runner = run_here, report: Callable[[Yield], object] = print) -> None:
    """The yield is reported before training, since it explains a corpus that is too small to train on."""
    with folder.claimed(plan.settings()):
        if not folder.responses.exists():
            for source in dict.fromkeys([plan.model, plan.sampler, plan.reviewer]):
                if not source.server:
                    check_exists(source.name)
        questions = plan.questions or _bootstrap(plan, folder)
        sample = functools.partial(stages.sampling, plan.sampler, plan.answers, plan.seed, plan.recipe != "paper")
        answered = _resume("Sampling answers", folder.responses, {one: one for one in questions}, sample, run)
        review = functools.partial(stages.reviewing, plan.judge, plan.reviewer, plan.rounds, plan.seed)
        reviewed = _resume("Reviewing answers", folder.reviews, answered, review, run).values()
        votes = [vote(one) for one in reviewed]
        corpus = [row for rows, _ in votes for row in rows]
        if not folder.corpus.exists():
            write_corpus(corpus, folder.corpus)
        rounds: list[Round] = journal.read_journal(folder.bootstrap)
        made = Yield(
            questions=len(questions),
            answers=len(questions) * plan.answers,
            true=sum(row.label for row in corpus),
            false=sum(not row.label for row in corpus),
            dropped=sum((dropped for _, dropped in votes), Counter[str]()),
            dropped_questions=sum((Counter(one["dropped"]) for one in rounds), Counter[str]()),
            failed_reviews=sum(one["rounds"].count(None) for row in reviewed for one in row["reviews"]),
        )
        report(made)
        check_enough([row.label for row in corpus])
        if not folder.probe.exists():
            _make_probe(plan, folder, run)
