"""Rows of cells from separated text and from spreadsheets, and where their header is."""

import csv
import datetime
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from pinose.core.errors import InputError
from pinose.offline.tables.records import NAMES, Record, find_roles, plain_name

HEADER_WITHIN = 30
SEPARATORS = ",\t;|"
LONGEST_CELL_LINES = 2000


@dataclass(frozen=True)
class GridRow:
    line: int
    cells: Sequence[str]
    problem: str | None = None


def known_names(cells: Iterable[str], chosen: Mapping[str, str]) -> int:
    names = set(itertools.chain(*NAMES.values(), map(plain_name, chosen.values())))
    return sum(plain_name(cell) in names for cell in cells)


def find_header(rows: Sequence[GridRow], chosen: Mapping[str, str]) -> GridRow | None:
    """The first row with the most known names. Anything above it is a title."""
    best = max(rows, key=lambda row: known_names(row.cells, chosen), default=None)
    return best if best and known_names(best.cells, chosen) else None


def separated_rows(file: TextIO, separator: str) -> Iterator[GridRow]:
    """A quote that is never closed spoils its own line only; `csv` alone would swallow the lines after it."""
    csv.field_size_limit(2**31 - 1)
    lines, put_back, number = iter(file), list[str](), 0

    def feed(taken: list[str]) -> Iterator[str]:
        while len(taken) < LONGEST_CELL_LINES and (line := put_back.pop() if put_back else next(lines, "")):
            taken.append(line)
            yield line.rstrip("\r\n \x1a") + "\n" if len(taken) == 1 and line.count('"') % 2 == 0 else line

    while True:
        taken: list[str] = []
        problem = None
        try:
            cells = next(csv.reader(feed(taken), delimiter=separator, skipinitialspace=True, strict=True), [])
        except csv.Error:
            put_back += reversed(taken[1:])
            del taken[1:]
            cells, problem = _loose_cells(taken[0].rstrip("\r\n"), separator)
        if not taken:
            return
        yield GridRow(number + 1, [cell.replace("\r\n", "\n") for cell in cells], problem)
        number += len(taken)


def _loose_cells(line: str, separator: str) -> tuple[list[str], str | None]:
    """A typed line, where a cell may start with a quotation: "Emma" is a novel."""
    if line.count('"') % 2:
        return line.split(separator), "a quotation mark is never closed"
    between = re.escape(separator)
    cells = re.findall(rf'(?:^|{between})((?:"[^"]*"|[^"{between}])*)', line)
    quoted = [re.fullmatch(r'\s*"((?:[^"]|"")*)"\s*', cell) for cell in cells]
    return [match[1].replace('""', '"') if match else cell for cell, match in zip(cells, quoted, strict=True)], None


def _shown(cell: Any) -> str:
    """A spreadsheet's cell as the text that it shows."""
    value, style = cell.value, cell.number_format or ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, int | float) and not isinstance(value, bool):
        decimals = len(match[1]) if (match := re.search(r"\.(0+)", style)) else 0
        if style.endswith("%"):
            return f"{value * 100:.{decimals}f}%"
        if decimals or re.fullmatch("0+", style):
            return f"{value:0{len(style) * (not decimals)}.{decimals}f}"
        return f"{value:.15g}"
    return "" if value is None else str(value).replace("_x000D_", "")


def sheet_rows(sheet: Any) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    return (GridRow(line, [_shown(cell) for cell in cells]) for line, cells in enumerate(sheet.iter_rows(), 1))


def column_names(header: GridRow, chosen: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """A different name for every column, and their roles."""
    given = [cell.strip() for cell in header.cells]
    while not given[-1]:
        given.pop()
    try:
        roles = find_roles(given, chosen)
    except InputError as error:
        raise InputError(f"line {header.line}: {error}") from None
    return [
        name if name and name not in given[:at] else f"{name or 'column'}_{at + 1}" for at, name in enumerate(given)
    ], roles


def grid_records(rows: Iterable[GridRow], header: GridRow, names: list[str], roles: dict[str, str]) -> Iterator[Record]:
    for row in rows:
        cells = [cell.strip() for cell in row.cells]
        # Joined files repeat their header, and markdown puts a rule under it or a fence after the rows.
        repeated = cells == [cell.strip() for cell in header.cells]
        rule = row.line == header.line + 1 and all(re.fullmatch(r"(?::?-{3,}:?)?", cell) for cell in cells)
        if row.line <= header.line or not any(cells) or repeated or rule or cells == ["```"]:
            continue
        values: dict[str, Any] = dict(itertools.zip_longest(names, row.cells[: len(names)], fillvalue=""))
        problem = row.problem
        if any(cells[len(names) :]):
            problem = (
                problem
                or f"the row has {len(cells)} cells and the header {len(names)}; quote a cell that holds the separator"
            )
            values[names[-1]] = ", ".join(row.cells[len(names) - 1 :])
        yield Record(row.line, values, roles, problem)
