"""The records of a document: JSON objects, rows of tables and items of lists.

Documents come as excerpts, or inside other text, so JSON is scanned and not parsed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

_JSON_TOKEN = re.compile(r"""(?P<text>"(?:[^"\\\n]|\\.){0,2000}"|'[^'\n]{0,200}'|[\w.+-]+)(?P<colon>\s?:)?|[][{}()]""")
_BULLET = re.compile(r"\s{0,8}(?:[-*•]|\d{1,2}[.)]) ")
_FIELD = re.compile(r"\s*(?:[-*] )?(?P<heading>[^\W\d][^:=;]{0,40})(?:: |=)(?P<value>[^;]*)(?:;|$)")


class Cell(NamedTuple):
    start: int
    end: int
    heading: str
    text: str


@dataclass
class Record:
    start: int
    collection: tuple[int, str] | None
    """Where the list that it is an item of starts, and that list's name."""
    cells: list[Cell] = field(default_factory=list)
    parent: str = ""

    def name(self, without: Cell) -> str:
        """What tells it from other records: its short cells that are words, and its first one."""
        cells = [cell for cell in self.cells[:12] if cell != without and len(cell.text) <= 40]
        named = [cell.text for cell in cells if cell.text[:1].isalpha() or (self.collection and cell == self.cells[0])]
        return " ".join([*named, self.parent] if self.collection or len(named) < 2 else [self.parent])


def read_records(text: str) -> list[Record]:
    records = list(_in_json(text)) if re.search(r"""[{\[]\s*["'{(\d]""", text) else []
    lines = [line for line in re.finditer(r"[^\n]+", text) if not any(mark in line[0] for mark in ('":', "':"))]
    return [*records, *_in_tables(lines), *_in_lists(lines)]


def _in_json(text: str) -> Iterator[Record]:
    # Each open bracket, with the key that it stands under; an object has a record.
    opened: list[tuple[int, str, Record | None]] = []
    key = ""
    for token in _JSON_TOKEN.finditer(text):
        start, name, record = opened[-1] if opened else (0, "", None)
        collection = (start, name) if opened and not record else None
        if token[0] == "(" and collection:  # A row of SQL results.
            opened.append((token.start(), name, Record(token.start(), collection)))
            key = "#"
        elif token[0] in ("{", "["):
            name = key if record else name
            opened.append(
                (token.start(), name, Record(token.start(), collection, [], name) if token[0] == "{" else None)
            )
            key = ""
        elif not opened or token[0] == "(" or (token[0] == ")" and key != "#"):
            continue
        elif token[0] in ("}", "]", ")"):
            opened.pop()
            key = ""
            if record:
                yield record
        elif token["colon"]:
            key = token["text"].strip("\"'")[:60]
        elif record and key:
            heading = key * (len(record.cells) + 1) if key == "#" else key
            record.cells.append(Cell(*token.span(), heading, token[0].strip("\"'")))
        elif not record and name:
            yield Record(token.start(), collection, [Cell(*token.span(), name, token[0].strip("\"'"))])
    yield from (record for _, _, record in opened if record)


def _cell_pattern(line: re.Match[str]) -> str:
    """What a cell looks like, if the line may be a row of a table."""
    row = line[0].strip()
    tight = [mark for mark in ";," if mark in row and f"{mark} " not in row and not re.search(r"[$€£]\d+,|,\d+ ", row)]
    if mark := next((mark for mark in ("|", "\t", *tight) if mark in row), ""):
        return rf'"[^"]*"|[^{mark}]+'
    return r"\S+(?: \S+)*" if "  " in row else ""


def _in_tables(lines: list[re.Match[str]]) -> Iterator[Record]:
    for pattern, group in groupby((line for line in lines if line[0].strip("-+|:= ")), _cell_pattern):
        header: list[Cell] = []
        for line in group if pattern else []:
            row = [
                Cell(line.start() + cell.start(), line.start() + cell.end(), "", cell[0].strip(' *"'))
                for cell in re.finditer(pattern, line[0].rstrip())
            ]
            # The heading of the first column may be blank.
            tops = ["", *(top.text for top in header)][-len(row) :]
            if len(row) > 1 and len(row) - len(header) in (0, 1) and (len(header) > 1 or len(row) == len(header)):
                cells = [cell._replace(heading=top[:60]) for cell, top in zip(row, tops, strict=True)]
                yield Record(row[0].start, (header[0].start, header[0].text), cells)
            elif len(row) > len(header):
                header = row


def _in_lists(lines: list[re.Match[str]]) -> Iterator[Record]:
    """Bulleted items, and lines of fields: "Item: Lamp; Price: $40"."""
    collection = (0, "")
    for line in lines:
        fields = list(_FIELD.finditer(line[0])) if "; " in line[0] and len(line[0]) < 500 else []
        cells = [
            Cell(
                line.start() + found.start("value"), line.start() + found.end("value"), found["heading"], found["value"]
            )
            for found in fields
        ]
        if len(cells) > line[0].count(";") > 0:
            yield Record(line.start(), collection, cells)
        elif _BULLET.match(line[0]):
            yield Record(line.start(), collection)
        else:
            collection = line.end(), line[0][-80:]
