"""What a build is to make, and with which models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pinose.offline.llm.completions import stable_seed
from pinose.offline.pipeline.stages import Source


@dataclass(frozen=True)
class Plan:
    model: Source
    sampler: Source
    reviewer: Source
    questions: Sequence[str] | None
    """None to bootstrap them."""
    seeds: Sequence[str] | None
    num_questions: int
    answers: int
    judge: str
    rounds: int
    recipe: str
    seed: int
    requests: Sequence[str] = ()
    """What the sampler writes chat replies to."""
    briefs: Sequence[str] = ()
    """What it writes documents about."""
    documents: Sequence[str] = ()
    """The user's own, cut into passages."""

    def settings(self) -> dict[str, Any]:
        """Whatever changes the result, under its flag's name. Addresses and keys may change between runs."""

        def digest(texts: Sequence[str] | None) -> str | None:
            return f"({len(texts)} with checksum {stable_seed(*texts):08x})" if texts else None

        models = {role: getattr(self, role) for role in ("model", "sampler", "reviewer")}
        chat_inputs = {"requests": self.requests, "num_documents": self.briefs, "documents": self.documents}
        return {
            **{role: source.name + (" (on a server)" if source.server else "") for role, source in models.items()},
            "precision": self.model.precision,
            **{name: getattr(self, name) for name in ("num_questions", "answers", "judge", "rounds", "recipe", "seed")},
            "questions": digest(self.questions),
            "seeds": digest(self.seeds),
            **{flag: digest(texts) for flag, texts in chat_inputs.items() if self.recipe == "default"},
        }
