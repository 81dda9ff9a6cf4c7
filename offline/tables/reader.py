"""Opens a user's file as records: CSV, TSV, JSON, JSON Lines, xlsx or plain text."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pinose.core.errors import InputError
from pinose.offline.progress import say
from pinose.offline.tables.columns import NAMES, Columns
from pinose.offline.tables.objects import json_records
from pinose.offline.tables.records import Record
from pinose.offline.tables.separated import text_records
from pinose.offline.tables.sheets import sheet_records
from pinose.offline.tables.text import MARKS, decoded, naming, open_seekable

_JSON_START = re.compile(rf'[\s{MARKS}]*(\{{\s*"|\[\s*[{{"])')


class Table:
    """A file's rows. Each loop over it reads the file anew, so loops cannot overlap."""

    def __init__(self, path: Path, read: Callable[[], Iterator[Record]]) -> None:
        """Makes one quick pass, so that a broken file is refused before any slow work."""
        self.path, self._read, self.row_count = path, read, 0
        self.roles: set[str] = set()
        """The roles that have a column. A file of chats has `messages`, and need not have `response`."""
        columns: dict[str, None] = {}
        first_problem = None
        for record in read():
            self.row_count += 1
            columns |= dict.fromkeys(record.cells)
            self.roles |= record.roles.keys()
            if record.problem:
                first_problem = first_problem or f"{record.place}: {record.problem}"
            elif "messages" not in self.roles and record.asks_in_a_chat:
                self.roles.add("messages")
        if not self.row_count or (first_problem and not self.roles):
            raise InputError(first_problem or "it has no rows")
        self.columns = list(columns)

    def __iter__(self) -> Iterator[Record]:
        return itertools.islice(self._read(), self.row_count)  # A log may have grown since.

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
    columns = Columns({**dict.fromkeys(ignored), **named}, bare=needs[0] if needs else "response")
    with ExitStack() as stack:
        with naming(path):
            table = Table(path, _reader(stack, path, columns, encoding))
            _check_roles(table, needs, named)
        yield table


def _reader(stack: ExitStack, path: Path, columns: Columns, encoding: str | None) -> Callable[[], Iterator[Record]]:
    """A function that reads the records from the start, in whichever format the file is."""
    tell = functools.cache(lambda note: say(f"{path}: {note}."))
    file = stack.enter_context(open_seekable(path))
    if file.read(4) == b"PK\x03\x04":
        return lambda: sheet_records(file, columns, tell)
    file.seek(0)
    text, suffix = stack.enter_context(decoded(file, path, encoding)), path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text.read(8192)):
        return lambda: json_records(text, columns)
    return lambda: text_records(text, suffix not in (".csv", ".tsv"), columns, tell)


def _check_roles(table: Table, needs: Sequence[str], named: Mapping[str, str]) -> None:
    present = f"its columns are {', '.join(table.columns[:20])}"
    for role, name in named.items():
        if role not in table.roles:
            raise InputError(f"it has no column {name!r}; {present}")
    for role in needs:
        if role not in table.roles and not (role == "response" and "messages" in table.roles):
            raise InputError(f"it has no column for the {role} ({', '.join(NAMES[role][:4])}); {present}")
