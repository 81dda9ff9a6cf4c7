"""Rows of cells from separated text, read by `csv`."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

from pinose.offline.tables.grids import GridRow

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"
"""Stands for the separator of a file with one column, in which a comma is only a comma."""


class _Lines:
    """A file's lines, of which those taken for the current row can be put back."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._unread = iter(lines)
        self._put_back: deque[str] = deque()
        self.taken: list[str] = []

    def take(self, only_one: bool) -> Iterator[str]:
        """Starts a row, and yields lines for as long as they are asked for."""
        self.taken = []
        while line := self._put_back.popleft() if self._put_back else next(self._unread, ""):
            self.taken.append(line)
            yield line
            if only_one:
                return

    def keep_only_the_first(self) -> None:
        self._put_back.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def separated_rows(text_lines: Iterable[str], separator: str) -> Iterator[GridRow]:
    """A quote that is never closed spoils its own line only; `csv` alone would swallow the lines after it."""
    csv.field_size_limit(2**31 - 1)
    lines = _Lines(text_lines)
    number = 1
    last_failure = 0  # A quote left open before this line would fail there again, so it is not followed.
    while True:
        reader = csv.reader(lines.take(number < last_failure), delimiter=separator, skipinitialspace=True, strict=True)
        cells: list[str] | None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _padded_cells(lines.taken, separator)
        if cells is None:
            last_failure = max(last_failure, number + len(lines.taken) - 1)
            lines.keep_only_the_first()
            yield _typed_row(number, lines.taken[0].rstrip("\r\n"), separator)
        else:
            yield GridRow(number, [cell.replace("\r\n", "\n") for cell in cells])
        number += len(lines.taken)


def _padded_cells(lines: list[str], separator: str) -> list[str] | None:
    """A row of several lines whose only fault is spaces after a closing quote; None for any other."""
    if len(lines) == 1:
        return None
    last = re.sub(rf'" +(?={re.escape(separator)}|\s*$)', '"', lines[-1])
    try:
        return next(csv.reader([*lines[:-1], last], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _typed_row(number: int, line: str, separator: str) -> GridRow:
    """A line that is not strict CSV, as when a cell starts with a quotation: "Emma" is a novel."""
    as_typed = line.split(separator)
    if line.count('"') % 2:
        return GridRow(number, as_typed, "a quotation mark is never closed")
    unquoted = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    if len(unquoted) != len(as_typed):
        return GridRow(number, unquoted)
    cells = [
        bare if re.fullmatch(r'\s*"(?:[^"]|"")*"\s*', typed) else typed
        for typed, bare in zip(as_typed, unquoted, strict=True)
    ]
    return GridRow(number, cells)
