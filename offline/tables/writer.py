"""Writes rows in the format that a file's name asks for. No cell ever becomes a formula."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pinose.core.errors import InputError
from pinose.core.files import replacing
from pinose.offline.tables.cells import as_text

Write = Callable[[Mapping[str, Any]], object]

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
XLSX_CELL_CHARACTERS = 32_767


def check_format(path: Path | None) -> None:
    if path and path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(SUFFIXES)}.")


@contextmanager
def open_output(path: Path | None, columns: Sequence[str]) -> Iterator[Write]:
    """JSON Lines on standard output if there is no path. A file appears only once it is whole."""
    check_format(path)
    if path is None:
        yield lambda row: sys.stdout.buffer.write(_json(row).encode(errors="backslashreplace") + b"\n")
        return
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".xlsx":
            yield from _workbook(partial, columns)
            return
        # Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
        encoding = "utf-8-sig" if suffix in (".csv", ".tsv") else "utf-8"
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            if suffix in (".csv", ".tsv"):
                writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
                writer.writerow(map(_inert, columns))
                yield lambda row: writer.writerow(_inert(row.get(name)) for name in columns)
            elif suffix == ".json":
                yield from _array(file)
            else:
                yield lambda row: file.write(_json(row) + "\n")


def _json(row: Mapping[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False)


def _inert(value: object) -> str:
    text = as_text(value)
    risky = re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?", text)
    return f"'{text}" if risky else text


def _array(file: TextIO) -> Iterator[Write]:
    file.write("[")
    yield lambda row: file.write(("\n" if file.tell() == 1 else ",\n") + _json(row))
    file.write("\n]\n")


def _workbook(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        # XML cannot hold these characters; this is how Excel spells them.
        text = re.sub(
            r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]",
            lambda one: f"_x{ord(one[0]):04X}_",
            as_text(value),
        )
        if len(text) > XLSX_CELL_CHARACTERS:
            raise InputError(
                f"A cell is longer than the {XLSX_CELL_CHARACTERS} characters that xlsx holds. Write CSV or JSON Lines."
            )
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"
        return made

    sheet.append([cell(name) for name in columns])
    yield lambda row: sheet.append([cell(row.get(name)) for name in columns])
    book.save(path)
