"""Pseudo-labelled rows, and their file. docs/formats.md describes it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from pinose.core.errors import InputError
from pinose.core.files import json_line, replacing
from pinose.offline.tables import Record, open_table

DATA = Path(__file__).parent / "data"
SHIPPED_CORPUS = DATA / "corpus.jsonl"

Kind = Literal["answer", "sentence", "twin", "unknowable", "supported", "contradicted", "not_found"]
"""A sampled answer; a reply's sentence; that with a detail changed; a claim that no model could know; and the
three kinds of claim about documents."""
GROUNDED_KINDS = ("supported", "contradicted", "not_found")


@dataclass(frozen=True)
class Row:
    question: str
    response: str
    label: bool
    vote_share: float
    """How sure it is that the row is true. For an answer, this is the share of voting peers that agreed with it."""
    kind: Kind = "answer"
    lead_in: str = ""
    context: tuple[str, ...] = ()
    group: str = ""
    """Rows of one group give each other away. If it is empty, the question is the group."""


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


def _row(record: Record) -> Row:
    usual = (record.text("question"), record.text("response"), record.label(), _vote_share(record))
    kind: Any = record.cells.get("kind")
    if kind not in get_args(Kind):  # A user's table may have columns of these names that mean something else.
        return Row(*usual)
    context = tuple(record.documents())
    if kind in GROUNDED_KINDS and not context:
        raise InputError(f"a row of kind {kind} needs a context")
    lead_in, group = (str(record.cells.get(name) or "") for name in ("lead_in", "group"))
    return Row(*usual, kind, lead_in, context, group)


def read_corpus(path: Path | None) -> list[Row]:
    """The shipped corpus, or any table of labelled responses."""
    rows = []
    with open_table(path or SHIPPED_CORPUS, needs=("response", "label")) as table:
        for record in table:
            with table.blaming(record):
                rows.append(_row(record))
    return rows


def seed_lines(name: str) -> list[str]:
    """The lines of one of the seed files that ship beside the corpus."""
    return (DATA / name).read_text("utf-8").splitlines()
