"""Finds a table's header: the first row that can be one."""

import statistics
from collections.abc import Sequence

from pinose.core.errors import InputError
from pinose.offline.tables.columns import NAMES, Chosen, plain_name
from pinose.offline.tables.grids import GridRow

HEADER_WITHIN = 30
ROWS_SEEN = HEADER_WITHIN + 10
"""A header is judged by the rows below it too."""

_WORDS_IN_A_NAME = 3
_USUAL_NAMES = frozenset(name for names in NAMES.values() for name in names)


def find_header(top: Sequence[GridRow], chosen: Chosen, may_be_list: bool = False) -> GridRow | None:
    """The header among a file's first rows. `may_be_list` says that the file could be sentences, one to a line."""
    rows = [row for row in top if row.width]
    within = min(len(rows), HEADER_WITHIN)
    candidates = [index for index in range(within) if _can_be_header(rows, index, chosen, may_be_list)]
    for index in candidates:
        if not any(_is_title_above(rows, index, later) for later in candidates if later > index):
            return rows[index]
    return None


def known_names(row: GridRow, chosen: Chosen) -> int:
    """How many different column names of ours, or of the user's choosing, the row holds."""
    own = {plain_name(name) for name in chosen.values() if name}
    usual = {plain_name(cell) for cell in row.trimmed if not cell.endswith((".", "!"))} & _USUAL_NAMES
    return len(usual | (own & set(map(plain_name, row.trimmed))))


def no_header(role: str) -> InputError:
    return InputError(
        f"lines 1 to {HEADER_WITHIN} hold no header with a column such as {', '.join(NAMES[role][:3])}; "
        f"add one, or name yours with --{role}-column"
    )


def _can_be_header(rows: Sequence[GridRow], index: int, chosen: Chosen, may_be_list: bool) -> bool:
    row, above, below = rows[index], rows[:index], rows[index + 1 :]
    known = known_names(row, chosen)
    if not known or _is_setting(row):
        return False
    if may_be_list and _is_prose(row, below, known):
        return False
    if not above or known > 1:
        return True
    # One known name further down may be a cell of data. A header is wider than its title, or set apart from it.
    is_wider = all(other.width < row.width for other in above)
    gap_below = below[0].line - row.line if below else HEADER_WITHIN
    is_set_apart = row.line - above[-1].line > gap_below
    return is_wider or is_set_apart or (row.width == 1 and not may_be_list)


def _is_setting(row: GridRow) -> bool:
    """Whether it is a line of a report's heading, such as `Prompt:, version 2`."""
    key, *values = row.trimmed
    return key.endswith(":") and bool(values) and not any(value.endswith(":") for value in values)


def _is_prose(row: GridRow, below: Sequence[GridRow], known: int) -> bool:
    """Whether it is a sentence whose commas happen to set off one of our names."""
    if row.width == 1 or known == sum(map(bool, row.trimmed)):
        return False
    if _ends_a_sentence(row):
        return True
    has_a_phrase = any(len(cell.split()) > _WORDS_IN_A_NAME for cell in row.trimmed)
    has_columns_below = bool(below) and statistics.median_high(len(other.cells) for other in below) >= row.width
    if known > 1:
        return has_a_phrase and not has_columns_below
    return has_a_phrase or not has_columns_below


def _is_title_above(rows: Sequence[GridRow], index: int, later: int) -> bool:
    """Whether a row, such as a lone `Answers`, is too narrow for the table that a later row heads."""
    width = rows[index].width
    below = rows[later + 1 :]
    if rows[later].width <= width or _ends_a_sentence(rows[later]):
        return False
    # A row of names above nothing but names is no more a header than they are.
    wider_data = [row for row in below if row.width > width and not _is_only_names(row)]
    return bool(wider_data) and 2 * len(wider_data) >= len(below)


def _is_only_names(row: GridRow) -> bool:
    return all(plain_name(cell) in _USUAL_NAMES for cell in row.trimmed)


def _ends_a_sentence(row: GridRow) -> bool:
    """A full stop after one word may be a name's, as in `No.`."""
    last = row.trimmed[-1]
    return last.endswith((".", "!")) and " " in last
