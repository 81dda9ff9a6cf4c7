"""Matching a claim with passages by meaning, for when it has other words or another language than they have."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pinose.models.text.documents.document import Excerpt
from pinose.models.text.documents.terms import terms

MOST_EMBEDDED = 256
"""Documents of more passages than this are searched by their words alone: each passage costs a pass of the model."""
ENOUGH_WORDS = 0.6
"""Passages that hold this share of a claim's words need no second look."""


class Embedder(Protocol):
    problem: str | None
    """Why it is not ready, once it has tried to be."""

    @property
    def vector(self) -> Callable[[str], NDArray[np.float32]]:
        """Gives a text's vector, of length 1. Recent texts cost nothing."""

    def is_ready(self) -> bool: ...


def words_suffice(claim: str, found: Sequence[Excerpt]) -> bool:
    wanted = set(terms(claim))
    held = {term for excerpt in found for term in terms(excerpt.shown)}
    return len(wanted & held) >= ENOUGH_WORDS * len(wanted)


def similarities(text: str, excerpts: Sequence[Excerpt], embedder: Embedder) -> NDArray[np.float32]:
    return np.stack([embedder.vector(excerpt.decoded) for excerpt in excerpts]) @ embedder.vector(text)
