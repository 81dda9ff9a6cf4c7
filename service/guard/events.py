"""What a protocol tells the guard of a request and its answers, in the same terms whatever the wire format."""

from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pinose.core.errors import PinoseError

Json = dict[str, Any]
Place = tuple[int, int]
"""An item of a stream, and a part of that item. Parts keep their order."""


class Note(StrEnum):
    """What only the protocol can know of an answer. Each is worded as the warning that the caller gets."""

    STORED_HISTORY = "Messages that the upstream has stored were not read, since they are not in the request."
    HIDDEN_RESULTS = "The results of a hosted tool were not read, since the reply lacks them. Ask with 'include'."
    MEDIA = "Parts of the response that are not text were not read."
    CUT = "The answer was cut at the upstream's limit on tokens."
    REASONING = "The reply's reasoning was not checked."
    REFUSAL = "The reply's refusal was not checked."
    TOOL_CALL = "The arguments of the reply's tool calls were not checked."
    MISPLACED_OPTION = (
        "A chat's top-level 'context', 'grounding', 'threshold' and 'trusted_roles' are not read. Put them in the "
        'field \'pinose\', as OpenAI\'s clients do with extra_body={"pinose": {"context": [...]}}.'
    )


@dataclass(frozen=True)
class AnswerEvent:
    """One piece of one answer. The guard reads its `text`, and only passes on or withholds what is `Json`."""

    index: int = 0
    """Which of the reply's answers it belongs to."""
    text: str = ""
    place: Place | None = None
    """None if only the whole reply can carry it."""
    extra: Json | None = None
    """All else that came with the text, such as reasoning or a tool call. It may repeat the text."""
    original: Json | None = None
    """The text and the extra together, as they came."""
    opens: bool = False
    """It comes before anything that the model wrote."""
    closes: bool = False
    """No text can be added at its place after it."""
    notes: Set[Note] = frozenset()
    tool_turn: tuple[Json, ...] = ()
    """The call of one of the upstream's own tools and what it found, as chat messages."""
    is_unknown: bool = False
    """Its shape is not the protocol's, so it could hold an answer that was not found."""
    fault: PinoseError | None = None
    """Why the answer cannot be scored."""


@dataclass(frozen=True)
class Draft:
    """The answer to a call that the guard made itself."""

    text: str
    prompt_tokens: int
    completion_tokens: int
    is_cut: bool


AskAgain = Callable[[list[Json]], Awaitable[Draft]]
"""Has the answer's source answer the caller's messages and then these, with no tools."""


@dataclass(frozen=True)
class Prompt:
    """What the caller asked."""

    messages: list[Any]
    """In the chat completions shape, and not yet validated."""
    wants_json: bool = False
    notes: Set[Note] = frozenset()
    fault: PinoseError | None = None
    """Why the request could not be read, so that no answer to it can be scored."""
    draw_sample: Callable[[], Awaitable[Draft]] | None = None
    """Has the question answered afresh, if that can be done with no other effect."""
    ask_again: AskAgain | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    question: str | None = None
    """On /detect, in place of messages."""
