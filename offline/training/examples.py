"""What one head is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pinose.core.errors import InputError
from pinose.models.probe.inputs import TextInput
from pinose.offline.labelling.corpus import Spans
from pinose.offline.llm.completions import stable_seed

Mask = NDArray[np.bool_]

FEWEST_ROWS = 20
HELD_OUT_SHARE = 0.1
NEITHER = 0.5
"""The target of a row that is neither true nor false."""
OWN_ANSWER = "own_answer"
"""The origin of an answer that the model gave, and whose vote its self-check agreed with."""


@dataclass(frozen=True)
class Example:
    group: str
    """The question or document that it came from. A group is never split between training and validation."""
    text: TextInput
    target: float
    """From 0 to 1; or for a head that chooses, the index of its class."""
    origin: str = "answer"
    weight: float = 1.0
    spans: Spans = ()
    is_whole_reply: bool = False
    """Whether it is one of the sentences of a reply that was written as such, or a twin of one."""
    token_ends: Sequence[int] = ()
    """Where in the sentence each of its tokens ends, once it has been tokenised."""

    @property
    def reply(self) -> tuple[str, str]:
        """Alike for the sentences of one reply, and for their twins."""
        return self.group, self.text.question


def labels_of(examples: Sequence[Example]) -> list[bool]:
    return [example.target > NEITHER for example in examples if example.target != NEITHER]


def has_enough(labels: Sequence[bool]) -> bool:
    return min(sum(labels), len(labels) - sum(labels)) >= FEWEST_ROWS


def check_enough(labels: Sequence[bool]) -> None:
    if not has_enough(labels):
        raise InputError(
            f"There are {sum(labels)} true and {len(labels) - sum(labels)} false rows, and a probe needs at least "
            f"{FEWEST_ROWS} of each. Use more questions, or easier ones if true rows are short."
        )


def hold_out(examples: Sequence[Example]) -> Mask:
    """Choose whole groups for validation, so that both sides get both labels."""
    groups = sorted({example.group for example in examples}, key=lambda group: stable_seed("validation", group))
    labels = np.array([example.target > 0.5 for example in examples])
    for share in (HELD_OUT_SHARE, 0.25, 0.5):
        chosen = set(groups[: max(1, round(len(groups) * share))])
        mask = np.array([example.group in chosen for example in examples])
        if len(set(labels[mask])) == len(set(labels[~mask])) == 2:
            return mask
    raise InputError("The true or the false rows all come from too few questions to hold some out. Use more questions.")
