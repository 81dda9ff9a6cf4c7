"""Short documents for the context head to learn from: written by the model, or cut from the user's own."""

from collections.abc import Sequence
from typing import TypedDict

from pinose.models.executors.writing import Sampling
from pinose.models.text.documents.document import Document, Excerpt
from pinose.models.text.documents.excerpts import cut
from pinose.offline.labelling.corpus import seed_lines
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

_SYSTEM = (
    "You write short, realistic documents of about 80 words, full of specific details such as names, numbers and "
    "dates. Use no placeholders and no markdown. Reply with the document alone."
)
MAX_TOKENS = 120


class SourceDocument(TypedDict):
    brief: str
    """What the model was asked to write."""
    text: str


def invented_briefs() -> list[str]:
    """Briefs for documents about made-up things, of which no model can know anything."""
    return seed_lines("invented-documents.txt")


def built_in_briefs() -> list[str]:
    return invented_briefs() + seed_lines("factual-documents.txt")


def passages_of(documents: Sequence[str]) -> list[str]:
    """A user's documents, cut into different passages about as long as the written ones."""
    wholes = (Excerpt(Document("context", number, 0, text), 0, len(text)) for number, text in enumerate(documents))
    return list(dict.fromkeys(passage.text for whole in wholes for passage in cut(whole)))


def _whole_part(text: str, finished: bool) -> str:
    """Drop code fences, and the sentence or line that the token limit cut."""
    lines = [line for line in text.strip().splitlines() if not line.startswith("```")]
    text = "\n".join(lines)
    return text if finished else text[: max(text.rfind("\n"), text.rfind(". ") + 1)].rstrip()


def write_documents(briefs: Sequence[str], completer: Completer, seed: int) -> list[SourceDocument]:
    asks = [
        (Prompt("Write", f" {brief}.", _SYSTEM), Sampling(MAX_TOKENS, 0.7, seed=stable_seed(seed, brief)))
        for brief in briefs
    ]
    return [
        SourceDocument(brief=brief, text=_whole_part(completion.text, completion.finished))
        for brief, completion in zip(briefs, completer.complete(asks), strict=True)
    ]
