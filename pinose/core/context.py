"""The items of a request's `context`, in our own shape, LangChain's and LlamaIndex's."""

from collections.abc import Mapping
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, Field

from pinose.core.strict import Strict

LONGEST_ID = 2048


class ContextDocument(Strict):
    """A document and its id. A LangChain document or a LlamaIndex node may stand in its place."""

    text: str
    id: str | None = Field(default=None, max_length=LONGEST_ID, description="Comes back with the evidence.")


def read_document(item: object) -> ContextDocument:
    """From a library's object, or from its JSON. Raises `ValueError` if it is no document."""
    item = _field(item, "node", "kwargs") or item  # LlamaIndex's NodeWithScore, and what LangChain's `dumpd` writes.
    text = _field(item, "page_content", "pageContent", "text")
    if text is None:
        text = _field(_field(item, "text_resource"), "text")
    if not isinstance(text, str):
        raise ValueError("a document is a string, or an object with a string in 'text' or 'page_content'")
    name = _field(item, "id", "id_")
    if name is None:
        return ContextDocument(text=text)
    if not isinstance(name, str | int | UUID) or len(str(name)) > LONGEST_ID:
        raise ValueError(f"a document's id is a whole number, or a string of at most {LONGEST_ID} characters")
    return ContextDocument(text=text, id=str(name))


def _field(item: object, *names: str) -> Any:
    """The first of these keys or attributes that has a value."""
    values = (item.get(name) if isinstance(item, Mapping) else getattr(item, name, None) for name in names)
    return next((value for value in values if value is not None), None)


def _read_item(item: object) -> str | ContextDocument:
    return item if isinstance(item, str) else read_document(item)


ContextItem = Annotated[str | ContextDocument, BeforeValidator(_read_item)]
