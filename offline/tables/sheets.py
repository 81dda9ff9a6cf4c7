"""Records from an xlsx workbook, read by openpyxl."""

import datetime
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from pinose.core.errors import InputError
from pinose.offline.tables.columns import Chosen
from pinose.offline.tables.grids import GridRow
from pinose.offline.tables.headers import ROWS_SEEN, find_header, no_header


@contextmanager
def _damage_named(place: str) -> Iterator[None]:
    """A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl, with errors of any type."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            yield
    except Exception:
        raise InputError(f"{place}; open it in a spreadsheet and save it again as xlsx or CSV") from None


@contextmanager
def open_sheet(file: BinaryIO, chosen: Chosen, role: str) -> Iterator[tuple[Any, GridRow]]:
    """The one visible sheet that has a header, and that header. `role` is the column to ask for if none has."""
    import openpyxl

    with _damage_named("it is a damaged xlsx file, or another kind of archive"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    try:
        tables = []
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                continue
            top = list(itertools.islice(sheet_rows(sheet), ROWS_SEEN))
            if header := find_header(top, chosen):
                tables.append((sheet, header))
        if not tables:
            raise no_header(role)
        if len(tables) > 1:
            titles = " and ".join(repr(sheet.title) for sheet, _ in tables)
            raise InputError(f"the sheets {titles} each hold a table; save the one that you want as its own file")
        yield tables[0]
    finally:
        book.close()


def sheet_rows(sheet: Any) -> Iterator[GridRow]:
    """Each row's cells, as the text that they show."""
    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    rows = iter(sheet.iter_rows())
    for line in itertools.count(1):
        with _damage_named(f"the sheet {sheet.title!r} is damaged at or after row {line}"):
            cells = next(rows, None)
            shown = [_shown(cell) for cell in cells or ()]
        if cells is None:
            return
        yield GridRow(line, shown)


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _shown_number(value, cell.number_format or "")
    return "" if value is None else str(value).replace("_x000D_", "")


def _shown_number(value: float, style: str) -> str:
    """Keeps what a number format adds to the meaning: a per cent sign, decimals and leading zeros."""
    fraction = re.search(r"\.(0+)", style)
    decimals = len(fraction[1]) if fraction else 0
    if style.endswith("%"):
        return f"{value * 100:.{decimals}f}%"
    if decimals:
        return f"{value:.{decimals}f}"
    if re.fullmatch("0+", style):
        return f"{value:0{len(style)}.0f}"
    return f"{value:.15g}"
