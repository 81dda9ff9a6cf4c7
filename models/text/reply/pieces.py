"""Cutting a reply's blocks into pieces: sentences, records and code. Whatever is not code is read."""

import re
from collections.abc import Iterator

from pinose.models.text.reply import code
from pinose.models.text.reply.blocks import Block, find_blocks
from pinose.models.text.reply.json_text import is_json, read_json
from pinose.models.text.reply.placed import Placed
from pinose.models.text.reply.prose import Piece, make_piece, read_prose
from pinose.models.text.reply.tables import read_row, read_table, read_with_html_tables

DEEPEST_FENCE = 3
"""A fence inside this many others is read as a paragraph."""

_HEADING_MARKS = re.compile(r"^#{1,6}(?:\s+|$)| #{1,6}$")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?P<info>.*+)(?P<body>(?s:.*?))(?:\n[ \t]*+\1[`~]*)?")
_CODE_TAG = re.compile(r"<(pre|script|style)[^>]*>(?:\s*<code[^>]*>)?(.*?)(?:(?:</code>\s*)?</\1>|$)", re.DOTALL)
_LINE = re.compile(r"\S.*")


def find_pieces(source: Placed, fences: int = 0) -> Iterator[Piece]:
    """The pieces of a reply without reasoning, in order; or of the body of a fence in one."""
    if is_json(source.text):
        yield make_piece(source, "json", read_json(source))
        return
    for block in find_blocks(source):
        for number, piece in enumerate(_pieces_of(block, fences)):
            opens_item = piece.opens_item or (block.opens_item and number == 0)
            yield piece._replace(depth=piece.depth + block.depth, opens_item=opens_item)


def _pieces_of(block: Block, fences: int) -> Iterator[Piece]:
    source = block.source
    if block.kind == "markup":
        yield make_piece(source, "prose")
    elif block.kind == "table":
        yield from read_table(source.findall(_LINE))
    elif block.kind == "heading":
        yield from read_prose(source.sub(_HEADING_MARKS), rank=source.text.partition(" ")[0].count("#") or 1)
    elif block.kind == "fence" and fences < DEEPEST_FENCE and (fence := _FENCE.fullmatch(source.text)):
        yield from list(_fence(source, fence, fences + 1)) or [make_piece(source, "prose")]
    elif block.kind == "code_tag" and (tag := _CODE_TAG.match(source.text)):
        is_code = tag[1] != "pre" or code.is_code("", tag[2])
        yield from [make_piece(source.group(tag), "code")] if is_code else _paragraph(source.group(tag, 2))
        yield from _paragraph(source[tag.end() :])
    else:
        yield from _paragraph(source)


def _fence(source: Placed, fence: re.Match[str], fences: int) -> Iterator[Piece]:
    """A fence whose first line holds words or JSON, in place of a language's name, has its body begin there."""
    info = fence["info"].strip()
    has_words = (info.count(" ") >= 2 and '="' not in info) or ": " in info or info.startswith('{"')
    language = "" if has_words else info.lower().partition(" ")[0]
    body = source[fence.start("info" if has_words else "body") : fence.end("body")]
    if not body.text.strip():
        return
    if language in code.JSON or is_json(body.text) or (not language and body.text.lstrip().startswith('{"')):
        yield make_piece(body, "json", read_json(body))
    elif language in code.YAML:
        yield make_piece(body, "json", read_row([line.strip() for line in body.findall(_LINE)]))
    elif code.is_code(language, body.text):
        yield make_piece(source, "code")
    else:
        yield from find_pieces(body, fences)


def _paragraph(source: Placed) -> Iterator[Piece]:
    if source.text.lstrip().startswith(("{", "[{", "[\n")) and is_json(source.text):
        yield make_piece(source, "json", read_json(source))
    else:
        yield from read_with_html_tables(source)
