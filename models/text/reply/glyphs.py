"""Text as it is shown, in which every character knows where it was written."""

from collections.abc import Iterable
from typing import NamedTuple

HARD_BREAK = "\u2029"
"""Stands for markup that ends a line."""
ASIDE = "\ufffc"
"""Stands on each side of an image's alt text or a comment, where a sentence may end."""


class Glyph(NamedTuple):
    """One character that is shown, and the span of the source that it stands for."""

    character: str
    start: int
    end: int
    is_code: bool = False


def copied(text: str, start: int, is_code: bool = False) -> list[Glyph]:
    """Text that is shown just as it was written at `start`."""
    return [Glyph(character, offset, offset + 1, is_code) for offset, character in enumerate(text, start)]


def standing_for(text: str, start: int = 0, end: int = 0) -> list[Glyph]:
    """Text that is shown in place of a span of the source, or else of nothing."""
    return [Glyph(character, start, end) for character in text]


def masked(glyphs: Iterable[Glyph]) -> str:
    """The text with code blanked out, so that nothing in it is taken for markup or for a sentence's end."""
    return "".join("X" if glyph.is_code else glyph.character for glyph in glyphs)


def spaced(glyphs: Iterable[Glyph]) -> list[Glyph]:
    """The glyphs on one line, with single spaces between words."""
    line: list[Glyph] = []
    for glyph in glyphs:
        if not glyph.character.isspace() and glyph.character != ASIDE:
            line.append(glyph)
        elif line and line[-1].character != " ":
            line.append(Glyph(" ", 0, 0))
    return line[:-1] if line and line[-1].character == " " else line


def text_of(glyphs: Iterable[Glyph]) -> str:
    return "".join(glyph.character for glyph in glyphs)
