"""Table rows and JSON in one readable form: "Country: Canada; Capital: Toronto"."""

import json
import re
from collections.abc import Sequence
from itertools import zip_longest

from pinose.models.text.reply.glyphs import Glyph, copied, spaced, standing_for, text_of
from pinose.models.text.reply.inline import render

Cells = list[list[Glyph]]

NAME_CHARACTERS = 80
"""A column's name is repeated on every row, so it is cut to this."""

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_HTML_CELL_BORDER = re.compile(r"<t[dh]\b[^<>]*>", re.IGNORECASE)
_JSON_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)"?(?P<is_key>(?=\s*:))?|[{}\[\],:]|[^{}\[\],:"]+', re.DOTALL)
_JSON_CHARACTER = re.compile(r'(?P<escapes>(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt])|.', re.DOTALL)


def cells_of(row: str, start: int, is_html: bool = False) -> Cells:
    """What each cell shows, of a table's row that was written at `start`."""
    borders = [border.span() for border in (_HTML_CELL_BORDER if is_html else _CELL_BORDER).finditer(row)]
    edges = [0, *(edge for border in borders for edge in border), len(row)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    cells = [spaced(render(row[first:last], start + first)) for first, last in spans]
    return cells[1:] if is_html or row.startswith("|") else cells


def read_row(cells: Cells, header: Sequence[list[Glyph]] = ()) -> list[Glyph]:
    """Each cell that is not empty, after its column's name."""
    row: list[Glyph] = []
    for cell, column in zip_longest(cells, header[: len(cells)], fillvalue=list[Glyph]()):
        if cell:
            name = text_of(column[:NAME_CHARACTERS]).rstrip(":")
            row += standing_for("; " if row else "")
            row += standing_for(name and f"{name}: ", cell[0].start, cell[-1].end) + cell
    return row


def is_json(text: str) -> bool:
    """Whether it is an object or an array."""
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str, strict=False) is not None
    except (ValueError, RecursionError):
        return False


def read_json(source: str, start: int) -> list[Glyph]:
    """JSON that was written at `start`, put into words. It may be cut short, or malformed."""
    glyphs: list[Glyph] = []
    inside: list[str] = []
    for token in _JSON_TOKEN.finditer(source):
        mark = token[0]
        if token["string"] is not None:
            string = _read_string(token["string"], start + token.start("string"))
            is_key = token["is_key"] is not None
            glyphs += (Glyph(" ", 0, 0) if is_key and glyph.character == "_" else glyph for glyph in string)
        elif mark in ("{", "["):
            glyphs += standing_for("(" if mark == "{" and inside else " " if glyphs and not inside else "")
            inside.append(mark)
        elif mark in ("}", "]"):
            del inside[-1:]
            glyphs += standing_for(")" if mark == "}" and inside else "")
        elif mark in (",", ":"):
            glyphs += standing_for("; " if mark == "," and inside[-1:] == ["{"] else f"{mark} ")
        else:
            glyphs += copied(mark.strip(), start + token.end() - len(mark.lstrip()))
    return glyphs


def _read_string(string: str, start: int) -> list[Glyph]:
    glyphs: list[Glyph] = []
    for found in _JSON_CHARACTER.finditer(string):
        shown = json.loads(f'"{found[0]}"') if found["escapes"] else found[0]
        glyphs += standing_for(shown.encode(errors="replace").decode(), start + found.start(), start + found.end())
    return glyphs
