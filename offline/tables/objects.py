"""Records from JSON and JSON Lines, read by `json` and, for an array of any length, by ijson."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import ijson

from pinose.core.errors import InputError
from pinose.offline.tables.cells import DEEPEST_NESTING, Number, as_text, is_chat, is_too_deep
from pinose.offline.tables.columns import Chosen, find_roles
from pinose.offline.tables.records import Record
from pinose.offline.tables.text import TextFile

_IJSON = ijson.get_backend("python")
"""The C back end crashes on an integer of thousands of digits, and turns a lone surrogate into a question mark."""
_DECODER = json.JSONDecoder(parse_float=Number, parse_constant=lambda _: None)
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def json_source(file: TextFile, chosen: Chosen, bare: str) -> Callable[[], Iterator[Record]]:
    """Chooses a reader by the content, not the name. `bare` is the role of a row that is only a string."""
    if file.start().startswith("[") and _is_one_array(file):
        return lambda: _item_records(map(_spelt, _array_items(file)), chosen, bare)
    if _is_json_lines(file):
        return lambda: _line_records(file, chosen, bare)
    text = "".join("\n" if _is_fence(line) else line for line in file.lines())
    records = _document_records(text, chosen, bare)
    return lambda: iter(records)


def _is_fence(line: str) -> bool:
    """Whether it is the markdown around JSON that was copied from a chat."""
    return line.startswith("```")


def _record(number: int, unit: str, value: object, chosen: Chosen, bare: str) -> Record:
    if is_too_deep(value):
        return Record(number, {}, {}, "the row is nested too deeply", unit)
    if isinstance(value, str | int | float):
        return Record(number, {bare: value}, {bare: bare}, None, unit)
    if is_chat(value):
        return Record(number, {"messages": value}, {"messages": "messages"}, None, unit)
    if not isinstance(value, dict):
        return Record(number, {"unread": as_text(value)}, {}, "the row is not a JSON object", unit)
    try:
        return Record(number, value, find_roles(value, chosen), None, unit)
    except InputError as error:
        return Record(number, value, {}, str(error), unit)


def _item_records(rows: Iterable[object], chosen: Chosen, bare: str, first: int = 1) -> Iterator[Record]:
    for number, row in enumerate(rows, first):
        yield _record(number, "item", row, chosen, bare)


def _cause(error: Exception) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else "too deep, or a number is too long"


def _is_json_lines(file: TextFile) -> bool:
    """Whether one of the first lines is a row by itself. Any other may be the broken one."""
    filled = (line.strip() for line in file.lines() if line.strip() and not _is_fence(line))
    first = list(itertools.islice(filled, 3))
    if len(first) < 2 or first[0] == "{":
        return False
    return any(map(_is_whole_row, first[:1] if first[0].startswith("[") else first))


def _is_whole_row(line: str) -> bool:
    try:
        value = json.loads(line.removesuffix(","))
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | str) or is_chat(value)


def _line_records(file: TextFile, chosen: Chosen, bare: str) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        text = line.strip().removesuffix(",")
        if not text or _is_fence(text):
            continue
        try:
            value = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            yield Record(number, {"unread": text}, {}, f"the line is not JSON: {_cause(error)}")
        else:
            yield _record(number, "line", value, chosen, bare)


def _parsed(file: TextFile, parser_for: Callable[[list[Any]], Any]) -> Iterator[Any]:
    """What one of ijson's parsers gives as it is fed the file."""
    found = ijson.sendable_list()
    parser = parser_for(found)
    try:
        for block in file.blocks():
            parser.send(block.encode())
            yield from found
            found.clear()
    except GeneratorExit:
        with suppress(ijson.JSONError):  # The reader stopped early, and the parser would call the rest missing.
            parser.close()
        raise
    parser.close()
    yield from found


def _array_items(file: TextFile) -> Iterator[Any]:
    return _parsed(file, lambda found: _IJSON.items_coro(found, "item"))


def _is_one_array(file: TextFile) -> bool:
    """Whether ijson can read it. `json` reads the rest, such as the NaN that Python writes, or says what is broken."""
    depth = 0
    try:
        for event, _ in _parsed(file, _IJSON.basic_parse_coro):
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > DEEPEST_NESTING:  # ijson's memory grows with the square of the depth.
                return False
    except (ijson.JSONError, ValueError, ArithmeticError):
        return False
    return True


def _spelt(value: object) -> object:
    """A value from ijson, with its decimals as `json` gives them here."""
    if isinstance(value, Decimal):
        return Number(str(value))
    if isinstance(value, list):
        return [_spelt(member) for member in value]
    if isinstance(value, dict):
        return {key: _spelt(member) for key, member in value.items()}
    return value


def _document_records(text: str, chosen: Chosen, bare: str) -> list[Record]:
    records: list[Record] = []
    for line, value in _values(text):
        rows = _rows_in(value, chosen)
        if rows is None:
            records.append(_record(line, "line", value, chosen, bare))
        else:
            records += _item_records(rows, chosen, bare, first=len(records) + 1)
    return records


def _values(text: str) -> Iterator[tuple[int, object]]:
    """One JSON value, or several in a row as jq prints them, each with its line."""
    line, start, position = 1, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line += text.count("\n", start, getattr(error, "pos", start))
            raise InputError(f"line {line}: the JSON is broken or cut short ({_cause(error)})") from None
        yield line, value


def _rows_in(value: object, chosen: Chosen) -> list[Any] | None:
    """The rows in an array, under one key, or in equally long columns. None if the value is itself a row."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    roles = find_roles(value, chosen)
    subjects = [value[roles[role]] for role in ("question", "response", "messages") if role in roles]
    if subjects and all(isinstance(member, dict) for member in value.values()):  # As pandas' to_json writes.
        return [{column: cells.get(index) for column, cells in value.items()} for index in subjects[0]]
    if any(is_chat(subject) or not isinstance(subject, list) for subject in subjects):
        return None
    lists = [member for member in value.values() if isinstance(member, list)]
    is_columns = subjects and len(lists) == len(value) > 1 and len(set(map(len, lists))) == 1
    if is_columns:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    return lists[0] if len(lists) == 1 else None
