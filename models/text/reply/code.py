"""Telling real code from prose or data that was put in a fence. When in doubt, it is not code."""

import re

from pinose.models.text.grammar import ends_sentence, has_verb
from pinose.models.text.words import word_set

JSON = word_set("json jsonc json5 jsonl ndjson")
YAML = word_set("yaml yml")
_TEXT = word_set("csv html markdown md plain plaintext text tsv txt xml")

_SYNTAX = re.compile(r"[{}]|;$|\w[(\[]|\w_\w|::|&&|\w=\S|^(?:\$|>>>|//|SELECT) |^\w+\.\w\w")
_PROSE_START = re.compile(r"[-+*>\"'(| ]*(?:\d|[^\W_a-z](?![A-Z]))")
_COMMAND = re.compile(r"[a-z./][^\s:]* [^:]")


def is_code(language: str, body: str) -> bool:
    """Whether a fence's body is a program or commands. `language` is the fence's own word, and may be empty."""
    if language in JSON | YAML | _TEXT:
        return False
    lines = [line.strip() for line in body.split("\n") if any(map(str.isalnum, line))]
    code_lines = sum(_is_code_line(line, language) for line in lines)
    if language:
        return code_lines > 0
    return 2 * code_lines >= max(len(lines), 1) and not any(map(_is_sentence, lines))


def _is_code_line(line: str, language: str) -> bool:
    if _is_sentence(line):
        return False
    if _SYNTAX.search(line):
        return True
    is_clause = line[0].isalnum() and line.count(" ") >= 3 and "=" not in line and has_verb(line)
    if is_clause or _PROSE_START.match(line):
        return False
    return bool(language) or (bool(_COMMAND.match(line)) and not ends_sentence(line))


def _is_sentence(line: str) -> bool:
    return line[0].isalnum() and not line[0].islower() and line.count(" ") >= 2 and ends_sentence(line)
