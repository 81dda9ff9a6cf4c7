"""What a column's name says of its role: question, response, label and so on."""

import functools
import re
from collections.abc import Iterable, Mapping

from pinose.core.errors import InputError

RANKED_NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "question": (
        ("question",), ("prompt", "query", "input", "instruction", "questions"),
        ("user_input",), ("inputs",), ("attributes_llm_input_messages",), ("attributes_input_value",),
    ),
    "response": (
        ("response",),
        (
            "answer", "statement", "claim", "completion", "output", "reply", "text", "sentence",
            "model_answer", "responses", "statements", "claims",
        ),
        ("actual_output",), ("outputs",), ("attributes_llm_output_messages",), ("attributes_output_value",),
    ),
    "messages": (("messages",), ("conversation",), ("conversations",), ("turns",)),
    "context": (("retrieved_contexts",), ("retrieval_context",), ("contexts",), ("context",)),
    # DeepEval writes both its columns of documents, and often leaves `retrieval_context` empty.
    "spare_context": (("context",),),
    "label": (("label",), ("correct", "is_correct", "is_true", "factual", "truth")),
    "answers": (
        ("answers",),
        ("gold", "gold_answer", "gold_answers", "aliases", "reference", "references"),
        ("expected_output",), ("ground_truth",), ("ground_truths",),
    ),
    "vote_share": (("vote_share",),),
    "sentences": (("sentences",),),
    "spans": (("spans",),),
    "sample_rate": (("sample_rate", "sampling_rate"),),
}  # fmt: skip
"""Each role's usual column names, by rank. A higher rank wins, and two columns of one rank are ambiguous."""

NAMES = {role: tuple(name for rank in ranks for name in rank) for role, ranks in RANKED_NAMES.items()}
USUAL_NAMES = frozenset(name for names in NAMES.values() for name in names)
_MAYBE_DOCUMENTS = ("reference", "references", "documents", "docs", "sources", "source_documents", "chunks", "passages")


def plain_name(name: str) -> str:
    """A name without its case and punctuation: `Gold Answer:` is `gold_answer`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def note_on_documents(titles: Iterable[str]) -> str | None:
    """For a file with no column of documents. Phoenix keeps them in `reference`, where Ragas keeps a gold answer."""
    title = next((title for title in titles if plain_name(title) in _MAYBE_DOCUMENTS), None)
    return (
        title and f"The column {title!r} is not read as documents. If it holds them, give --context-column {title!r}."
    )


class Columns:
    """`chosen` has the column that the user named for a role, or None for a role that no column is to play.

    `bare` is the role of a row that is only a string.
    """

    def __init__(self, chosen: Mapping[str, str | None], bare: str) -> None:
        self.bare = bare
        self.own_names = {plain_name(name) for name in chosen.values() if name}
        self._chosen = {"spare_context": None, **chosen} if "context" in chosen else chosen
        self.roles = functools.lru_cache(64)(self._roles)  # Every row of a JSON file asks, and most are alike.

    def _roles(self, *titles: str) -> Mapping[str, str]:
        """The column that plays each role. Raises `InputError` if two have an equal right to one."""
        roles = {}
        for role in RANKED_NAMES:
            found = self._candidates(role, titles)
            if len(found) > 1:
                both = " and ".join(map(repr, found))
                raise InputError(f"the columns {both} could each be the {role}: rename one, or give --{role}-column")
            if found:
                roles[role] = found[0]
        return roles

    def _candidates(self, role: str, titles: tuple[str, ...]) -> list[str]:
        if role not in self._chosen:
            ranks = [set(rank) - self.own_names for rank in RANKED_NAMES[role]]
        elif (name := self._chosen[role]) in titles:
            return [title for title in titles if title == name]
        else:
            ranks = [{plain_name(name)}] if name else []
        matches = ([title for title in titles if plain_name(title) in rank] for rank in ranks)
        return next(filter(None, matches), [])
