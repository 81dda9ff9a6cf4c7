"""Has the model score one answer while it is still being written."""

from collections.abc import Callable
from typing import Any, Protocol

from pinose.core.errors import InputError, PinoseError
from pinose.core.request import DetectRequest, Message
from pinose.core.result import Detection, SentenceScore
from pinose.models.engine.events import SentenceDone
from pinose.service.http.admission import check_characters, read_item
from pinose.service.scheduler import Progress, Scheduler, Ticket

OnSentence = Callable[[SentenceScore], None]


class Scoring(Protocol):
    """The scoring of one answer, whether the upstream writes it or the local model."""

    def extend(self, text: str) -> None:
        """Takes more of the answer."""

    async def finish(self, answer: Message) -> Detection:
        """The verdict on the whole answer. Raises `PinoseError` if there is none."""

    def close(self, reason: PinoseError | None) -> None:
        """Stops whatever work is left. With no reason, the client has left."""


def read_history(messages: list[Any], scheduler: Scheduler) -> list[Message] | InputError:
    """The messages before an answer, or why no answer to them can be scored."""
    unanswered = {"messages": [*messages, {"role": "assistant", "content": ""}]}
    try:
        request = read_item(unanswered, scheduler.settings)
    except InputError as error:
        return error
    assert request.messages is not None
    return request.messages[:-1]


class RelayedScoring:
    """Scores text that is written elsewhere. The documents are read at once, and each sentence as it closes.

    If the queue has no room for that, or it fails, the answer is scored in one go when it is whole.
    """

    def __init__(self, scheduler: Scheduler, history: list[Message] | PinoseError, on_sentence: OnSentence) -> None:
        self._scheduler = scheduler
        self._history = history
        self._on_sentence = on_sentence
        self._characters = 0
        self._ticket: Ticket | None = None
        if not isinstance(history, PinoseError):
            self._ticket = scheduler.follow(self._request(Message(role="assistant", content="")))
        if self._ticket:
            self._ticket.on_progress = self._on_progress

    def extend(self, text: str) -> None:
        self._characters += len(text)
        # Past the limit there is no point: `finish` will refuse the answer.
        if self._ticket and self._characters <= self._scheduler.settings.max_characters:
            self._scheduler.extend(self._ticket, text)

    async def finish(self, answer: Message) -> Detection:
        request = self._request(answer)
        check_characters(request, self._scheduler.settings)
        if self._ticket is None or self._ticket.outcome.done():
            return await self._scheduler.detect(request)
        self._scheduler.finish(self._ticket, request)
        return (await self._ticket.done()).detection

    def close(self, reason: PinoseError | None) -> None:
        if self._ticket:
            self._scheduler.abandon(self._ticket, reason)

    def _request(self, answer: Message) -> DetectRequest:
        if isinstance(self._history, PinoseError):
            raise self._history
        return DetectRequest(messages=[*self._history, answer], sentences=True)

    def _on_progress(self, progress: Progress) -> None:
        if isinstance(progress, SentenceDone):
            self._on_sentence(progress.sentence)
