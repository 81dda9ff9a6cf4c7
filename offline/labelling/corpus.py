"""Pseudo-labelled rows, and their file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pinose.core.errors import InputError
from pinose.core.files import json_line, replacing
from pinose.offline.tables import open_table

SHIPPED_CORPUS = Path(__file__).parent / "data" / "corpus.jsonl"


@dataclass(frozen=True)
class Row:
    question: str
    response: str
    label: bool
    vote_share: float
    """The share of voting peers that agreed with it."""


def write_corpus(rows: Iterable[Row], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(b"".join(json_line(vars(row) | {"vote_share": round(row.vote_share, 4)}) for row in rows))


def read_corpus(path: Path | None) -> list[Row]:
    """The shipped corpus, or any table of labelled responses. Without a vote share, the label stands for it."""
    rows = []
    with open_table(path or SHIPPED_CORPUS, needs=("response", "label")) as table:
        for record in table:
            with table.blaming(record):
                label, given = record.label(), record.text("vote_share")
                try:
                    vote_share = float(given.replace(",", ".")) if given else float(label)
                except ValueError:
                    vote_share = -1
                if not 0 <= vote_share <= 1:
                    raise InputError("the vote share is not a number from 0 to 1")
                rows.append(Row(record.text("question"), record.text("response"), label, vote_share))
    return rows
