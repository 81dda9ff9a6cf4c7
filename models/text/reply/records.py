"""Table rows and JSON in one readable form: "Country: Canada; Capital: Toronto"."""

import json
import re
from collections.abc import Sequence

from pinose.models.text.reply.inline import render
from pinose.models.text.reply.placed import Placed, join

NAME_CHARACTERS = 80
"""A column's name is repeated on every row, so it is cut to this."""

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_HTML_CELL_BORDER = re.compile(r"<t[dh]\b[^<>]*>", re.IGNORECASE)
_JSON_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)"?(?P<is_key>(?=\s*:))?|[{}\[\],:]|[^{}\[\],:"]+', re.DOTALL)
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_UNDERSCORE = re.compile("_")


def cells_of(row: Placed, is_html: bool = False) -> list[Placed]:
    """What each cell of a table's row shows."""
    borders = (_HTML_CELL_BORDER if is_html else _CELL_BORDER).finditer(row.text)
    cells = [render(cell).spaced() for cell in row.around(border.span() for border in borders)]
    return cells[1:] if is_html or row.text.startswith("|") else cells


def read_row(cells: list[Placed], header: Sequence[Placed] = ()) -> Placed:
    """Each cell that is not empty, after its column's name."""
    named = []
    for number, cell in enumerate(cells):
        name = header[number].text[:NAME_CHARACTERS].rstrip(":") if number < len(header) else ""
        if cell.text:
            named.append(join([Placed.standing_for(name and f"{name}: ", cell.span), cell]))
    return join(named, "; ")


def is_json(text: str) -> bool:
    """Whether it is an object or an array."""
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str, strict=False) is not None
    except (ValueError, RecursionError):
        return False


def read_json(source: Placed) -> Placed:
    """JSON put into words. It may be cut short, or malformed."""
    parts: list[Placed | str] = []
    inside: list[str] = []
    for token in _JSON_TOKEN.finditer(source.text):
        mark = token[0]
        if token["string"] is not None:
            string = _unescaped(source.group(token, "string"))
            parts.append(string if token["is_key"] is None else string.sub(_UNDERSCORE, " "))
        elif mark in ("{", "["):
            parts.append(" " if not inside else "(" if mark == "{" else "")
            inside.append(mark)
        elif mark in ("}", "]"):
            del inside[-1:]
            parts.append(")" if mark == "}" and inside else "")
        elif mark in (",", ":"):
            parts.append("; " if mark == "," and inside[-1:] == ["{"] else f"{mark} ")
        else:
            parts.append(source.group(token).strip())
    return join(parts)


def _unescaped(string: Placed) -> Placed:
    escapes = {escape.span(): json.loads(f'"{escape[0]}"') for escape in _JSON_ESCAPES.finditer(string.text)}
    return string.replace({span: text.encode(errors="replace").decode() for span, text in escapes.items()})
