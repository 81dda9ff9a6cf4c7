"""How `pinose score` and `pinose compare` read a file of answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pinose.core.errors import InputError
from pinose.core.request import Grounding
from pinose.offline.progress import say
from pinose.offline.scoring import Scorer, context_refusal
from pinose.offline.tables import Table, open_table
from pinose.offline.tables.columns import note_on_documents


@dataclass(frozen=True)
class RowFlags:
    """The columns that the user named, and how they are read."""

    question: str | None
    response: str | None
    messages: str | None
    context: str | None
    encoding: str | None
    grounding: Grounding | None

    def __post_init__(self) -> None:
        if self.context and self.grounding == "off":
            raise InputError("--context-column would not be read with --grounding off. Give only one of them.")

    @contextmanager
    def open(self, path: Path) -> Iterator[Table]:
        """The table, after a word on any column that it seems to lack."""
        chosen = {role: getattr(self, role) for role in ("question", "response", "messages", "context")}
        ignored = ["label", "answers", "question"] if self.messages else ["label", "answers"]
        with open_table(path, ("response",), chosen, self.encoding, ignored) as table:
            if not table.roles & {"question", "messages"} and len(table.columns) > 1:
                say("There is no question column, so each row is scored as a statement. --question-column names one.")
            if "context" not in table.roles and self.grounding != "off" and (note := note_on_documents(table.columns)):
                say(note)
            yield table

    def reads_context(self, scorer: Scorer, table: Table) -> bool:
        """A probe that reads no documents still scores a file that merely has some, and says so."""
        is_required = bool(self.context) or self.grounding == "strict"
        if not is_required and ("context" not in table.roles or self.grounding == "off"):
            return False
        refusal = context_refusal(scorer)
        if refusal is None:
            return True
        if is_required:
            raise InputError(f"{refusal} To score by the model's knowledge alone, give only --grounding off.")
        say(
            f"Warning: the file's documents are not read, and its rows are scored by the model's knowledge. {refusal} "
            "--grounding off asks for this without the warning."
        )
        return False
