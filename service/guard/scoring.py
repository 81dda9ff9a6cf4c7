"""Has the model score one answer while it is still being written."""

from collections.abc import Callable
from typing import Any, Protocol

from pinose.core.errors import InputError, PinoseError
from pinose.core.messages import Message
from pinose.core.request import DetectRequest
from pinose.core.result import Detection, SentenceScore
from pinose.models.engine.events import SentenceDone
from pinose.service.http.admission import check_characters, read_item
from pinose.service.policy import Policy
from pinose.service.scheduler import Scheduler, Ticket
from pinose.service.settings import Limits

OnSentence = Callable[[SentenceScore], None]


class Scoring(Protocol):
    """The scoring of one answer, whether the upstream writes it or the local model."""

    def follow(self, on_sentence: OnSentence) -> None:
        """Starts to score sentences as they close."""

    def extend(self, text: str) -> None:
        """Takes more of the answer."""

    async def finish(self, turn: list[Message]) -> Detection:
        """The verdict on the last of these messages, which follow the caller's. Raises `PinoseError` if it has none."""

    def close(self, reason: PinoseError | None) -> None:
        """Stops whatever work is under way. With no reason, the client has left."""


def read_history(messages: list[Any], limits: Limits) -> list[Message] | InputError:
    """The messages before an answer, or why no answer to them can be scored."""
    try:
        request = read_item({"messages": [*messages, {"role": "assistant", "content": ""}]}, limits)
    except InputError as error:
        return error
    assert request.messages is not None
    return request.messages[:-1]


class RelayedScoring:
    """Scores text that is written elsewhere. One that is not followed to its end is scored then, in one go."""

    def __init__(self, scheduler: Scheduler, history: list[Message] | PinoseError, policy: Policy) -> None:
        self._scheduler = scheduler
        self._history = history
        self._policy = policy
        self._characters = 0
        self._ticket: Ticket | None = None

    def follow(self, on_sentence: OnSentence) -> None:
        if not isinstance(self._history, PinoseError):
            self._ticket = self._scheduler.follow(self._request([Message(role="assistant", content="")]), self._policy)
        if self._ticket:
            self._ticket.on_progress = lambda news: on_sentence(news.sentence) if type(news) is SentenceDone else None

    def extend(self, text: str) -> None:
        self._characters += len(text)
        # Past the limit there is no point: `finish` will refuse the answer.
        if self._ticket and self._characters <= self._scheduler.settings.max_characters:
            self._scheduler.extend(self._ticket, text)

    async def finish(self, turn: list[Message]) -> Detection:
        request = self._request(turn)
        check_characters(request, self._scheduler.settings)
        if self._ticket is None or self._ticket.outcome.done():
            return await self._scheduler.detect(request, self._policy)
        self._scheduler.finish(self._ticket, request)
        return (await self._ticket.done()).detection

    def close(self, reason: PinoseError | None) -> None:
        if self._ticket:
            self._scheduler.abandon(self._ticket, reason)

    def _request(self, turn: list[Message]) -> DetectRequest:
        if isinstance(self._history, PinoseError):
            raise self._history
        return self._policy.applied_to(DetectRequest(messages=[*self._history, *turn]))
