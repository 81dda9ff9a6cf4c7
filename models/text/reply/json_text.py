"""JSON in words: "country: Peru; capital: Lima"."""

import json
import re

from pinose.models.text.reply.placed import Placed, join

_JSON_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)"?(?P<is_key>(?=\s*:))?|[{}\[\],:]|[^{}\[\],:"]+', re.DOTALL)
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_UNDERSCORE = re.compile("_")


def is_json(text: str) -> bool:
    """Whether it is an object or an array."""
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str, strict=False) is not None
    except (ValueError, RecursionError):
        return False


def read_json(source: Placed) -> Placed:
    """JSON put into words. It may be cut short, or malformed."""
    parts: list[Placed | str] = []
    inside: list[str] = []
    for token in _JSON_TOKEN.finditer(source.text):
        mark = token[0]
        if token["string"] is not None:
            string = _unescaped(source.group(token, "string"))
            parts.append(string if token["is_key"] is None else string.sub(_UNDERSCORE, " "))
        elif mark in ("{", "["):
            parts.append(" " if not inside else "(" if mark == "{" else "")
            inside.append(mark)
        elif mark in ("}", "]"):
            del inside[-1:]
            parts.append(")" if mark == "}" and inside else "")
        elif mark in (",", ":"):
            parts.append("; " if mark == "," and inside[-1:] == ["{"] else f"{mark} ")
        else:
            parts.append(source.group(token).strip())
    return join(parts)


def _unescaped(string: Placed) -> Placed:
    escapes = {escape.span(): json.loads(f'"{escape[0]}"') for escape in _JSON_ESCAPES.finditer(string.text)}
    return string.replace({span: text.encode(errors="replace").decode() for span, text in escapes.items()})
