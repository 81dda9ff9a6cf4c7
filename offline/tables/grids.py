"""Records from rows of cells, which separated text and spreadsheets both give."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pinose.core.errors import InputError
from pinose.offline.tables.columns import Chosen, find_roles
from pinose.offline.tables.records import Record


@dataclass(frozen=True)
class GridRow:
    line: int
    cells: Sequence[str]
    problem: str | None = None

    @property
    def trimmed(self) -> list[str]:
        """The cells without the spaces around them, up to the last that holds anything."""
        cells = [cell.strip() for cell in self.cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    @property
    def width(self) -> int:
        return len(self.trimmed)


def grid_records(
    rows: Iterable[GridRow], header: GridRow, chosen: Chosen, tell: Callable[[str], None]
) -> Iterator[Record]:
    """The rows below the header. `tell` hears of any text that is passed over."""
    titles = header.trimmed
    names = _distinct_names(titles)
    try:
        roles = find_roles(titles, chosen)
    except InputError as error:
        raise InputError(f"line {header.line}: {error}") from None
    for row in rows:
        cells = row.trimmed
        if not cells or row.line == header.line or _is_markdown_frame(row, header):
            continue
        if row.line < header.line:
            tell(f"line {header.line} is read as the header, and the text above it as a title")
        elif cells == titles and len(titles) > 1:
            tell("a row that repeats the header, as in files that were joined, is left out")
        else:
            yield _record(row, names, roles)


def _distinct_names(titles: list[str]) -> list[str]:
    """An empty or repeated title gets its column's number."""
    names: dict[str, None] = {}
    given = set(titles)
    for number, title in enumerate(titles, 1):
        name = title
        while not name or name in names or (name != title and name in given):
            name = f"{name or 'column'}_{number}"
        names[name] = None
    return list(names)


def _is_markdown_frame(row: GridRow, header: GridRow) -> bool:
    """Whether it is the rule under a markdown table's header, or the fence after its rows."""
    if header.width == 1:
        return False
    is_rule = row.line == header.line + 1 and all(re.fullmatch(r"(?::?-{3,}:?)?", cell) for cell in row.trimmed)
    return is_rule or row.trimmed == ["```"]


def _record(row: GridRow, names: list[str], roles: Mapping[str, str]) -> Record:
    cells = dict(itertools.zip_longest(names, row.cells[: len(names)], fillvalue=""))
    problem = row.problem
    if row.width > len(names):
        cells[names[-1]] = ", ".join(row.cells[len(names) - 1 :])
        problem = problem or (
            f"the row has {row.width} cells and the header {len(names)}; quote a cell that holds the separator"
        )
    return Record(row.line, cells, roles, problem)
