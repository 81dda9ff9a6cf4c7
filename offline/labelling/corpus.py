"""The one row format that every stage writes and `train` reads, and its file. docs/formats.md describes it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import TypeAdapter, ValidationError

from pinose.core.errors import InputError
from pinose.core.files import json_line, replacing
from pinose.core.request import DetectRequest, parse
from pinose.models.engine.setting import question_in, response_of
from pinose.models.text.documents.finding import documents_in
from pinose.offline.tables import Record, open_table

DATA = Path(__file__).parent / "data"
SHIPPED_CORPUS = DATA / "corpus.jsonl"

KnowledgeKind = Literal["answer", "sentence", "twin", "unknowable", "claim"]
"""A short answer; a reply's sentence; that with a detail changed; a claim that no model could know; and one that
only looks like small talk, whether true or not."""
GroundedKind = Literal["supported", "contradicted", "not_found", "general", "in_question"]
"""The last two are general knowledge that the documents lack, and a reply to a user who asks if they are true."""
NoClaimKind = Literal["greeting", "refusal", "question", "not_a_claim"]
Kind = KnowledgeKind | GroundedKind | NoClaimKind

KNOWLEDGE_KINDS: tuple[str, ...] = get_args(KnowledgeKind)
GROUNDED_KINDS: tuple[str, ...] = get_args(GroundedKind)
NO_CLAIM_KINDS: tuple[str, ...] = get_args(NoClaimKind)
KINDS = (*KNOWLEDGE_KINDS, *GROUNDED_KINDS, *NO_CLAIM_KINDS)

Spans = tuple[tuple[int, int], ...]
BY_CONSTRUCTION, BY_VOTES, BY_CHECKED_VOTES = "construction", "votes", "votes and self-check"

_SPANS = TypeAdapter(Spans)


@dataclass(frozen=True)
class Row:
    question: str
    response: str
    label: bool
    vote_share: float
    """How sure it is that the row is true. For a sampled answer, the share of voting peers that agreed with it."""
    kind: Kind = "answer"
    lead_in: str = ""
    context: tuple[str, ...] = ()
    group: str = ""
    """Rows of one group give each other away. If it is empty, their documents or else their question is the group."""
    spans: Spans = ()
    """The words at fault, as offsets into the response."""
    how: str = ""
    """What was changed to make it, such as "swap" or "planted"."""
    language: str = ""
    written_by: str = ""
    labelled_by: str = ""

    @property
    def group_name(self) -> str:
        return self.group or "".join(self.context) or self.question or self.response


def _stored(row: Row) -> dict[str, Any]:
    """A field is left out where it has its default."""
    given = {field.name: getattr(row, field.name) for field in fields(row) if getattr(row, field.name) != field.default}
    return given | {"vote_share": round(row.vote_share, 4)}


def write_corpus(rows: Iterable[Row], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(b"".join(json_line(_stored(row)) for row in rows))


def _vote_share(record: Record) -> float:
    """Where there is none, the label stands for it."""
    given = record.text("vote_share")
    try:
        vote_share = float(given.replace(",", ".")) if given else float(record.label())
    except ValueError:
        vote_share = -1
    if not 0 <= vote_share <= 1:
        raise InputError("the vote share is not a number from 0 to 1")
    return vote_share


def spans_in(record: Record, response: str) -> Spans:
    given = record.value("spans") or ()
    try:
        spans = _SPANS.validate_json(given) if isinstance(given, str) else _SPANS.validate_python(given)
    except ValidationError:
        raise InputError("spans must be a list of [start, end] pairs") from None
    if not all(0 <= start < end <= len(response) for start, end in spans):
        raise InputError("a span is empty, or is not within the response")
    return spans


def _texts(record: Record) -> tuple[str, str, tuple[str, ...]]:
    """The question, the response and the documents. A chat's are found as the server would find them."""
    if not record.value("messages"):
        return record.text("question"), record.text("response"), tuple(record.documents())
    request = parse(DetectRequest, record.request())
    documents = documents_in(request)
    return question_in(request, documents).text, response_of(request), tuple(document.text for document in documents)


def _row(record: Record) -> Row:
    (question, response, context), label = _texts(record), record.label()
    usual_kind = ("supported" if label else "not_found") if context else "answer"
    kind: Any = str(record.cells.get("kind") or usual_kind).strip().lower()
    if kind not in KINDS:
        raise InputError(f"its kind is none of {', '.join(KINDS)}")
    if kind in GROUNDED_KINDS and not context:
        raise InputError(f"a row of kind {kind} needs a context")
    if kind in KNOWLEDGE_KINDS and context:
        raise InputError(f"a row of kind {kind} is judged without documents, so its context would be lost")
    names = ("lead_in", "group", "how", "language", "written_by", "labelled_by")
    notes = {name: str(record.cells.get(name) or "") for name in names}
    return Row(
        question, response, label, _vote_share(record), kind, context=context, spans=spans_in(record, response), **notes
    )


def read_corpus(path: Path | None) -> list[Row]:
    """The shipped corpus, or any table of labelled responses or chats."""
    rows = []
    with open_table(path or SHIPPED_CORPUS, needs=("label",)) as table:
        if not table.roles & {"response", "messages"}:
            raise InputError(f"{path} needs a response or a messages column, and has {', '.join(table.columns)}.")
        for record in table:
            with table.blaming(record):
                rows.append(_row(record))
    return rows


def seed_lines(name: str) -> list[str]:
    """The lines of one of the lists that ship beside the corpus."""
    return (DATA / name).read_text("utf-8").splitlines()
