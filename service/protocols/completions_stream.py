"""A stream of OpenAI's chat completion chunks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pinose.core.errors import PinoseError
from pinose.core.result import SentenceScore
from pinose.service.errors import UpstreamFailed, openai_error
from pinose.service.guard.actions import Ruling
from pinose.service.guard.guard import Chat
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols.completions import ENVELOPE_FIELDS, choices_of, gather, is_text_part, only
from pinose.service.protocols.events import DONE, encode_event

Json = dict[str, Any]


class CompletionsStream:
    """A `StreamProtocol`. Each choice's finish is kept back until the end, to go out once and with its detection."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._withholds = chat.settings.may_block
        self._envelope: Json = {"object": "chat.completion.chunk"}
        self._begun: set[int] = set()
        self._finishes: dict[int, Json] = {}
        """Each finished choice, without its text."""
        self._finish_fields: Json = {}
        """The top-level fields of the chunks that had a finish, such as usage."""
        self._extras: defaultdict[int, list[Json]] = defaultdict(list)
        """What else each choice carried while text was withheld: reasoning, tool calls, log-probabilities."""
        self._trailers: list[Json] = []
        """Chunks that go after the finishes, such as the one with usage."""
        self._upstream_error: bytes | None = None

    @property
    def is_finished(self) -> bool:
        return bool(self._begun) and self._begun == self._finishes.keys() and not self._upstream_error

    def read(self, data: Json, raw: bytes) -> Iterator[bytes]:
        if data.get("error"):
            self._upstream_error = raw
            raise UpstreamFailed("The upstream server reported an error in its stream.")
        choices = choices_of(data)
        finishes = any(choice.get("finish_reason") for choice in choices)
        says_more = any(_says_something(choice) for choice in choices)
        if (self.is_finished and not finishes and not says_more) or (self._withholds and not choices):
            self._trailers.append(data)
            return
        self._envelope |= {name: value for name, value in only(data, *ENVELOPE_FIELDS).items() if value}
        for choice in choices:
            yield from self._read_choice(choice)
        if finishes or self._withholds:
            self._finish_fields |= {name: value for name, value in data.items() if value is not None}
        if self._withholds:
            return
        if not finishes:
            yield raw
        elif says_more:  # Text must not wait for the score, so it goes ahead in a chunk of its own.
            ahead = [choice | {"finish_reason": None} for choice in choices]
            yield encode_event({name: value for name, value in data.items() if name != "usage"} | {"choices": ahead})

    def _read_choice(self, choice: Json) -> Iterator[bytes]:
        index = choice["index"] if isinstance(choice.get("index"), int) else 0
        gather(self._chat.answer(index), as_object(choice.get("delta")), choice.get("finish_reason"))
        if self._withholds and index not in self._begun:
            yield self._chunk(index, {"role": "assistant", "content": ""})
        self._begun.add(index)
        if self._withholds and _says_something(extras := _without_text(choice)):
            self._extras[index].append(extras | {"finish_reason": None})
        if choice.get("finish_reason"):
            emptied: Json = {"delta": {}, "logprobs": None} if _says_something(choice) else {}
            self._finishes[index] = choice | emptied

    def write_text(self, index: int, text: str) -> Iterator[bytes]:
        yield self._chunk(index, {"content": text})

    def write_sentence(self, index: int, sentence: SentenceScore) -> Iterator[bytes]:
        yield self._chunk(index, {}, sentence=sentence.model_dump())

    def write_ending(self, rulings: dict[int, Ruling]) -> Iterator[bytes]:
        finish_fields, trailers = self._finish_fields, self._trailers
        if any(ruling.blocks for ruling in rulings.values()):
            finish_fields = only(finish_fields, "usage")
            trailers = [
                self._envelope | {"choices": []} | only(data, "usage") for data in trailers if data.get("usage")
            ]
        last_index = max(rulings)
        for index, ruling in sorted(rulings.items()):
            answer = self._chat.answers[index]
            if not ruling.blocks:
                yield from (encode_event(self._envelope | {"choices": [extras]}) for extras in self._extras[index])
            if message := ruling.message_after(answer.released if ruling.blocks else answer.text):
                yield self._chunk(index, {"content": message})
            finish = self._finish_of(index, ruling) | {"detection": ruling.public_detection(answer.released)}
            fields = finish_fields if index == last_index else {}  # Or a client would add the usage up twice.
            yield encode_event(self._envelope | fields | {"choices": [finish]})
        yield from map(encode_event, trailers)
        yield DONE

    def write_error(self, error: PinoseError) -> Iterator[bytes]:
        if self._upstream_error and not self._withholds:  # Some servers put the text that failed into their error.
            yield self._upstream_error
        else:
            yield encode_event(openai_error(error))

    def _finish_of(self, index: int, ruling: Ruling) -> Json:
        if ruling.blocks:
            return {"index": index, "delta": {}, "finish_reason": "content_filter"}
        usual_reason = "tool_calls" if self._chat.answers[index].calls_tool else "stop"
        return {"index": index, "delta": {}, "finish_reason": usual_reason} | self._finishes.get(index, {})

    def _chunk(self, index: int, delta: Json, **fields: object) -> bytes:
        choice = {"index": index, "delta": delta, "finish_reason": None, **fields}
        return encode_event(self._envelope | {"choices": [choice]})


def _says_something(choice: Json) -> bool:
    """Whether a choice carries more than a role and a finish."""
    delta = as_object(choice.get("delta"))
    return bool(choice.get("logprobs")) or any(value for name, value in delta.items() if name != "role")


def _without_text(choice: Json) -> Json:
    delta = as_object(choice.get("delta"))
    rest = {name: value for name, value in delta.items() if name not in ("role", "content")}
    if other_parts := [part for part in as_list(delta.get("content")) if not is_text_part(part)]:
        rest["content"] = other_parts
    return choice | {"delta": rest}
