"""The limits on a request's size, cheapest first: each check bounds the cost of the step that follows it.

Bytes are counted before JSON is parsed, lists before they are validated, and characters before they are tokenised.
The limit on tokens is the engine's.
"""

import codecs
from typing import Any

import pydantic_core

from pinose.core.errors import InputError, TooLongError
from pinose.core.request import DetectRequest, parse
from pinose.service.settings import Limits, flag_of

MAX_FIELDS = 256
"""Validation reports each unknown field, so an object with very many is refused unread."""
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b',[{"'))


def check_limit(count: int, things: str, limits: Limits, setting: str) -> None:
    """Refuses a `count` of `things` that is past the limit named `setting`."""
    limit = getattr(limits, setting)
    if count > limit:
        raise TooLongError(f"The request has {count} {things}, and the limit is {limit} ({flag_of(setting)}).")


def read_json(body: bytes, limits: Limits) -> Any:
    """Parses a body, unless it would make too many objects."""
    if _has_too_many_values(body, limits.max_json_values):
        raise TooLongError(
            f"The body has more than {limits.max_json_values} JSON values (--max-json-values). "
            "Send fewer items, messages, parts or documents."
        )
    try:
        return pydantic_core.from_json(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:  # It gives a line and a column, and quotes nothing.
        raise InputError(f"Bad request: Invalid JSON: {error}.") from None


def _has_too_many_values(body: bytes, limit: int) -> bool:
    """Every value but the first follows a comma or an opening bracket, so it counts those that are outside strings."""
    if len(body) <= limit:
        return False
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = body.translate(None, delete=_ALL_BUT_MARKS)
    quotes_in_a_pair = 4  # Of a key and its value.
    if marks.count(b'"') > quotes_in_a_pair * limit:
        return True
    outside_strings = marks.split(b'"')[::2]
    return sum(map(len, outside_strings)) > limit


def check_counts(item: object, limits: Limits) -> None:
    """Counts the fields, messages, parts and documents of parsed JSON that is not yet validated."""
    if not isinstance(item, dict):
        return
    if len(item) > MAX_FIELDS:
        raise TooLongError(f"The request has {len(item)} fields, and the limit is {MAX_FIELDS}.")
    messages = as_list(item.get("messages"))
    check_limit(len(messages), "messages", limits, "max_messages")
    lists = (as_object(message).get(name) for message in messages for name in ("content", "parts", "tool_calls"))
    parts = sum(len(as_list(found)) for found in lists)
    check_limit(parts, "content parts", limits, "max_parts")
    for fields in (item, as_object(item.get("pinose"))):
        check_limit(len(as_list(fields.get("context"))), "documents", limits, "max_documents")


def check_characters(request: DetectRequest, limits: Limits) -> None:
    """Text that is read whole has one limit. Text that is only searched for passages has a larger one."""
    read_whole = len(request.question or "") + len(request.response or "")
    searched = sum(map(len, request.documents))
    in_messages = sum(message.characters for message in request.messages or ())
    if request.generates:
        read_whole += in_messages
    elif request.messages:
        in_response = len(request.messages[-1].text)
        read_whole += in_response
        searched += in_messages - in_response
    check_limit(read_whole, "characters to read", limits, "max_characters")
    check_limit(searched, "characters of documents and history", limits, "max_context_characters")


def read_item(item: object, limits: Limits) -> DetectRequest:
    """A request from parsed JSON, with every limit checked."""
    check_counts(item, limits)
    request = parse(DetectRequest, item)
    check_characters(request, limits)
    return request


def as_list(value: object) -> list[Any]:
    """The value if it is a list, and else an empty one: for reading JSON of unknown shape."""
    return value if isinstance(value, list) else []


def as_object(value: object) -> dict[str, Any]:
    """The value if it is an object, and else an empty one."""
    return value if isinstance(value, dict) else {}
