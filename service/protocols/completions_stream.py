"""A stream of OpenAI's chat completion chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pinose.core.errors import PinoseError
from pinose.core.result import SentenceScore
from pinose.service.errors import UpstreamFailed, openai_error
from pinose.service.guard.events import AnswerEvent, Json, Note
from pinose.service.guard.gate import Output
from pinose.service.guard.ruling import Ruling
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols.completions import ENVELOPE_FIELDS, choices_of, read_choice
from pinose.service.protocols.events import DONE, encode_event
from pinose.service.protocols.openai import is_text_part, only, usage_of, without

_PLACE = (0, 0)
"""A choice has one message, and clients gather each of its fields on its own."""


class CompletionsStream:
    """A `StreamProtocol`. Each choice's finish is kept back until the end, to go out once and with its detection."""

    ends_with_done = True

    def __init__(self, request: Json) -> None:
        self._choices_asked = request["n"] if isinstance(request.get("n"), int) else 1
        self._envelope: Json = {"object": "chat.completion.chunk"}
        self._finishes: dict[int, Json] = {}
        """For each choice that has begun, its finish; or the one that it gets if none comes."""
        self._finished: set[int] = set()
        self._finish_fields: Json = {}
        """The top-level fields of the chunks that had a finish, such as usage."""
        self._trailers: list[Json] = []
        """Chunks that go after the finishes, such as the one with usage."""
        self._written: set[int] = set()
        self._upstream_error: Json | None = None

    @property
    def is_finished(self) -> bool:
        return bool(self._finished) and self._finished == self._finishes.keys() and not self._upstream_error

    @property
    def expects_more(self) -> bool:
        return not self.is_finished or len(self._finished) < self._choices_asked

    def read(self, chunk: Json) -> Iterator[AnswerEvent]:
        if chunk.get("error"):
            self._upstream_error = chunk
            raise UpstreamFailed("The upstream server reported an error in its stream.")
        self._envelope |= {name: value for name, value in only(chunk, *ENVELOPE_FIELDS).items() if value}
        choices = choices_of(chunk)
        if not only(chunk, "choices", "usage"):
            yield AnswerEvent(is_unknown=True)
        is_idle = not any(choice.get("finish_reason") or _says_something(choice) for choice in choices)
        if (self._finishes and not choices) or (self.is_finished and is_idle):
            self._trailers.append(chunk)
        elif not choices:
            yield AnswerEvent(place=_PLACE, extra=chunk, original=chunk)
        else:
            for choice in choices:  # A vendor's fields speak of the whole chunk, so they go with its last choice.
                yield self._read_choice(chunk if choice is choices[-1] else self._envelope, choice)

    def _read_choice(self, chunk: Json, choice: Json) -> AnswerEvent:
        index = choice["index"] if isinstance(choice.get("index"), int) else 0
        event = replace(read_choice(index, choice, as_object(choice.get("delta"))), place=_PLACE)
        if choice.get("message") and not choice.get("delta"):
            event = replace(event, is_unknown=True)
        finish = self._finishes.setdefault(index, {"index": index, "delta": {}, "finish_reason": "stop"})
        if Note.TOOL_CALL in event.notes and index not in self._finished:
            finish["finish_reason"] = "tool_calls"
        if choice.get("finish_reason"):
            self._finished.add(index)
            self._finish_fields |= {name: value for name, value in chunk.items() if value is not None}
            if not _says_something(choice):
                finish |= choice
                return event
            # Text must not wait for the score, so it goes ahead in a chunk of its own.
            finish |= choice | {"delta": {}, "logprobs": None}
            chunk, choice = self._envelope, choice | {"finish_reason": None}
        rest = _without_text(choice)
        has_extra = _says_something(rest) or any(without(chunk, *ENVELOPE_FIELDS, "choices", "obfuscation").values())
        extra = chunk | {"choices": [rest]} if has_extra else None
        return replace(event, original=chunk | {"choices": [choice]}, extra=extra)

    def write(self, index: int, output: Output) -> Iterator[bytes]:
        match output:
            case AnswerEvent(original=dict(chunk)):
                self._written |= {index} if choices_of(chunk) else set()
                yield encode_event(chunk)
            case AnswerEvent(extra=dict(chunk)):
                yield from self._begin(index)
                yield encode_event(chunk)
            case AnswerEvent(text=text) | Ruling(addition=text) if text:
                yield from self._begin(index)
                yield self._chunk(index, {"content": text})
            case SentenceScore():
                yield from self._begin(index)
                yield self._chunk(index, {}, sentence=output.model_dump())

    def write_ending(self, rulings: Mapping[int, Ruling]) -> Iterator[bytes]:
        last_fields, trailers = self._finish_fields, self._trailers
        if any(ruling.withholds for ruling in rulings.values()):
            last_fields = usage_of(last_fields, rulings.values())
            usages = filter(None, (usage_of(trailer, rulings.values()) for trailer in trailers))
            trailers = [self._envelope | {"choices": []} | usage for usage in usages]
        for index, ruling in sorted(rulings.items()):
            finish = {"index": index, "delta": {}, "finish_reason": ruling.finish_reason}
            if not ruling.withholds:
                finish |= self._finishes.get(index, {})
            fields = last_fields if index == max(rulings) else {}  # Or a client would add the usage up twice.
            if not as_object(finish["delta"]).get("role"):
                yield from self._begin(index)
            yield encode_event(self._envelope | fields | {"choices": [finish | {"detection": ruling.public_detection}]})
        yield from map(encode_event, trailers)
        yield DONE

    def write_error(self, error: PinoseError, ruling: Ruling) -> Iterator[bytes]:
        is_ours = ruling.withholds or not self._upstream_error  # Servers put the text that failed into their errors.
        yield encode_event(openai_error(error) if is_ours else self._upstream_error)

    def _begin(self, index: int) -> Iterator[bytes]:
        """A choice's first chunk names its role, and no other may: clients join the strings."""
        if index not in self._written:
            self._written.add(index)
            yield self._chunk(index, {"role": "assistant", "content": ""})

    def _chunk(self, index: int, delta: Json, **fields: object) -> bytes:
        choice = {"index": index, "delta": delta, "finish_reason": None, **fields}
        return encode_event(self._envelope | {"choices": [choice]})


def _says_something(choice: Json) -> bool:
    """Whether a choice carries more than a role and a finish."""
    return bool(choice.get("logprobs")) or any(without(as_object(choice.get("delta")), "role").values())


def _without_text(choice: Json) -> Json:
    delta = as_object(choice.get("delta"))
    rest = without(delta, "role", "content")
    if other_parts := [part for part in as_list(delta.get("content")) if not is_text_part(part)]:
        rest["content"] = other_parts
    return choice | {"delta": rest}
