"""Opens a user's file as records: CSV, TSV, JSON, JSON Lines, xlsx or plain text."""

import codecs
import dataclasses
import itertools
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO
from xml.etree.ElementTree import ParseError

from pinose.core.errors import InputError
from pinose.offline.tables import grids
from pinose.offline.tables.encodings import detect_encoding
from pinose.offline.tables.objects import json_records
from pinose.offline.tables.records import NAMES, Record

_Source = Callable[[], Iterator[Record]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows are read from the file as they are asked for, so a large one takes no more memory."""

    path: Path
    columns: list[str]
    roles: frozenset[str]
    row_count: int
    _source: _Source

    def __iter__(self) -> Iterator[Record]:
        return self._source()

    @contextmanager
    def blaming(self, record: Record) -> Iterator[None]:
        """Names the file and the line in an error about this record."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}, line {record.line}: {str(error).rstrip('.')}.") from None


@contextmanager
def open_table(
    path: Path,
    needs: Sequence[str],
    chosen: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
) -> Iterator[Table]:
    """`needs` are the roles that must have a column; the items of a plain list take the first of them.

    `chosen` maps roles to the columns that the user named.
    """
    named = {role: name for role, name in (chosen or {}).items() if name}
    with ExitStack() as stack:
        try:
            table = _survey(path, _source(stack, path, named, (*needs, "response")[0], encoding))
            for role in (*named, *needs):
                if role not in table.roles:
                    wanted = repr(named[role]) if role in named else f"for the {role} ({', '.join(NAMES[role][:4])})"
                    raise InputError(f"it has no column {wanted}; its columns are {', '.join(table.columns[:20])}")
        except (InputError, UnicodeError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (zipfile.BadZipFile, ParseError, KeyError, EOFError):
            raise InputError(f"Cannot read {path}: it is a damaged xlsx file, or another kind of archive.") from None
        yield table


def _survey(path: Path, source: _Source) -> Table:
    """One quick pass, so that a broken file is refused before any slow work."""
    columns: dict[str, None] = {}
    roles: set[str] = set()
    count, problem = 0, None
    for record in source():
        columns |= dict.fromkeys(record.cells)
        roles |= record.roles.keys()
        count += 1
        problem = problem or (record.problem and f"line {record.line}: {record.problem}")
    if not count or (problem and not roles):
        raise InputError(problem or "it has no rows")
    return Table(path, list(columns), frozenset(roles), count, source)


def _source(stack: ExitStack, path: Path, named: Mapping[str, str], bare: str, encoding: str | None) -> _Source:
    suffix = path.suffix.lower()
    if not path.is_file():  # A pipe can be read only once.
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
        with path.open("rb") as pipe, copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        path = copy
    raw = stack.enter_context(path.open("rb"))
    if raw.read(4) == b"PK\x03\x04":
        return _workbook(stack, raw, named)
    try:
        encoding = codecs.lookup(encoding).name if encoding else detect_encoding(path)
    except LookupError:
        raise InputError(f"there is no encoding called '{encoding}'") from None
    file = stack.enter_context(path.open(encoding=encoding, errors="surrogateescape", newline=""))

    def rewound() -> TextIO:
        file.seek(0)
        return file

    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(?:\{\s*"|\[\s*[{"])', file.read(4096)):
        return lambda: json_records(rewound(), named, bare)
    layouts = []
    for separator in grids.SEPARATORS:
        top = list(itertools.islice(grids.separated_rows(rewound(), separator), grids.HEADER_WITHIN))
        if header := grids.find_header(top, named):
            layouts.append((grids.known_names(header.cells, named), len(header.cells), separator, header))
    if not layouts:
        if suffix in (".csv", ".tsv"):
            raise _no_header(bare)
        return lambda: _list_items(rewound(), bare, 0, bare)
    _, width, separator, header = max(layouts, key=lambda layout: layout[:2])
    names, roles = grids.column_names(header, named)
    if width == 1:  # With one column, a comma is only a comma.
        return lambda: _list_items(rewound(), names[0], header.line, next(iter(roles)), suffix in (".csv", ".tsv"))
    return lambda: grids.grid_records(grids.separated_rows(rewound(), separator), header, names, roles)


def _no_header(role: str) -> InputError:
    return InputError(
        f"lines 1 to {grids.HEADER_WITHIN} hold no header with a column such as {', '.join(NAMES[role][:3])}; "
        f"add one, or name yours with --{role}-column"
    )


def _list_items(file: TextIO, name: str, after: int, role: str, quoted: bool = False) -> Iterator[Record]:
    if quoted:
        rows = grids.separated_rows(file, "\x1f")
    else:
        rows = (grids.GridRow(number, [line]) for number, line in enumerate(file, 1))
    for row in rows:
        if row.line > after and (text := "".join(row.cells).strip().strip("\ufeff\x1a")):
            yield Record(row.line, {name: text}, {role: name}, row.problem)


def _workbook(stack: ExitStack, raw: BinaryIO, named: Mapping[str, str]) -> _Source:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
        book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
    stack.callback(book.close)
    found = [
        (sheet, header)
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and (header := grids.find_header(list(itertools.islice(grids.sheet_rows(sheet), grids.HEADER_WITHIN)), named))
    ]
    if not found:
        raise _no_header("response")
    if len(found) > 1:
        titles = " and ".join(repr(sheet.title) for sheet, _ in found)
        raise InputError(f"the sheets {titles} each hold a table; save the one that you want as its own file")
    ((sheet, header),) = found
    names, roles = grids.column_names(header, named)
    return lambda: grids.grid_records(grids.sheet_rows(sheet), header, names, roles)
