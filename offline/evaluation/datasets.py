"""Labelled files as cases to score: chats, answers, statements, sentences, or questions that the model answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from pinose.core.errors import InputError
from pinose.core.request import DetectRequest, Grounding, parse
from pinose.models.engine.answering import answer_in, writing_for
from pinose.models.engine.engine import Engine
from pinose.models.engine.setting import history_of, read_setting, response_of
from pinose.models.executors.base import write_now
from pinose.models.executors.tokenizer import Segments
from pinose.models.text.conversation.history import question_of
from pinose.models.text.words import words
from pinose.offline.progress import say
from pinose.offline.tables import Record, open_table
from pinose.offline.tables.columns import note_on_documents
from pinose.offline.training.cache import Cache

Span = tuple[int, int]


@dataclass(frozen=True)
class Case:
    question: str
    response: str
    label: bool
    span: Span | None = None
    """The sentence of the response that the label is about, if not all of it."""
    gold: tuple[str, ...] = ()
    """Right answers, for a question that the model answers itself."""
    false_spans: tuple[Span, ...] = ()
    """The response's wrong sentences, where they are known."""
    body: str = ""
    """The whole request as JSON, if it has more than a question and a response."""
    true_spans: tuple[Span, ...] = ()
    """Sentences of a wrong response that are known to be right."""
    weight: float = 1.0
    """How many answers of real traffic it stands for. Only tuning reads it."""

    @property
    def group(self) -> str:
        """Cases in one group are not independent, so they are resampled and set aside together."""
        return "".join(self.request.documents) or self.question or self.response

    @property
    def text(self) -> str:
        return self.response[slice(*self.span)] if self.span else self.response

    @property
    def request(self) -> DetectRequest:
        if self.body:
            return DetectRequest.model_validate_json(self.body)
        return DetectRequest(question=self.question, response=self.response)


@dataclass(frozen=True)
class Dataset:
    name: str
    cases: Sequence[Case]
    unlabelled: Sequence[Case] = field(default_factory=list)
    """Rows with a blank label, which means nothing in them. They are in no figure but their own."""

    @property
    def unit(self) -> str:
        return "sentence" if any(case.span for case in self.cases) else "response"


Details = Callable[[Record, Case], Case]
"""Adds what a row's other columns say to its case."""


def matches_gold(response: str, gold: Sequence[str]) -> bool:
    """Whether it holds one of the gold answers as whole words, whatever their case, accents or articles."""

    def plain(text: str) -> str:
        return " ".join(word for word in words(text) if word not in ("a", "an", "the")) or " ".join(words(text))

    said = f" {plain(response)} "
    return any(alias and f" {alias} " in said for alias in map(plain, gold))


def _case_of(record: Record, grounding: Grounding | None) -> Case:
    """The row's request, as a case that has yet to get its label."""
    request = parse(DetectRequest, record.request() | {"grounding": grounding})
    question = question_of(history_of(request))[0] if request.messages else request.question or ""
    is_plain = not (request.messages or request.context is not None or grounding)
    return Case(question, response_of(request), False, body="" if is_plain else request.model_dump_json())


def _sentence_cases(record: Record, whole: Case) -> Iterator[Case | None]:
    """A case for each labelled sentence; None for one that is not in the response."""
    end = 0
    for sentence in record.value("sentences"):
        if isinstance(sentence, dict) and "factuality" in sentence and "label" not in sentence:
            continue  # As `pinose score --sentences` wrote it: a verdict of ours, and no label.
        if not isinstance(sentence, dict) or not sentence.keys() >= {"text", "label"}:
            raise InputError("each of the sentences needs a text and a label")
        inner = Record(record.line, sentence, {"response": "text", "label": "label"})
        start = whole.response.find(text := inner.text("response"), end)
        if start < 0:
            yield None
            continue
        end = start + len(text)
        if inner.has_label:
            yield replace(whole, label=inner.label(), span=(start, end))


