"""What a cell holds: text, or a list or object that the text spells."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

from pinose.core.errors import InputError

DEEPEST_NESTING = 100

_STRING_OR_OBJECT_END = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""")


class Number(float):
    """A JSON number that remembers its spelling: the answer 1.50 is not 1.5."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


DECODER = json.JSONDecoder(parse_float=Number, parse_constant=lambda _: None)


def as_text(value: object) -> str:
    """A cell as text: nothing for null, and JSON for what is not a string."""
    if isinstance(value, Number):
        return value.spelling
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def clean_text(value: object, role: str) -> str:
    """A cell's text without what comes from the saving: no-break spaces, padding NULs and a terminal's colours."""
    text = re.sub(r"\0|\x1b\[[\d;]*m", "", as_text(value))
    if re.search(r"[\ud800-\udfff]", text):
        raise InputError(f"the {role} has bytes that are not text in the file's encoding; --encoding names another")
    return text.replace("\xa0", " ").strip()


def parsed(value: object) -> Any:
    """The list, object or string that a cell spells, in JSON or as pandas writes one; otherwise the cell itself."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        parsers: list[Callable[[str], Any]] = [json.loads, _python_literal]
        for parse in parsers[:1] if value.lstrip().startswith('"') else parsers:
            try:
                found = parse(value.strip())
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
            return value if is_too_deep(found) else found
    return value


def unquoted(text: str) -> str:
    """Text that an export encoded as a JSON string, once or more."""
    return unquoted(inner) if text.startswith('"') and (inner := parsed(text)) != text else text


def _python_literal(text: str) -> Any:
    """Also reads a NumPy array, `['a' 'b']`, whose items Python would join into one string."""
    with_commas = _STRING_OR_OBJECT_END.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):  # About unknown escapes, which are kept as they are.
        literal = ast.literal_eval(with_commas)
    if isinstance(literal, tuple):
        raise TypeError("Lists in a row are text.")
    return json.loads(json.dumps(literal))  # Refuses bytes and sets, which no file format of ours can hold.


def is_too_deep(value: object, depth: int = 0) -> bool:
    """Whether writing it out again could overflow the stack."""
    if not isinstance(value, list | dict):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth >= DEEPEST_NESTING or any(is_too_deep(member, depth + 1) for member in members)
