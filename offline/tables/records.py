"""A row of a user's file, and what its columns mean."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pinose.core.errors import InputError

NAMES = {
    "question": ("question", "questions", "prompt", "query", "input", "instruction"),
    "response": (
        "response", "answer", "statement", "claim", "completion", "output", "reply", "text", "sentence",
        "model_answer", "responses", "statements", "claims",
    ),
    "label": ("label", "correct", "is_correct", "is_true", "factual", "truth"),
    "answers": ("answers", "gold", "gold_answer", "gold_answers", "aliases", "reference", "references"),
    "vote_share": ("vote_share",),
    "sentences": ("sentences",),
}  # fmt: skip
"""Each role's usual column names. The first is its own, and wins over the others."""

_LABELS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "correct", "right"], True)
_LABELS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "incorrect", "wrong"], False)


class Number(float):
    """A JSON number that remembers its spelling: the answer 1.50 is not 1.5."""

    spelling: str

    def __new__(cls, spelling: str) -> "Number":
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


def plain_name(name: object) -> str:
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


def find_roles(columns: Iterable[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Which column plays each role. `chosen` holds the user's own choices."""
    columns, roles = list(columns), {}
    taken = set(map(plain_name, chosen.values()))
    for role, usual in NAMES.items():
        if role in chosen:
            found = [one for one in columns if one == chosen[role]]
            found = found or [one for one in columns if plain_name(one) == plain_name(chosen[role])]
        else:
            found = [one for one in columns if plain_name(one) in usual and plain_name(one) not in taken]
            found = [one for one in found if plain_name(one) == role] or found
        if len(found) > 1:
            raise InputError(
                f"the columns {' and '.join(map(repr, found))} could each be the {role}: "
                f"rename one, or choose with --{role}-column"
            )
        if found:
            roles[role] = found[0]
    return roles


def as_text(value: object) -> str:
    if isinstance(value, Number):
        return value.spelling
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Record:
    line: int
    cells: Mapping[str, Any]
    """Everything in the row, under the file's own names."""
    roles: Mapping[str, str]
    problem: str | None = None
    """Why the row cannot be used, if it cannot."""

    def value(self, role: str) -> Any:
        if self.problem:
            raise InputError(self.problem)
        return self.cells.get(self.roles[role]) if role in self.roles else None

    def text(self, role: str) -> str:
        value = self.value(role)
        if isinstance(value, list | dict):
            raise InputError(f"the {role} is a list or an object, not text")
        # No-break spaces, padding NULs and a terminal's colours come from the saving, not from the writer.
        text = re.sub(r"\0|\x1b\[[\d;]*m", "", as_text(value)).replace("\xa0", " ").strip()
        if re.search(r"[\ud800-\udfff]", text):
            raise InputError(f"the {role} has bytes that are not text in the file's encoding")
        return text

    def label(self) -> bool:
        if (label := _LABELS.get(self.text("label").casefold())) is None:
            raise InputError("the label is not true/false, yes/no or 1/0")
        return label

    def answers(self) -> list[str]:
        """A list, a JSON list in a cell, or text with | between the answers."""
        value = self.value("answers")
        if isinstance(value, str) and value.lstrip().startswith("["):
            try:
                value = ast.literal_eval(value.strip())
            except (ValueError, SyntaxError):
                raise InputError("the gold answers start like a list but are not one") from None
        given = map(as_text, value) if isinstance(value, list) else as_text(value).split("|")
        if not (answers := [one.strip() for one in given if one.strip()]):
            raise InputError("there is no gold answer")
        return answers