@dataclass
class _Cases:
    """What the rows of one file come to."""

    roles: Collection[str]
    grounding: Grounding | None
    details: Details
    responses: list[Case] = field(default_factory=list)
    sentences: list[Case] = field(default_factory=list)
    unlabelled: list[Case] = field(default_factory=list)
    lost_sentences: int = 0

    def add(self, record: Record) -> None:
        if "response" not in self.roles and "messages" not in self.roles:
            if not (question := record.text("question")):
                raise InputError("the question is empty")
            self.responses.append(self.details(record, Case(question, "", False, gold=tuple(record.answers()))))
            return
        case, sentences = self.details(record, _case_of(record, self.grounding)), []
        if isinstance(record.value("sentences"), list):
            found = list(_sentence_cases(record, case))
            if None in found and not record.has_label:
                raise InputError("a sentence is not in the response, or is out of order")
            self.lost_sentences += found.count(None)
            sentences = [sentence for sentence in found if sentence]
            self.sentences += sentences
        if record.has_label:
            false_spans = tuple(sentence.span for sentence in sentences if sentence.span and not sentence.label)
            true_spans = tuple(sentence.span for sentence in sentences if sentence.span and sentence.label)
            case = replace(case, false_spans=false_spans or case.false_spans, true_spans=true_spans)
            self.responses.append(replace(case, label=record.label()))
        elif "label" in self.roles:
            self.unlabelled.append(case)
        elif "answers" in self.roles and not sentences:
            self.responses.append(replace(case, label=matches_gold(case.response, record.answers())))


def read_datasets(
    path: Path,
    limit: int | None,
    columns: Mapping[str, str | None],
    encoding: str | None = None,
    grounding: Grounding | None = None,
    details: Details = lambda _, case: case,
) -> list[Dataset]:
    """The first `limit` rows, as responses and, if those have labels of their own, as sentences.

    A bad row stops it, since leaving rows out would change the figures.
    """
    ignored = ("context", "spare_context") if grounding == "off" else ()
    with open_table(path, (), columns, encoding, ignored) as table:
        roles = table.roles
        has_labelled_responses = roles & {"response", "messages"} and roles & {"label", "answers", "sentences"}
        if not (has_labelled_responses or roles >= {"question", "answers"}):
            raise InputError(
                f"{path} needs a response and a label, or a question and its gold answers, and has "
                f"{', '.join(table.columns)}. Name them with --response-column, --label-column or --answers-column."
            )
        cases = _Cases(roles, grounding, details)
        for record in islice(table, limit):
            with table.blaming(record):
                cases.add(record)
        if not (cases.responses or cases.sentences or cases.unlabelled):
            raise InputError(f"{path} has no label on any row or sentence. Add a column named label.")
        if "label" in roles and "context" not in roles and not ignored and (note := note_on_documents(table.columns)):
            say(note)
    if cases.unlabelled:
        say(f"{path}: {len(cases.unlabelled)} rows have a blank label, and are left out of the labelled figures.")
    if cases.lost_sentences:
        say(f"{path}: {cases.lost_sentences} labelled sentences are not in their response, and are left out.")
    responses = Dataset(path.stem, cases.responses, cases.unlabelled)
    if not cases.sentences:
        return [responses]
    sentences = Dataset(path.stem, cases.sentences)
    has_both_labels = len({case.label for case in cases.responses}) == 2
    return [responses, sentences] if has_both_labels else [sentences]


def _answered(dataset: Dataset, engine: Engine, cache: Cache) -> Dataset:
    """Have the model answer the open questions, just as the server would, and mark them by their gold answers."""

    requests = [DetectRequest(question=case.question) for case in dataset.cases if case.gold]
    writings = [writing_for(engine.model, one, read_setting(one, engine.probe), engine.limits) for one in requests]
    by_prompt = {writing.prompt: writing for writing in writings}

    def generate(prompts: list[Segments]) -> list[str]:
        return [written.text for written in write_now(engine.executor, [by_prompt[prompt] for prompt in prompts])]

    texts = cache.values(engine.model, "Answering", [writing.prompt for writing in writings], generate, 64)
    answers = {request.question: answer_in(text, request) for request, text in zip(requests, texts, strict=True)}
    cases = [
        replace(case, response=answers[case.question], label=matches_gold(answers[case.question], case.gold))
        if case.gold
        else case
        for case in dataset.cases
    ]
    return replace(dataset, cases=cases)


def _without_context(case: Case) -> Case:
    request = case.request
    if request.context is None or request.grounding == "strict":
        return case
    return replace(case, body=request.model_copy(update={"context": None}).model_dump_json())


def ready_for(dataset: Dataset, engine: Engine, cache: Cache) -> Dataset:
    """The dataset with its open questions answered, and without documents that the probe cannot read."""
    if not engine.probe.reads_documents:
        cases, unlabelled = ([_without_context(case) for case in own] for own in (dataset.cases, dataset.unlabelled))
        if cases != list(dataset.cases):
            say(f"Warning: {dataset.name}'s documents are not read, because the probe has no context head.")
        dataset = Dataset(dataset.name, cases, unlabelled)
    return _answered(dataset, engine, cache)
