"""What a build is to make, and with which models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinose.offline.llm.completions import stable_seed
from pinose.offline.pipeline.stages import Source


@dataclass(frozen=True)
class Plan:
    model: Source
    sampler: Source
    reviewer: Source
    writer: Source
    questions: Sequence[str] | None
    """None to bootstrap them."""
    seeds: Sequence[str] | None
    num_questions: int
    answers: int
    judge: str
    rounds: int
    recipe: str
    seed: int
    requests: Sequence[str] | None = None
    """What the writer writes chat replies to. None for the built-in ones."""
    documents: Sequence[str] = ()
    """The user's own, cut into passages. Without any, the writer writes some."""
    num_requests: int | None = None
    num_documents: int | None = None
    num_seed_replies: int | None = None
    """For each of these three, None means all."""
    inputs: Sequence[Path] = ()
    """The user's files."""

    def settings(self) -> dict[str, Any]:
        """Whatever changes the result, under its flag's name. Addresses and keys may change between runs."""

        def digest(texts: Sequence[str] | None) -> str | None:
            return f"({len(texts)} with checksum {stable_seed(*texts):08x})" if texts else None

        models = {role: getattr(self, role) for role in ("model", "sampler", "reviewer", "writer")}
        chat_inputs = {
            "requests": digest(self.requests),
            "documents": digest(self.documents),
            **{name: getattr(self, name) for name in ("num_requests", "num_documents", "num_seed_replies")},
        }
        return {
            **{role: source.name + (" (on a server)" if source.server else "") for role, source in models.items()},
            "precision": self.model.precision,
            **{name: getattr(self, name) for name in ("num_questions", "answers", "judge", "rounds", "recipe", "seed")},
            "questions": digest(self.questions),
            "seeds": digest(self.seeds),
            **(chat_inputs if self.recipe == "default" else {}),
        }
