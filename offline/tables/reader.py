"""Opens a user's file as records: CSV, TSV, JSON, JSON Lines, xlsx or plain text."""

import dataclasses
import functools
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pinose.core.errors import InputError
from pinose.offline.progress import say
from pinose.offline.tables.cells import as_list, clean_text, is_chat
from pinose.offline.tables.columns import NAMES, Chosen
from pinose.offline.tables.grids import GridRow, grid_records
from pinose.offline.tables.headers import ROWS_SEEN, find_header, known_names, no_header
from pinose.offline.tables.objects import json_source
from pinose.offline.tables.records import Record
from pinose.offline.tables.separated import NO_SEPARATOR, SEPARATORS, separated_rows
from pinose.offline.tables.sheets import open_sheet, sheet_rows
from pinose.offline.tables.text import TextFile, text_file

_Source = Callable[[], Iterator[Record]]
_Tell = Callable[[str], None]

_ZIP_START = b"PK\x03\x04"
_BINARY_STARTS = (_ZIP_START, b"\xd0\xcf\x11\xe0", b"%PDF", b"PAR1", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff")
"""zip and docx, xls and doc, PDF, Parquet, gzip, PNG and JPEG."""
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")
_MOST_CONTROL_CHARACTERS = 32
_JSON_START = re.compile(r'\{\s*"|\[\s*[{"]')


@dataclasses.dataclass(frozen=True)
class Table:
    """A file's rows, which are read as they are asked for."""

    path: Path
    columns: list[str]
    roles: frozenset[str]
    """The roles that have a column. A file of chats has `messages`, and need not have `response`."""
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
            raise InputError(f"{self.path}, {record.place}: {str(error).rstrip('.')}.") from None


@contextmanager
def open_table(
    path: Path,
    needs: Sequence[str],
    chosen: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    ignored: Collection[str] = (),
) -> Iterator[Table]:
    """Checks the whole file, and says once on standard error what it had to guess or pass over.

    `needs` are the roles that must have a column; the items of a plain list take the first of them. Chats meet a
    need for `response`, so read rows with `Record.request`. `chosen` maps roles to the columns that the user named.
    The `ignored` roles get no column.
    """
    named = {role: name for role, name in (chosen or {}).items() if name}
    columns: Chosen = {**dict.fromkeys(ignored), **named}
    bare = needs[0] if needs else "response"
    with ExitStack() as stack:
        with _reading(path) as tell:
            table = _survey(path, _source(stack, path, columns, bare, encoding, tell))
            _check_roles(table, needs, named)
        yield table


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, decoded as a table's would be."""
    with ExitStack() as stack, _reading(path) as tell:
        copy = _rereadable(stack, path)
        text = "".join(_plain_text(copy, encoding, tell, "plain text").lines())
        return clean_text(text.replace("\r\n", "\n"), "document")


@contextmanager
def _reading(path: Path) -> Iterator[_Tell]:
    """Names the file in any error, and gives a function that prints each different note on it once."""
    try:
        yield functools.cache(lambda note: say(f"{path}: {note}."))
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}; name its encoding with --encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _survey(path: Path, source: _Source) -> Table:
    """One quick pass, so that a broken file is refused before any slow work."""
    columns: dict[str, None] = {}
    roles: set[str] = set()
    row_count = 0
    first_problem = None
    for record in source():
        row_count += 1
        columns |= dict.fromkeys(record.cells)
        roles |= record.roles.keys()
        if record.problem:
            first_problem = first_problem or f"{record.place}: {record.problem}"
        elif "messages" not in roles and is_chat(as_list(record.value("question"))):
            roles.add("messages")
    if not row_count or (first_problem and not roles):
        raise InputError(first_problem or "it has no rows")
    return Table(path, list(columns), frozenset(roles), row_count, source)


def _check_roles(table: Table, needs: Sequence[str], named: Mapping[str, str]) -> None:
    present = f"its columns are {', '.join(table.columns[:20])}"
    for role, name in named.items():
        if role not in table.roles:
            raise InputError(f"it has no column {name!r}; {present}")
    for role in needs:
        is_in_chats = role == "response" and "messages" in table.roles
        if role not in table.roles and not is_in_chats:
            raise InputError(f"it has no column for the {role} ({', '.join(NAMES[role][:4])}); {present}")


def _source(stack: ExitStack, path: Path, chosen: Chosen, bare: str, encoding: str | None, tell: _Tell) -> _Source:
    """A function that reads the records from the start, in whichever format the file is."""
    suffix = path.suffix.lower()
    path = _rereadable(stack, path)
    raw = stack.enter_context(path.open("rb"))
    if raw.read(4) == _ZIP_START:
        sheet, header = stack.enter_context(open_sheet(raw, chosen, bare))
        return lambda: grid_records(sheet_rows(sheet), header, chosen, tell)
    file = _plain_text(path, encoding, tell, "xlsx, CSV or JSON Lines")
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(file.start()):
        return json_source(file, chosen, bare)
    return _text_source(file, suffix in (".csv", ".tsv"), chosen, bare, tell)


def _plain_text(path: Path, encoding: str | None, tell: _Tell, readable_formats: str) -> TextFile:
    """The file as text, unless it is a document, an archive or an image."""
    with path.open("rb") as raw:
        signature = raw.read(4)
    if signature.startswith(_BINARY_STARTS):
        raise InputError(f"it is not a text file; save it as {readable_formats}")
    file = text_file(path, encoding, tell)
    if len(_CONTROL_CHARACTER.findall(file.start()[:4096])) > _MOST_CONTROL_CHARACTERS:
        raise InputError(f"it is not a text file, or not in {file.encoding}; save it as {readable_formats}")
    return file


def _rereadable(stack: ExitStack, path: Path) -> Path:
    """The file itself, or a copy of a pipe, which can be read only once."""
    if path.is_file():
        return path
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    with path.open("rb") as pipe, copy.open("wb") as target:
        shutil.copyfileobj(pipe, target)
    return copy


def _text_source(file: TextFile, is_csv: bool, chosen: Chosen, bare: str, tell: _Tell) -> _Source:
    """A table if it has a header; otherwise, unless it is named as CSV, an item a line."""
    layout = _layout(file, chosen, may_be_list=not is_csv)
    if layout is None and is_csv:
        raise no_header(bare)
    if layout is None:
        return lambda: (Record(row.line, {bare: row.cells[0]}, {bare: bare}) for row in _lines(file))
    separator, header = layout
    if len(header.cells) > 1:
        return lambda: grid_records(separated_rows(file.lines(), separator), header, chosen, tell)
    if is_csv:
        return lambda: grid_records(separated_rows(file.lines(), NO_SEPARATOR), header, chosen, tell)
    return lambda: grid_records(_lines(file), header, chosen, tell)


def _layout(file: TextFile, chosen: Chosen, may_be_list: bool) -> tuple[str, GridRow] | None:
    """The separator that gives the first header of several columns, or else of one, and that header."""
    layouts = []
    for separator in SEPARATORS:
        filled = (row for row in separated_rows(file.lines(), separator) if row.width)
        top = list(itertools.islice(filled, ROWS_SEEN))
        if header := find_header(top, chosen, may_be_list):
            layouts.append((separator, header))

    def rank(layout: tuple[str, GridRow]) -> tuple[bool, int, int, int]:
        header = layout[1]
        return header.width == 1, header.line, -known_names(header, chosen), -len(header.cells)

    return min(layouts, key=rank, default=None)


def _lines(file: TextFile) -> Iterator[GridRow]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield GridRow(number, [line.strip()])
