"""Finds the header among rows of cells, which separated text and spreadsheets both give, and reads the rows below."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence

from pinose.core.errors import InputError
from pinose.offline.tables.columns import NAMES, USUAL_NAMES, Columns, plain_name
from pinose.offline.tables.records import Record

HEADER_WITHIN = 30
Tell = Callable[[str], None]


class Row:
    """`trimmed` has the cells without the spaces around them, up to the last that holds anything."""

    def __init__(self, line: int, cells: Sequence[str], problem: str | None = None) -> None:
        self.line, self.cells, self.problem = line, cells, problem
        self.width = max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)
        self.trimmed = [cell.strip() for cell in cells[: self.width]]

    def known_names(self, columns: Columns) -> int:
        """How many different column names of ours, or of the user's choosing, it holds."""
        usual = {plain_name(cell) for cell in self.trimmed if not cell.endswith((".", "!"))} & USUAL_NAMES
        return len(usual | (columns.own_names & set(map(plain_name, self.trimmed))))

    @property
    def ends_a_sentence(self) -> bool:
        """A full stop after one word may be a name's, as in `No.`."""
        return self.trimmed[-1].endswith((".", "!")) and " " in self.trimmed[-1]


def find_header(rows: Iterable[Row], columns: Columns, may_be_list: bool = False) -> Row | None:
    """The first row that can be a header. `may_be_list` says that the file could be sentences, one to a line."""
    top = list(itertools.islice((row for row in rows if row.width), HEADER_WITHIN + 10))
    candidates = [at for at in range(len(top[:HEADER_WITHIN])) if _can_be_header(top, at, columns, may_be_list)]
    for at in candidates:
        if not any(_is_title(top[at], top[later], top[later + 1 :]) for later in candidates if later > at):
            return top[at]
    return None


def no_header(role: str) -> InputError:
    return InputError(
        f"lines 1 to {HEADER_WITHIN} hold no header with a column such as {', '.join(NAMES[role][:3])}; "
        f"add one, or name yours with --{role}-column"
    )


def _can_be_header(rows: Sequence[Row], at: int, columns: Columns, may_be_list: bool) -> bool:
    row, above, below = rows[at], rows[:at], rows[at + 1 :]
    known = row.known_names(columns)
    is_setting = row.width > 1 and row.trimmed[0].endswith(":") and not row.trimmed[-1].endswith(":")  # Prompt:, v2
    if not known or is_setting or (may_be_list and _is_prose(row, below, known)):
        return False
    if not above or known > 1:
        return True
    # One known name further down may be a cell of data. A header is wider than its title, or set apart from it.
    is_set_apart = row.line - above[-1].line > (below[0].line - row.line if below else HEADER_WITHIN)
    return is_set_apart or all(other.width < row.width for other in above) or (row.width == 1 and not may_be_list)


def _is_prose(row: Row, below: Sequence[Row], known: int) -> bool:
    """Whether it is a sentence whose commas happen to set off one of our names."""
    if known == sum(map(bool, row.trimmed)):
        return False
    has_a_phrase = any(len(cell.split()) > 3 for cell in row.trimmed)
    lacks_columns = not below or statistics.median_high(len(other.cells) for other in below) < row.width
    return row.ends_a_sentence or has_a_phrase + lacks_columns >= min(known, 2)


def _is_title(row: Row, later: Row, below: Sequence[Row]) -> bool:
    """Whether a row, such as a lone `Answers`, is too narrow for the table that a later row heads."""
    data = [other for other in below if not USUAL_NAMES.issuperset(map(plain_name, other.trimmed))]
    wider = sum(other.width > row.width for other in data)
    return later.width > row.width and not later.ends_a_sentence and 2 * wider >= max(len(below), 1)


def records_below(header: Row, rows: Iterable[Row], columns: Columns, tell: Tell) -> Iterator[Record]:
    """`tell` hears of any text that is passed over."""
    names: list[str] = []
    for number, title in enumerate(header.trimmed, 1):
        name = title
        while not name or name in names:  # An empty or repeated title gets its column's number.
            name = f"{name or 'column'}_{number}"
        names.append(name)
    try:
        roles = columns.roles(*header.trimmed)
    except InputError as error:
        raise InputError(f"line {header.line}: {error}") from None
    for row in rows:
        is_markdown_rule = row.line == header.line + 1 and re.fullmatch(r"[:-]{6,}", "".join(row.trimmed))
        if not row.width or row.line == header.line or is_markdown_rule or row.trimmed == ["```"]:
            continue
        if row.line < header.line:
            tell(f"line {header.line} is read as the header, and the text above it as a title")
        elif row.trimmed == header.trimmed and header.width > 1:
            tell("a row that repeats the header, as in files that were joined, is left out")
        elif row.width > header.width:
            cells = [*row.cells[: header.width - 1], ", ".join(row.cells[header.width - 1 :])]
            problem = (
                f"the row has {row.width} cells and the header {header.width}; quote a cell that holds the separator"
            )
            yield Record(row.line, dict(zip(names, cells, strict=True)), roles, row.problem or problem)
        else:
            padded = itertools.zip_longest(names, row.cells[: header.width], fillvalue="")
            yield Record(row.line, dict(padded), roles, row.problem)
