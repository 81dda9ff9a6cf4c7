"""Records from an xlsx workbook, read by openpyxl, with each cell as it is shown."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from xlfmt import format_value

from pinose.core.errors import InputError
from pinose.offline.tables.columns import Columns
from pinose.offline.tables.headers import Row, Tell, find_header, no_header, records_below
from pinose.offline.tables.records import Record

MOST_MEGABYTES = 128
MOST_COLUMNS = 1000
MOST_CHARACTERS = 1_000_000

_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
"""These two built-in formats follow the reader's country, which the file does not name."""


def sheet_records(file: IO[bytes], columns: Columns, tell: Tell) -> Iterator[Record]:
    """The rows of the one visible sheet that has a header."""
    import openpyxl

    with _naming_damage(), warnings.catch_warnings(action="ignore"):  # About styles and extensions that it lacks.
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MOST_MEGABYTES * 10**6:
            raise InputError(f"it unpacks to more than {MOST_MEGABYTES} MB; save it as CSV")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    headers = {sheet.title: header for sheet in visible if (header := find_header(_rows(sheet), columns))}
    if not headers:
        raise no_header(columns.bare)
    if len(headers) > 1:
        raise InputError(f"the sheets {' and '.join(map(repr, headers))} each hold a table; save one as its own file")
    title, header = headers.popitem()
    return records_below(header, _rows(book[title]), columns, tell)


@contextmanager
def _naming_damage() -> Iterator[None]:
    """A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl, with errors of any type."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        raise InputError(
            "it is a damaged xlsx file, or another kind of archive; save it again as xlsx or CSV"
        ) from None


def _rows(sheet: Any) -> Iterator[Row]:
    """Only the stored cells are visited. `iter_rows` also makes up each one between them, which can be billions."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    with _naming_damage(), sheet._get_source() as source:
        for line, cells in WorkSheetParser(source, sheet._shared_strings, data_only=True).parse():
            filled = (ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] not in (None, ""))
            shown = {cell.column: _shown(cell, sheet.parent.epoch) for cell in filled}
            width = max(shown, default=0)
            if width > MOST_COLUMNS:
                raise InputError(
                    f"row {line} of {sheet.title!r} has more than {MOST_COLUMNS:,} columns; save it as CSV"
                )
            yield Row(line, [shown.get(column, "") for column in range(1, width + 1)])


def _shown(cell: Any, epoch: Any) -> str:
    from openpyxl.utils.datetime import from_excel

    value, style = cell.value, _LOCAL_DATES.get(cell.number_format, cell.number_format)
    if isinstance(value, str):
        if len(value) > MOST_CHARACTERS:
            raise InputError(f"the cell {cell.coordinate} has more than {MOST_CHARACTERS:,} characters")
        return value.replace("_x000D_", "")
    if type(value) in (int, float) and style.lower() in ("general", "@"):  # The column's width sets what is seen.
        return f"{value:.15g}"
    shown = format_value(value, style, date1904=epoch.year == 1904).strip()
    if set(shown) == {"#"}:  # Excel cannot show a date before 1900, which other programs store.
        return str(from_excel(value, epoch) if -693_594 < value < 0 else value).removesuffix(" 00:00:00")
    return str(shown)
