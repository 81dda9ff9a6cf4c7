"""What a cell holds: text, a list, or a chat."""

import ast
import io
import json
import re
import tokenize
import warnings
from typing import Any

from pinose.core.errors import InputError

DEEPEST_NESTING = 100

_SPEAKER_KEYS = ("role", "from", "type")
"""Where OpenAI, ShareGPT and Ragas each put a message's speaker."""
_SPEAKERS = {"human": "user", "ai": "assistant", "gpt": "assistant"}
_NEIGHBOURING_ITEMS = ((tokenize.STRING, tokenize.STRING), (tokenize.RBRACE, tokenize.LBRACE))


class Number(float):
    """A JSON number that remembers its spelling: the answer 1.50 is not 1.5."""

    spelling: str

    def __new__(cls, spelling: str) -> "Number":
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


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
        raise InputError(f"the {role} has bytes that are not text in the file's encoding")
    return text.replace("\xa0", " ").strip()


def as_list(value: object) -> list[Any] | None:
    """The list that a cell is, or spells in JSON or as pandas writes one. None if it holds no list."""
    if isinstance(value, list):
        return value
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return None
    for parse in (json.loads, _python_literal):
        try:
            parsed = parse(value.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
            continue
        return parsed if isinstance(parsed, list) and not is_too_deep(parsed) else None
    return None


def _python_literal(text: str) -> Any:
    """Also reads a NumPy array, `['a' 'b']`, whose items Python would join into one string."""
    pieces = []
    previous_kind = None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NL:
            continue
        if (previous_kind, token.exact_type) in _NEIGHBOURING_ITEMS:
            pieces.append(",")
        pieces.append(token.string)
        previous_kind = token.exact_type
    with warnings.catch_warnings(action="ignore"):  # About unknown escapes, which are kept as they are.
        literal = ast.literal_eval(" ".join(pieces))
    return json.loads(json.dumps(literal))  # Refuses bytes and sets, which no file format of ours can hold.


def is_too_deep(value: object, depth: int = 0) -> bool:
    """Whether writing it out again could overflow the stack."""
    if not isinstance(value, list | dict):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth >= DEEPEST_NESTING or any(is_too_deep(member, depth + 1) for member in members)


def is_chat(value: object) -> bool:
    """Whether a value is a list of messages."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    keys = value[0].keys()
    return bool(keys & set(_SPEAKER_KEYS)) and bool(keys & {"content", "value", "tool_calls"})


def as_message(turn: object) -> dict[str, Any]:
    """One turn of a chat in OpenAI's shape."""
    if not isinstance(turn, dict):
        raise InputError("a message is not an object with a role and content")
    if turn.get("role") in ("system", "developer", "user", "assistant", "tool", "function"):
        return turn
    speaker = next((as_text(turn[key]).casefold() for key in _SPEAKER_KEYS if key in turn), "")
    return {**turn, "role": _SPEAKERS.get(speaker, speaker), "content": turn.get("content", turn.get("value"))}
