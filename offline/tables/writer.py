"""Writes rows in the format that a file's name asks for. No cell ever becomes a formula."""

import csv
import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TextIO

from pinose.core.errors import InputError
from pinose.core.files import Output, replacing
from pinose.offline.progress import say
from pinose.offline.tables.cells import as_text

Write = Callable[[Mapping[str, Any]], object]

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


@contextmanager
def open_output(output: Output | None, columns: Sequence[str]) -> Iterator[Write]:
    """Gives a function that writes a row: to the file, or without one as JSON Lines on standard output.

    If the block fails or is interrupted, the rows so far are kept as a well-formed file, and a line says where.
    """
    if output is None:
        yield _print_row
        return
    path = output.path
    row_count = 0
    with output.replacing() as partial:
        try:
            with _open_format(partial, path, columns) as write:

                def write_and_count(row: Mapping[str, Any]) -> None:
                    nonlocal row_count
                    write(row)
                    row_count += 1

                yield write_and_count
        except BaseException:
            if row_count and partial.is_file():
                kept = _unused_name(path)
                with replacing(kept, [*output.inputs, path]) as target:
                    partial.rename(target)
                say(f"Stopped after row {row_count}. The rows so far are in {kept}.")
            raise


def _unused_name(path: Path) -> Path:
    """The path itself, unless an unfinished file would then replace an earlier run's."""
    others = (path.with_suffix(f".partial-{number}{path.suffix}") for number in itertools.count(1))
    return next(name for name in itertools.chain([path], others) if not name.exists())


def _open_format(target: Path, name: Path, columns: Sequence[str]) -> AbstractContextManager[Write]:
    match name.suffix.lower():
        case ".xlsx":
            return _workbook(target, name, columns)
        case ".csv":
            return _separated(target, columns, ",")
        case ".tsv":
            return _separated(target, columns, "\t")
        case ".json":
            return _array(target)
        case _:
            return _json_lines(target)


def _open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")


def _json(row: Mapping[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False)


def _print_row(row: Mapping[str, Any]) -> None:
    sys.stdout.buffer.write(_json(row).encode(errors="backslashreplace") + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def _json_lines(path: Path) -> Iterator[Write]:
    with _open_text(path) as file:
        yield lambda row: file.write(_json(row) + "\n")


@contextmanager
def _array(path: Path) -> Iterator[Write]:
    separators = itertools.chain(["\n"], itertools.repeat(",\n"))
    with _open_text(path) as file:
        file.write("[")
        try:
            yield lambda row: file.write(next(separators) + _json(row))
        finally:
            file.write("\n]\n")


@contextmanager
def _separated(path: Path, columns: Sequence[str], separator: str) -> Iterator[Write]:
    # Excel reads the file as UTF-8 only if it starts with a byte order mark.
    with _open_text(path, "utf-8-sig") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(_inert, columns))
        yield lambda row: writer.writerow(_inert(row.get(column)) for column in columns)


def _inert(value: object) -> str:
    """A cell's text, marked with ' if a spreadsheet would run it as a formula."""
    text = as_text(value)
    starts_like_formula = re.match(r"\s*[=+\-@]|[\t\r]", text)
    is_number = re.fullmatch(r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?", text)
    return f"'{text}" if starts_like_formula and not is_number else text


@contextmanager
def _workbook(path: Path, name: Path, columns: Sequence[str]) -> Iterator[Write]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    row_numbers = itertools.count(1)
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

    def write(row: Mapping[str, Any]) -> None:
        number = next(row_numbers)
        sheet.append([cell(row.get(column), f"row {number}, column {column[:40]!r}") for column in columns])

    write({column: column for column in columns})
    try:
        yield write
    finally:
        book.save(path)
        if cut_places:
            others = f" and {len(cut_places) - 1} more" if len(cut_places) > 1 else ""
            say(
                f"{name}: the cell at {cut_places[0]}{others} had to be cut to the {XLSX_CELL_CHARACTERS:,} "
                "characters that xlsx holds. CSV and JSON Lines keep a cell whole."
            )
