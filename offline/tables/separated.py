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
    lines = _lines(file)
    number, last_failure = 1, 0  # A quote left open before that line would fail there again, so it is not followed.
    while True:
        lines, ahead = itertools.tee(lines)
        cells, count = _first_row(itertools.islice(ahead, 1) if number < last_failure else ahead, separator)
        if not count:
            return
        lines, again = itertools.tee(lines)
        taken = list(itertools.islice(again, count))
        if cells is None:  # Its only fault may be spaces after a closing quote.
            unpadded = re.sub(rf'" +(?=[{separator}]|$)', '"', taken[-1])
            cells, _ = _first_row([*taken[:-1], unpadded], separator)
        if cells is None:
            last_failure, count = max(last_failure, number + count - 1), 1
        yield _as_typed(number, taken[0].rstrip("\n"), separator) if cells is None else Row(number, cells)
        next(itertools.islice(lines, count - 1, None))
        number += count


def _first_row(lines: Iterable[str], separator: str) -> tuple[list[str] | None, int]:
    """Its cells, or None if it is not strict CSV, and how many lines were read."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader, []), reader.line_num
    except csv.Error:
        return None, reader.line_num


def _as_typed(number: int, line: str, separator: str) -> Row:
    """A line in which a cell starts with a quotation: "Emma" is a novel."""
    cell = rf'[{separator}](?: *"((?:[^"]|"")*+)" *(?=[{separator}]|$)|([^{separator}]*))'
    cells = [quoted.replace('""', '"') or typed for quoted, typed in re.findall(cell, f"{separator}{line}")]
    return Row(number, cells, "a quotation mark is never closed" if line.count('"') % 2 else None)
