"""Writes rows in the format that a file's name asks for. No cell ever becomes a formula."""

import csv
import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pinose.core.errors import InputError
from pinose.core.files import Output, replacing
from pinose.offline.progress import say
from pinose.offline.tables.cells import as_text

Rows = Iterable[Mapping[str, Any]]

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
XLSX_CELL_CHARACTERS = 32_767
XLSX_ROWS = 1_048_575
"""Below the header."""

_XLSX_DIGITS = 15
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_format(path: Path | None, row_count: int = 0) -> None:
    """Refuses a name with an unknown ending, or a format that cannot hold this many rows."""
    if path is None:
        return
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".xlsx" and row_count > XLSX_ROWS:
        raise InputError(f"Cannot write {path}: a sheet holds {XLSX_ROWS:,} rows. Write CSV or JSON Lines.")


def write_table(output: Output | None, columns: Sequence[str], rows: Rows) -> None:
    """Writes the rows to the file, or without one as JSON Lines on standard output.

    If making them fails or is interrupted, those so far are kept as a well-formed file, and a line says where.
    """
    if output is None:
        for row in rows:
            sys.stdout.buffer.write(json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
            sys.stdout.buffer.flush()
        return
    path, row_count, fault = output.path, 0, None

    def until_a_fault() -> Iterator[Mapping[str, Any]]:
        nonlocal row_count, fault
        try:
            for row in rows:
                row_count += 1
                yield row
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            fault = error

    with output.replacing() as partial:
        write = _write_workbook if path.suffix.lower() == ".xlsx" else _write_text
        write(partial, path, columns, until_a_fault())
        if fault and row_count and partial.is_file():
            others = (path.with_suffix(f".partial-{number}{path.suffix}") for number in itertools.count(1))
            kept = next(name for name in itertools.chain([path], others) if not name.exists())
            with replacing(kept, [*output.inputs, path]) as target:
                partial.rename(target)
            say(f"Stopped after row {row_count}. The rows so far are in {kept}.")
        if fault:
            raise fault


def _write_text(target: Path, name: Path, columns: Sequence[str], rows: Rows) -> None:
    separator = {".csv": ",", ".tsv": "\t"}.get(name.suffix.lower())
    lines = (json.dumps(row, ensure_ascii=False) for row in rows)
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    with target.open(
        "w", encoding="utf-8-sig" if separator else "utf-8", errors="backslashreplace", newline=""
    ) as file:
        if separator:
            writer = csv.writer(file, delimiter=separator)
            writer.writerow(map(_inert, columns))
            writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
        elif name.suffix.lower() == ".json":
            file.write("[")
            file.writelines(f"{',' if number else ''}\n{line}" for number, line in enumerate(lines))
            file.write("\n]\n")
        else:
            file.writelines(f"{line}\n" for line in lines)


def _inert(value: object) -> str:
    """A cell's text, marked with ' if a spreadsheet would run it as a formula."""
    text = as_text(value)
    starts_like_formula = re.match(r"\s*[=+\-@]|[\t\r]", text)
    is_number = re.fullmatch(r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?", text)
    return f"'{text}" if starts_like_formula and not is_number else text


def _write_workbook(target: Path, name: Path, columns: Sequence[str], rows: Rows) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    cut_places: list[str] = []

    def cell(value: object, place: str) -> object:
        if value is None or (isinstance(value, int | float) and abs(value) < 10**_XLSX_DIGITS):
            return value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))  # As Excel spells them.
        units = text.encode("utf-16-le")  # Excel counts an emoji as two characters.
        if len(units) > 2 * XLSX_CELL_CHARACTERS:
            cut_places.append(place)
            text = units[: 2 * (XLSX_CELL_CHARACTERS - 1)].decode("utf-16-le", "ignore") + "…"
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "s"
        return typed

    for number, row in enumerate(itertools.chain([{column: column for column in columns}], rows), 1):
        sheet.append([cell(row.get(column), f"row {number}, column {column[:40]!r}") for column in columns])
    book.save(target)
    if cut_places:
        others = f" and {len(cut_places) - 1} more" if len(cut_places) > 1 else ""
        say(
            f"{name}: the cell at {cut_places[0]}{others} had to be cut to the {XLSX_CELL_CHARACTERS:,} "
            "characters that xlsx holds. CSV and JSON Lines keep a cell whole."
        )
