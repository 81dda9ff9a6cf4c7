"""Table rows and JSON in one readable form: "Country: Canada; Capital: Toronto"."""

import json
import re
from itertools import pairwise, zip_longest

from pinose.models.text.reply.inline import plain, render

NAME_CHARACTERS = 80
"""A column's name is repeated on every row, so it is cut to this."""

_HTML_ROW = re.compile(r"<tr[ >]")
_HTML_CELL = re.compile(r"<t[dh](?: [^<>]*)?>")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


class _Fields(list[tuple[str, object]]):
    """A JSON object, with any repeated keys."""


def cells_of(row: str) -> list[str]:
    """The plain text of each cell of a markdown table's row."""
    cells = _CELL_BORDER.split(row.removeprefix("|"))
    return [plain(render(cell.replace("\\|", "|"))) for cell in cells]


def read_row(columns: list[str], cells: list[str]) -> str:
    """Each cell that is not empty, after its column's name."""
    named = zip_longest(columns[: len(cells)], cells, fillvalue="")
    return "; ".join(f"{name[:NAME_CHARACTERS].rstrip(':')}: {cell}" if name else cell for name, cell in named if cell)


def read_html_table(source: str) -> list[tuple[int, int, str]]:
    """The span and text of each row, empty for the header. Nothing, unless the source is a table and no more."""
    if not source.startswith("<table"):
        return []
    starts = [row.start() for row in _HTML_ROW.finditer(source)]
    if not starts or plain(render(source[: starts[0]])) or not source.endswith("</table>"):
        return []
    rows: list[tuple[int, int, str]] = []
    columns: list[str] = []
    for start, end in pairwise([*starts, len(source)]):
        row = source[start:end].rstrip()
        before, *cells = (plain(render(cell)) for cell in _HTML_CELL.split(row))
        is_header = not rows and "<td" not in row
        columns = cells if is_header else columns
        rows.append((start, start + len(row), "" if is_header else f"{before} {read_row(columns, cells)}".strip()))
    return rows


def read_json(text: str) -> str | None:
    """The readable form of a JSON object or array, or None if the text is neither."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = json.loads(text, object_pairs_hook=_Fields, parse_int=str, parse_float=str, strict=False)
        readable = _read(value)
    except (ValueError, RecursionError):
        return None
    return " ".join(readable.encode(errors="replace").decode().split())


def _read(value: object) -> str:
    if isinstance(value, _Fields):
        return "; ".join(f"{name.replace('_', ' ')}: {_read_nested(field)}" for name, field in value)
    if isinstance(value, list):
        return ", ".join(map(_read_nested, value))
    return value if isinstance(value, str) else json.dumps(value)


def _read_nested(value: object) -> str:
    return f"({_read(value)})" if isinstance(value, _Fields) else _read(value)
