"""A table's rows in words: "Country: Peru; Capital: Lima"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pinose.models.text.reply.inline import render
from pinose.models.text.reply.placed import Placed, join
from pinose.models.text.reply.prose import Piece, make_piece, read_prose
from pinose.models.text.words import word_set, words

NAME_CHARACTERS = 80
"""A column's name is repeated on every row, so it is cut to this."""

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_HTML_ROW = re.compile(r"(?<!`)<tr\b[^<>]*>\s*(?=<t[dh]\b).*?(?:</tr>|(?=<tr\b|</table>)|$)", re.DOTALL | re.IGNORECASE)
_HTML_CELL_BORDER = re.compile(r"<t[dh]\b[^<>]*>", re.IGNORECASE)
_LAST_COLON = re.compile(":$")
_QUANTITY = re.compile(r"(?!(?:19|20)\d\d$)[$£€~]?\d[\d.,]* ?\S{0,7}")
_PROPERTIES = word_set("""
    answer area born capital currency deadline died founded height highest largest length longest mass nationality
    population price published released tallest total weight
    einwohner hauptstadt wahrung capitale monnaie moneda poblacion popolazione valuta moeda populacao
""")
"""They seldom head a table's first column."""
_COLUMN_NAMES = _PROPERTIES | word_set("amount city code cost country date description details name value year")


def read_table(lines: Sequence[Placed]) -> Iterator[Piece]:
    """A markdown table, whose second line is its rule."""
    table = _Table(_cells_of(lines[0]))
    yield make_piece(lines[0], "header", read_row(table.header))
    yield from (table.read(line, _cells_of(line)) for line in lines[2:])


def read_with_html_tables(source: Placed) -> Iterator[Piece]:
    """A paragraph's sentences, and the rows of any HTML table among them."""
    *before_rows, rest = source.around(row.span() for row in _HTML_ROW.finditer(source.text))
    table = _Table()
    for before, row in zip(before_rows, source.findall(_HTML_ROW), strict=True):
        yield from read_prose(before)
        cells = _cells_of(row, is_html=True)
        if "<td" in row.text.lower():
            table = _Table() if "<table" in before.text else table
            yield table.read(row, cells)
        else:
            table = _Table(cells)
            yield make_piece(row, "header", read_row(cells))
    yield from read_prose(rest)


@dataclass
class _Table:
    header: Sequence[Placed] = ()
    names_columns: bool | None = None
    """Known once there is a row. Markdown demands a header, so that is sometimes just the first row."""

    def read(self, row: Placed, cells: Sequence[Placed]) -> Piece:
        has_header = any(cell.text for cell in self.header)
        if self.names_columns is None:
            self.names_columns = has_header and not _holds_data(self.header, cells)
        if self.names_columns or not cells:
            return make_piece(row, "row", read_row(cells, self.header))
        name_and_values = cells[0].sub(_LAST_COLON), read_row(cells[1:])
        shown = join((part for part in name_and_values if part.text), ": ")
        return make_piece(row, "unnamed_row" if has_header else "row", shown)


def _cells_of(row: Placed, is_html: bool = False) -> list[Placed]:
    """What each cell of a table's row shows."""
    borders = (_HTML_CELL_BORDER if is_html else _CELL_BORDER).finditer(row.text)
    cells = [render(cell).spaced() for cell in row.around(border.span() for border in borders)]
    cells = cells[1:] if is_html or row.text.startswith("|") else cells
    return cells if not cells or cells[-1].text else cells[:-1]


def read_row(cells: Sequence[Placed], header: Sequence[Placed] = ()) -> Placed:
    """Each cell that is not empty, after its column's name."""
    named = []
    for number, cell in enumerate(cells):
        name = header[number].text[:NAME_CHARACTERS].rstrip(":") if number < len(header) else ""
        if cell.text:
            named.append(join([Placed.standing_for(name and f"{name}: ", cell.span), cell]))
    return join(named, "; ")


def _holds_data(header: Sequence[Placed], first_row: Sequence[Placed]) -> bool:
    """Whether the header is a row like the others, as "Capital | Tokyo" is over "Currency | Yen"."""
    are_quantities = [bool(_QUANTITY.fullmatch(cell.text)) for cell in header[1:]]
    if len(header) != 2:
        return any(are_quantities) and not all(are_quantities)  # "Plan | 10 GB | 50 GB" names its columns.
    first_column = words(join([header[0], *first_row[:1]], " ").text)
    lists_properties = header[0].text.endswith(":") or not _PROPERTIES.isdisjoint(first_column)
    return are_quantities[0] or (lists_properties and _COLUMN_NAMES.isdisjoint(words(header[1].text)))
