"""Where a text has tables: Markdown's, or values separated by tabs, commas or semicolons."""

import re
from dataclasses import dataclass
from itertools import groupby

LONGEST_HEADER = 400

_LINE = re.compile(r"[^\r\n]*\r?\n?")
_QUOTED = re.compile(r'"[^"]*"')
_RULE = re.compile(r"[-=|:+ \t]+")
_COLUMN_NAMES = re.compile(r"(?:[^,;:{}\[\]]{0,30}[,;])+[^,;:{}\[\]]{0,29}[^,;:.!?{}\[\]]")


@dataclass(frozen=True)
class Table:
    start: int
    header_end: int
    """After the header row, and any rule under it."""
    end: int


def tables_in(text: str) -> list[Table]:
    """Runs of three or more lines with the same separators, of which the first can name columns."""
    tables = []
    for separator, run in groupby(_LINE.finditer(text), key=lambda line: _separators(line[0])):
        lines = list(run)
        header = lines[0][0].rstrip()
        if not separator or len(lines) < 3 or len(header) > LONGEST_HEADER:
            continue
        if separator[0] in "|\t" or _COLUMN_NAMES.fullmatch(header):
            last = lines[1] if _RULE.fullmatch(lines[1][0].rstrip()) and len(lines[1][0]) < LONGEST_HEADER else lines[0]
            tables.append(Table(lines[0].start(), last.start() + len(last[0].rstrip()), lines[-1].end()))
    return tables


def _separators(line: str) -> str:
    """A pipe, which shows a row by itself; else all of the line's tabs, semicolons or commas."""
    if "|" in line or "-+-" in line:
        return "|"
    line = _QUOTED.sub("", line)
    if "\t" in line.lstrip():
        return "\t" * line.count("\t")
    return ";" * line.count(";") or "," * line.count(",")
