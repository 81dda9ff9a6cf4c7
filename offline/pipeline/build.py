"""`pinose build`: the stages in order, each resuming from its file."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from pinose.core.errors import InputError
from pinose.core.files import json_line, replacing
from pinose.models.executors.hub import check_exists
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.probe.file import save_probe
from pinose.offline.labelling.answer_rows import agreed_answers, check_answers, served_answers
from pinose.offline.labelling.contrasts import contrast_rows
from pinose.offline.labelling.corpus import BY_VOTES, Row, read_corpus, write_corpus
from pinose.offline.labelling.questions import Pool, Round, bootstrap_round, built_in_seeds, has_run_dry
from pinose.offline.labelling.voting import vote
from pinose.offline.pipeline import journal, stages
from pinose.offline.pipeline.chat_rows import chat_rows
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.plan import Plan
from pinose.offline.pipeline.resume import resume
from pinose.offline.pipeline.stages import Runner, run_here
from pinose.offline.progress import progress
from pinose.offline.training.cache import Cache
from pinose.offline.training.examples import check_enough
from pinose.offline.training.recipes import recipe_for
from pinose.offline.training.train import train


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
    found = [question for earlier in rounds for question in earlier["questions"]]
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


def _make_probe(plan: Plan, folder: Folder, run: Runner) -> None:
    corpus = read_corpus(folder.corpus) if folder.corpus.stat().st_size else []
    check_enough([row.label for row in corpus])
    cache = Cache(folder.path)
    if run is run_here or plan.model.vllm:
        executor = cache.over(plan.model.executor())
    else:  # This process needs only the tokenizer and the model's shape.
        one_layer = LocalExecutor.load(plan.model.name, device="cpu", precision=plan.model.precision, depth=1)
        executor = cache.over(one_layer, functools.partial(run, functools.partial(stages.reading, plan.model)))
    save_probe(train(executor, corpus, recipe_for(plan.recipe, executor.model)), folder.probe)


def _answer_rows(plan: Plan, folder: Folder, run: Runner) -> tuple[list[Row], Yield]:
    """The paper's stages: questions, answers, reviews and votes."""
    questions = plan.questions or _bootstrap(plan, folder)
    sample = functools.partial(stages.sampling, plan.sampler, plan.answers, plan.seed, plan.recipe)
    answered = resume("Sampling answers", folder.responses, "question", questions, sample, run)
    review = functools.partial(stages.reviewing, plan.judge, plan.reviewer, plan.rounds, plan.seed)
    reviewed = resume("Reviewing answers", folder.reviews, "question", answered, review, run)
    votes = [vote(question) for question in reviewed]
    rows = [replace(row, written_by=plan.sampler.name, labelled_by=BY_VOTES) for own, _ in votes for row in own]
    rounds: list[Round] = journal.read_journal(folder.bootstrap)
    return rows, Yield(
        questions=len(questions),
        answers=len(questions) * plan.answers,
        true=sum(row.label for row in rows),
        false=sum(not row.label for row in rows),
        dropped=sum((dropped for _, dropped in votes), Counter[str]()),
        dropped_questions=sum((Counter(bootstrapped["dropped"]) for bootstrapped in rounds), Counter[str]()),
        failed_reviews=sum(pair["rounds"].count(None) for question in reviewed for pair in question["reviews"]),
    )


def _agreed_answers(voted: list[Row], plan: Plan, folder: Folder, run: Runner) -> list[Row]:
    """Of the sampled answers, only the server's own become rows, and only if the self-check agrees with their vote."""
    served = served_answers(voted, journal.read_journal(folder.responses))
    check = functools.partial(stages.checking, check_answers, plan.model)
    checked = resume("Checking answers", folder.answer_checks, "question", served, check, run)
    return agreed_answers(voted, checked)


def _default_rows(voted: list[Row], plan: Plan, folder: Folder, run: Runner) -> list[Row]:
    answers = voted if folder.keeps_every_answer() else _agreed_answers(voted, plan, folder, run)
    trusted = {row.question for row in answers if row.label}
    return chat_rows(plan, folder, run) + contrast_rows([row for row in voted if row.question in trusted]) + answers


def build(plan: Plan, folder: Folder, run: Runner = run_here, report: Callable[[str], object] = print) -> None:
    """The yield is reported before training, since it explains a corpus that is too small to train on."""
    with folder.claimed(plan.settings(), plan.inputs):
        if not folder.responses.exists():
            for source in dict.fromkeys([plan.model, plan.sampler, plan.reviewer, plan.writer]):
                if not source.server:
                    check_exists(source.name)
        if plan.model.vllm and not folder.probe.exists():  # A missing layer must not be found only at the end.
            executor = plan.model.executor()
            executor.warm_up((), recipe_for(plan.recipe, executor.model).layers)
        answers, made = _answer_rows(plan, folder, run)
        report(str(made))
        if folder.probe.exists() and folder.corpus.exists():
            return
        if folder.has_lost_its_recipe():
            report("This build was begun with a recipe that is gone. It keeps its rows, and goes on as the default.")
        if not folder.corpus.exists():
            rows = _default_rows(answers, plan, folder, run) if plan.recipe == "default" else answers
            kinds = Counter(row.kind for row in rows)
            report(f"Rows: {', '.join(f'{count} {kind}' for kind, count in kinds.items()) or 'none'}")
            write_corpus(rows, folder.corpus)
        if not folder.probe.exists():
            _make_probe(plan, folder, run)
