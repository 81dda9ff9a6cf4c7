"""Records from JSON and JSON Lines."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from pinose.core.errors import InputError
from pinose.offline.tables.records import Number, Record, as_text, find_roles

_DECODER = json.JSONDecoder(parse_float=Number, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,\ufeff\x1a]*")
_CHUNK = 1 << 16


def _record(line: int, value: object, chosen: Mapping[str, str], bare: str) -> Record:
    if isinstance(value, str | int | float):
        return Record(line, {bare: value}, {bare: bare})
    if not isinstance(value, dict):
        return Record(line, {"unread": as_text(value)}, {}, "the row is not a JSON object")
    try:
        return Record(line, value, find_roles(value, chosen))
    except InputError as error:
        return Record(line, value, {}, str(error))


def _lines(file: TextIO, chosen: Mapping[str, str], bare: str) -> Iterator[Record]:
    for number, line in enumerate(file, 1):
        if text := line.strip().strip("\ufeff\x1a").removesuffix(","):
            try:
                value = _DECODER.decode(text)
            except (ValueError, RecursionError) as error:
                yield Record(number, {"unread": text}, {}, f"the line is not JSON: {getattr(error, 'msg', 'too deep')}")
            else:
                yield _record(number, value, chosen, bare)


def _stream(file: TextIO) -> Iterator[tuple[int, Any]]:
    """The items of one array, or values one after another, each with its line. Reads a little at a time."""
    text, at, line = file.read(_CHUNK), 0, 1
    if in_array := text.lstrip().startswith("["):
        text = text.replace("[", " ", 1)
    while True:
        gap = _BETWEEN.match(text, at)
        start = gap.end() if gap else at
        if in_array and text[start : start + 1] == "]":
            line, at, in_array = line + text.count("\n", at, start), start + 1, False
            continue
        try:
            value, end = _DECODER.raw_decode(text, start)
            failure = None
        except (ValueError, RecursionError) as error:
            value, end, failure = None, len(text), error
        if end == len(text) and (more := file.read(max(_CHUNK, len(text) - at))):
            text, at = text[at:] + more, 0
            continue
        if start == len(text) and not in_array:
            return
        if failure:
            line += text.count("\n", at, getattr(failure, "pos", start))
            raise InputError(f"line {line}: the JSON is broken or cut short ({getattr(failure, 'msg', 'too deep')})")
        yield line + text.count("\n", at, start), value
        line, at = line + text.count("\n", at, end), end


def _unwrapped(value: object, chosen: Mapping[str, str]) -> list[Any]:
    """The rows in {"data": [...]}, or in an object of equally long columns; else the value itself."""
    if not isinstance(value, dict) or not value:
        return [value]
    lists = [one for one in value.values() if isinstance(one, list)]
    roles = find_roles(value, chosen)
    texts = [value[roles[role]] for role in ("question", "response") if role in roles]
    if any(not isinstance(one, list) for one in texts):
        return [value]
    if len(value) > 1 and texts and len(lists) == len(value) and len(set(map(len, lists))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    return lists[0] if len(lists) == 1 else [value]


def _is_whole_value(line: str) -> bool:
    try:
        return isinstance(json.loads(line.strip().removesuffix(",")), dict | str)
    except (ValueError, RecursionError):
        return False


def json_records(file: TextIO, chosen: Mapping[str, str], bare: str) -> Iterator[Record]:
    """By content, not by name. `bare` is the role of a row that is only a string."""
    in_array = file.read(_CHUNK).lstrip().startswith("[")
    file.seek(0)
    first = [] if in_array else list(itertools.islice(filter(str.strip, file), 3))
    file.seek(0)
    if len(first) > 1 and first[0].strip() != "{" and any(map(_is_whole_value, first)):
        yield from _lines(file, chosen, bare)
        return
    for line, value in _stream(file):
        for row in [value] if in_array else _unwrapped(value, chosen):
            yield _record(line, row, chosen, bare)
