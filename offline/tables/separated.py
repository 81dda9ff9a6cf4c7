"""Records from separated text, read by `csv`, or from a list with an item a line."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import IO

from pinose.offline.tables.columns import Columns
from pinose.offline.tables.headers import Row, Tell, find_header, no_header, records_below
from pinose.offline.tables.records import Record
from pinose.offline.tables.text import MARKS

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
"""For a file with one column, in which a comma is only a comma."""


def text_records(file: IO[str], may_be_list: bool, columns: Columns, tell: Tell) -> Iterator[Record]:
    """A table, by the separator that gives the first header of several columns, or else of one."""
    csv.field_size_limit(2**31 - 1)
    found = {separator: find_header(_rows(file, separator), columns, may_be_list) for separator in _SEPARATORS}
    headers = {separator: header for separator, header in found.items() if header}
    items = (Row(number, [line.strip()]) for number, line in enumerate(_lines(file), 1))
    if not headers and not may_be_list:
        raise no_header(columns.bare)
    if not headers:
        bare = columns.bare
        return (Record(row.line, {bare: row.cells[0]}, {bare: bare}) for row in items if row.width)

    def rank(separator: str) -> tuple[bool, int, int, int]:
        header = headers[separator]
        return header.width == 1, header.line, -header.known_names(columns), -len(header.cells)

    separator = min(headers, key=rank)
    if len(headers[separator].cells) > 1:
        return records_below(headers[separator], _rows(file, separator), columns, tell)
    return records_below(headers[separator], items if may_be_list else _rows(file, _NO_SEPARATOR), columns, tell)


def _lines(file: IO[str]) -> Iterator[str]:
    file.seek(0)
    for line in file:
        yield line.strip(MARKS)


def _rows(file: IO[str], separator: str) -> Iterator[Row]:
    """A quote that is never closed spoils its own line only; `csv` alone would swallow the lines after it."""
    lines, number = _lines(file), 1
    put_back: list[str] = []
    while True:
        for_csv, copies = itertools.tee(itertools.chain(put_back, lines))
        cells, count = _first_row(for_csv, separator)
        if not count:
            return
        taken, put_back = list(itertools.islice(copies, count)), []
        if cells is None:  # Its only fault may be spaces after a closing quote.
            cells, _ = _first_row([*taken[:-1], re.sub(rf'" +(?=[{separator}]|$)', '"', taken[-1])], separator)
        if cells is None:
            put_back = [taken.pop()] if count > 1 else []  # The line that showed the fault may begin a good row.
            yield from (_as_typed(at, line.rstrip("\n"), separator) for at, line in enumerate(taken, number))
        else:
            yield Row(number, cells)
        number += len(taken)


def _first_row(lines: Iterable[str], separator: str) -> tuple[list[str] | None, int]:
    """Its cells, or None if it is not strict CSV, and how many lines were read."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader, []), reader.line_num
    except csv.Error:
        return None, reader.line_num


def _as_typed(number: int, line: str, separator: str) -> Row:
    """A line in which a cell starts with a quotation: "Emma" is a novel."""
    cell = rf'[{separator}] *(?:"((?:[^"]|"")*+)" *(?=[{separator}]|$)|([^{separator}]*))'
    cells = [quoted.replace('""', '"') or typed for quoted, typed in re.findall(cell, f"{separator}{line}")]
    return Row(number, cells, "a quotation mark is never closed" if line.count('"') % 2 else None)
