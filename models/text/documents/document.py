"""A document, a part of one, and how that part is shown to the model."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pinose.models.text.documents.tables import Table, tables_in

_JSON = re.compile(r'[{\[]\s*\\?["\']|\A"')
# A surrogate pair, or a character that is neither half of one nor a control. JSON inside JSON doubles the backslash.
_ESCAPE = re.compile(
    r"\\?\\u(d[89ab][\da-f]{2})\\?\\u(d[c-f][\da-f]{2})|\\?\\u(?!d[89a-f]|00[01])([\da-f]{4})", re.I | re.A
)


@dataclass(frozen=True)
class Document:
    source: Literal["context", "messages", "question"]
    index: int
    """Which item of `context`, or which message."""
    start: int
    """The offset of `text` in that item or message, or in the question."""
    text: str
    id: str | None = None
    """As sent in `context`; for a tool's result, that of its call."""
    is_pasted: bool = False
    """Whether a user typed or pasted it."""
    call: str | None = None
    """For a tool's result, the call as `name({"arg": "value"})`, or "" if that is unknown. Otherwise None."""
    failed: bool = False
    """Whether the tool's result was marked as an error."""

    @cached_property
    def tables(self) -> list[Table]:
        return tables_in(self.text)

    @cached_property
    def has_escapes(self) -> bool:
        """Outside JSON and tools' results, an escape is what the text is about."""
        return "\\u" in self.text and (self.call is not None or bool(_JSON.search(self.text)))


@dataclass(frozen=True)
class Excerpt:
    document: Document
    start: int
    end: int
    """Offsets in the document's text."""

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def decoded(self) -> str:
        """Its text, with the characters for which JSON's `\\u` escapes stand."""
        return _ESCAPE.sub(_character, self.text) if self.document.has_escapes else self.text

    @property
    def table(self) -> Table | None:
        """The table in which it starts."""
        tables = self.document.tables
        number = bisect_right(tables, self.start, key=lambda table: table.start) - 1
        return tables[number] if number >= 0 and self.start < tables[number].end else None

    @property
    def shown(self) -> str:
        """What the model reads: the text, under the call that returned it and the header of its table."""
        document, body = self.document, self.decoded
        if self.start and (table := self.table) and self.start >= table.header_end:
            body = f"{document.text[table.start : table.header_end]}\n{body}"
        if document.failed and not body.lower().startswith("error"):
            body = f"Error: {body}".rstrip(": ")
        body = body or "(nothing)"
        return f"{document.call} returned:\n{body}" if document.call else body


def _character(escape: re.Match[str]) -> str:
    return bytes.fromhex("".join(escape.groups(""))).decode("utf-16-be")
