"""What a column's name says of its role: question, response, label and so on."""

import functools
import re
from collections.abc import Iterable, Mapping

from pinose.core.errors import InputError

Chosen = Mapping[str, str | None]
"""The column that the user named for a role, or None for a role that no column is to play."""

RANKED_NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "question": (
        ("question",),
        ("prompt", "query", "input", "instruction", "questions"),
        ("user_input",),
    ),
    "response": (
        ("response",),
        (
            "answer", "statement", "claim", "completion", "output", "reply", "text", "sentence",
            "model_answer", "responses", "statements", "claims",
        ),
        ("actual_output",),
    ),
    "messages": (("messages",), ("conversation",), ("conversations",), ("turns",)),
    "context": (("retrieved_contexts",), ("retrieval_context",), ("contexts",), ("context",)),
    # DeepEval writes both its columns of documents, and often leaves `retrieval_context` empty.
    "spare_context": (("context",),),
    "label": (("label",), ("correct", "is_correct", "is_true", "factual", "truth")),
    "answers": (
        ("answers",),
        ("gold", "gold_answer", "gold_answers", "aliases", "reference", "references"),
        ("expected_output",),
        ("ground_truth",),
        ("ground_truths",),
    ),
    "vote_share": (("vote_share",),),
    "sentences": (("sentences",),),
}  # fmt: skip
"""Each role's usual column names, by rank. A higher rank wins, and two columns of one rank are ambiguous."""

NAMES = {role: tuple(name for rank in ranks for name in rank) for role, ranks in RANKED_NAMES.items()}


def plain_name(name: str) -> str:
    """A name without its case and punctuation: `Gold Answer:` is `gold_answer`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def find_roles(columns: Iterable[str], chosen: Chosen) -> Mapping[str, str]:
    """The column that plays each role. Raises `InputError` if two have an equal right to one."""
    return _roles(tuple(columns), tuple(chosen.items()))


@functools.lru_cache(maxsize=64)  # Every row of a JSON file asks, and nearly all have the same columns.
def _roles(columns: tuple[str, ...], choices: tuple[tuple[str, str | None], ...]) -> Mapping[str, str]:
    chosen = dict(choices)
    named = [(column, plain_name(column)) for column in columns]
    taken = {plain_name(name) for name in chosen.values() if name}
    free = [(column, plain) for column, plain in named if plain not in taken]
    roles = {}
    for role, ranks in RANKED_NAMES.items():
        if role in chosen:
            found = _chosen_columns(named, chosen[role])
        elif role == "spare_context" and "context" in chosen:
            found = []
        else:
            found = _best_ranked_columns(free, ranks)
        if len(found) > 1:
            raise InputError(
                f"the columns {' and '.join(map(repr, found))} could each be the {role}: "
                f"rename one, or choose with --{role}-column"
            )
        if found:
            roles[role] = found[0]
    if roles.get("spare_context") == roles.get("context"):
        roles.pop("spare_context", None)
    return roles


def _chosen_columns(named: list[tuple[str, str]], name: str | None) -> list[str]:
    if name is None:
        return []
    exact = [column for column, _ in named if column == name]
    return exact or [column for column, plain in named if plain == plain_name(name)]


def _best_ranked_columns(named: list[tuple[str, str]], ranks: Iterable[tuple[str, ...]]) -> list[str]:
    for rank in ranks:
        if found := [column for column, plain in named if plain in rank]:
            return found
    return []
