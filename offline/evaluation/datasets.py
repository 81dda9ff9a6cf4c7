"""Labelled files as cases to score: statements, answers, sentences, or questions that the model answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pinose.core.errors import InputError
from pinose.core.request import DetectRequest
from pinose.models.engine.job import Engine, Job
from pinose.models.runtime.generation import finish
from pinose.models.text.words import words
from pinose.offline.tables import Record, open_table
from pinose.offline.training.cache import Cache


@dataclass(frozen=True)
class Case:
    question: str
    response: str
    label: bool
    span: tuple[int, int] | None = None
    """The sentence of the response that the label is about, if not all of it."""
    gold: tuple[str, ...] = ()
    """Right answers, for a question that the model answers itself."""

    @property
    def group(self) -> str:
        """Cases in one group are not independent, so they are resampled and set aside together."""
        return self.question or self.response

    @property
    def text(self) -> str:
        return self.response[slice(*self.span)] if self.span else self.response


@dataclass(frozen=True)
class Dataset:
    name: str
    cases: Sequence[Case]


def matches_gold(response: str, gold: Sequence[str]) -> bool:
    """Whether it holds one of the gold answers as whole words, whatever their case, accents or articles."""

    def plain(text: str) -> str:
        return " ".join(word for word in words(text) if word not in ("a", "an", "the")) or " ".join(words(text))

    said = f" {plain(response)} "
    return any(alias and f" {alias} " in said for alias in map(plain, gold))


def _sentence_cases(record: Record) -> list[Case]:
    response, cases, end = record.text("response"), [], 0
    for sentence in record.value("sentences"):
        if not isinstance(sentence, dict):
            raise InputError("each of the sentences needs a text and a label")
        inner = Record(record.line, sentence, {"response": "text", "label": "label"})
        if (start := response.find(text := inner.text("response"), end)) < 0:
            raise InputError("a sentence is not in the response, or is out of order")
        end = start + len(text)
        cases.append(Case(record.text("question"), response, inner.label(), (start, end)))
    return cases


def _cases(record: Record, roles: frozenset[str]) -> list[Case]:
    question = record.text("question")
    if isinstance(record.value("sentences"), list):
        return _sentence_cases(record)
    if "label" in roles and "response" in roles:
        return [Case(question, record.text("response"), record.label())]
    if "answers" in roles and "response" in roles:
        return [Case(question, record.text("response"), matches_gold(record.text("response"), record.answers()))]
    if not question:
        raise InputError("the question is empty")
    return [Case(question, "", False, gold=tuple(record.answers()))]


def read_dataset(
    path: Path, limit: int | None, columns: Mapping[str, str | None], encoding: str | None = None
) -> Dataset:
    """The first `limit` rows. A bad row stops it, since leaving rows out would change the figures."""
    cases: list[Case] = []
    with open_table(path, (), columns, encoding) as table:
        roles = table.roles
        if not ("response" in roles and roles & {"label", "answers", "sentences"}) and not roles >= {
            "question",
            "answers",
        }:
            raise InputError(
                f"{path} needs a response and a label, or a question and its gold answers, and has "
                f"{', '.join(table.columns)}. Name them with --response-column, --label-column or --answers-column."
            )
        for count, record in enumerate(table):
            if count == limit:
                break
            with table.blaming(record):
                cases += _cases(record, roles)
    return Dataset(path.stem, cases)


def answered(dataset: Dataset, engine: Engine, store: Cache) -> Dataset:
    """Has the model answer the open questions, just as the server would, and marks them by their gold answers."""

    def generate(questions: list[str]) -> list[str]:
        jobs = [Job(engine, DetectRequest(question=question)) for question in questions]
        generations = [job.generation for job in jobs if job.generation]
        finish(engine.backbone, generations)
        return [generation.text.strip() for generation in generations]

    questions = [case.question for case in dataset.cases if case.gold]
    answers = dict(zip(questions, store.values(engine.backbone, "Answering", questions, generate, 64), strict=True))
    cases = [
        replace(case, response=answers[case.question], label=matches_gold(answers[case.question], case.gold))
        if case.gold
        else case
        for case in dataset.cases
    ]
    return Dataset(dataset.name, cases)
