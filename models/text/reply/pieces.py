"""Cutting a reply's blocks into pieces: sentences, records and code. Whatever is not code is read."""

import re
from collections.abc import Iterator

from pinose.models.text.reply import code
from pinose.models.text.reply.blocks import Block, find_blocks
from pinose.models.text.reply.glyphs import copied, spaced
from pinose.models.text.reply.prose import Piece, make_piece, read_prose
from pinose.models.text.reply.records import Cells, cells_of, is_json, read_json, read_row

DEEPEST_FENCE = 3
"""A fence inside this many others is read as a paragraph."""

_HEADING = re.compile(r"(?:#{1,6}(?:\s+|$))?(.*?)(?: #{1,6})?")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?P<info>.*+)(?P<body>(?s:.*?))(?:\n *+\1[`~]*)?")
_CODE_TAG = re.compile(r"<(pre|script|style)[^>]*>(?:\s*<code[^>]*>)?(.*?)(?:(?:</code>\s*)?</\1>|$)", re.DOTALL)
_HTML_ROW = re.compile(r"(?<!`)<tr\b[^<>]*>\s*(?=<t[dh]\b).*?(?:</tr>|(?=<tr\b|</table>)|$)", re.DOTALL | re.IGNORECASE)
_LINE = re.compile(r"\S.*")


def find_pieces(text: str, offset: int = 0, fences: int = 0) -> Iterator[Piece]:
    """The pieces of a reply without reasoning, in order; or of the body, at `offset`, of a fence in one."""
    if is_json(text):
        yield make_piece(text, offset, read_json(text, offset), "json")
        return
    for block in find_blocks(text):
        opens_item = block.opens_item
        for piece in _pieces_of(block, offset + block.start, fences):
            yield piece._replace(depth=piece.depth + block.depth, opens_item=piece.opens_item or opens_item)
            opens_item = False


def _pieces_of(block: Block, start: int, fences: int) -> Iterator[Piece]:
    source = block.source
    if block.kind == "markup":
        yield make_piece(source, start, [], "prose")
    elif block.kind == "table":
        yield from _table(source, start)
    elif block.kind == "heading" and (heading := _HEADING.fullmatch(source)):
        yield from read_prose(heading[1], start + heading.start(1), is_heading=True)
    elif block.kind == "fence" and fences < DEEPEST_FENCE and (fence := _FENCE.fullmatch(source)):
        yield from list(_fence(fence, start, fences + 1)) or [make_piece(source, start, [], "prose")]
    elif block.kind == "code_tag" and (tag := _CODE_TAG.match(source)):
        if tag[1] != "pre" or code.is_code("", tag[2]):
            yield make_piece(tag[0], start, [], "code")
        else:
            yield from _paragraph(tag[2], start + tag.start(2))
        yield from _paragraph(source[tag.end() :], start + tag.end())
    else:
        yield from _paragraph(source, start)


def _table(source: str, start: int) -> Iterator[Piece]:
    first, _, *rows = _LINE.finditer(source)
    header = cells_of(first[0], start)
    yield make_piece(first[0], start, read_row(header), "header")
    for row in rows:
        cells = cells_of(row[0], start + row.start())
        yield make_piece(row[0], start + row.start(), read_row(cells, header), "row")


def _fence(fence: re.Match[str], start: int, fences: int) -> Iterator[Piece]:
    """A fence whose first line holds words or JSON, in place of a language's name, has its body begin there."""
    info = fence["info"].strip()
    has_words = (info.count(" ") >= 2 and '="' not in info) or ": " in info or info.startswith('{"')
    language = "" if has_words else info.lower().partition(" ")[0]
    first = fence.start("info" if has_words else "body")
    body, body_start = fence.string[first : fence.end("body")], start + first
    if not body.strip():
        return
    if language in code.JSON or is_json(body) or (not language and body.lstrip().startswith('{"')):
        yield make_piece(body, body_start, read_json(body, body_start), "json")
    elif language in code.YAML:
        lines = [spaced(copied(line[0], body_start + line.start())) for line in _LINE.finditer(body)]
        yield make_piece(body, body_start, read_row(lines), "json")
    elif code.is_code(language, body):
        yield make_piece(fence[0], start, [], "code")
    else:
        yield from find_pieces(body, body_start, fences)


def _paragraph(source: str, start: int) -> Iterator[Piece]:
    """Prose, with any HTML table in it; or JSON."""
    if source.lstrip().startswith(("{", "[{", "[\n")) and is_json(source):
        yield make_piece(source, start, read_json(source, start), "json")
        return
    position = 0
    header: Cells = []
    for row in _HTML_ROW.finditer(source):
        between = source[position : row.start()]
        yield from read_prose(between, start + position)
        cells = cells_of(row[0], start + row.start(), is_html=True)
        is_header = "<td" not in row[0].lower()
        header = [] if is_header or "<table" in between else header
        yield make_piece(row[0], start + row.start(), read_row(cells, header), "header" if is_header else "row")
        header, position = cells if is_header else header, row.end()
    yield from read_prose(source[position:], start + position)
