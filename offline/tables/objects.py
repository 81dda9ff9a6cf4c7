"""Records from JSON and JSON Lines, read by `json`."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from pinose.core.errors import InputError
from pinose.offline.tables.cells import DECODER, as_text, is_too_deep
from pinose.offline.tables.chats import chat_in
from pinose.offline.tables.columns import Columns
from pinose.offline.tables.records import Record
from pinose.offline.tables.text import MARKS, SAMPLE_BYTES

_GAP = re.compile(rf"(?:[\s,{MARKS}]|```\w*)*+")
"""What may stand between rows. A fence comes with JSON that was copied from a chat."""


def json_records(file: IO[str], columns: Columns) -> Iterator[Record]:
    """Goes by the content, not the name."""
    file.seek(0)
    is_json_lines = _is_json_lines(file)
    file.seek(0)
    if not is_json_lines:
        numbers = itertools.count(1)
        for value, start in _values(file):
            rows = [value] if start is None else _rows_in(value, columns)
            if start and rows is None:
                yield _record(start, "line", value, columns)
            yield from (_record(next(numbers), "item", row, columns) for row in rows or ())
        return
    for number, line in enumerate(file, 1):
        try:
            if text := _bare(line):
                yield _record(number, "line", DECODER.decode(text), columns)
        except (ValueError, RecursionError) as error:
            yield Record(number, {"unread": line.strip()}, {}, f"the line is not JSON: {_cause(error)}")


def _record(number: int, unit: str, value: object, columns: Columns) -> Record:
    if is_too_deep(value):
        return Record(number, {}, {}, "the row is nested too deeply", unit)
    if isinstance(value, dict):
        try:
            return Record(number, value, columns.roles(*value), None, unit)
        except InputError as error:
            return Record(number, value, {}, str(error), unit)
    if value is None or (isinstance(value, list) and not chat_in(value)):
        return Record(number, {"unread": as_text(value)}, {}, "the row is not a JSON object", unit)
    role = "messages" if isinstance(value, list) else columns.bare
    return Record(number, {role: value}, {role: role}, None, unit)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" at").removesuffix(" starting")  # These words lead to a position.
    return "too deep, or a number is too long"


def _bare(line: str) -> str:
    return "" if line.startswith("```") else line.strip(f" \t\n\0{MARKS}").removesuffix(",")


def _is_json_lines(file: IO[str]) -> bool:
    """Whether one of the first lines is a row by itself. Any other may be the broken one."""
    lines = iter(lambda: file.readline(SAMPLE_BYTES), "")
    first = list(itertools.islice(filter(None, map(_bare, lines)), 3))
    if first[:1] == ["{"]:
        return False
    for line in first[:1] if first and first[0].startswith("[") else first:
        try:
            value = json.loads(line)
            return len(first) > 1 and (isinstance(value, dict | str) or bool(chat_in(value)))
        except (ValueError, RecursionError):
            continue
    return False


def _values(file: IO[str]) -> Iterator[tuple[object, int | None]]:
    """Values in a row, as jq prints them, each with its line; or an array's items, which are read piece by piece."""
    text, start, line, in_array, more = "", 0, 1, False, "..."
    while more:
        line += text.count("\n", 0, start)
        more = file.read(max(8192, len(text) - start))
        text, start = text[start:] + more, 0
        while (gap := _GAP.match(text, start)) and (start := gap.end()) < len(text):
            if text[start] == ("]" if in_array else "["):
                in_array, start = not in_array, start + 1
                continue
            try:
                value, end = DECODER.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if more:
                    break
                line += text.count("\n", 0, getattr(error, "pos", start))
                raise InputError(f"line {line}: the JSON is broken or cut short ({_cause(error)})") from None
            if more and end + len("e+") >= len(text):  # A number may go on.
                break
            yield value, None if in_array else line + text.count("\n", 0, start)
            start = end
    if in_array:
        raise InputError("the JSON is cut short (its array is never closed)")


def _rows_in(value: object, columns: Columns) -> list[Any] | None:
    """The rows under one key, or in equally long columns. None if the value is itself a row."""
    if not isinstance(value, dict):
        return None
    roles = columns.roles(*value)
    subjects = [value[roles[role]] for role in ("question", "response", "messages") if role in roles]
    if any(map(chat_in, subjects)):
        return None
    if subjects and all(isinstance(member, dict) for member in value.values()):  # As pandas' to_json writes.
        return [{column: cells.get(index) for column, cells in value.items()} for index in subjects[0]]
    lists = [member for member in value.values() if isinstance(member, list)]
    if subjects and len(lists) == len(value) > 1 and len(set(map(len, lists))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    return lists[0] if len(lists) == 1 and all(isinstance(subject, list) for subject in subjects) else None
