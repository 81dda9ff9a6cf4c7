"""A stream of the events of OpenAI's Responses API."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from pinose.core.errors import PinoseError
from pinose.core.result import SentenceScore
from pinose.service.errors import UpstreamFailed, detail_of, openai_error
from pinose.service.guard.actions import Ruling
from pinose.service.guard.guard import Chat
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols import responses
from pinose.service.protocols.completions import only
from pinose.service.protocols.events import encode_event

Json = dict[str, Any]

_TEXT_DELTA = "response.output_text.delta"
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete")
_FAILURES = ("response.failed", "error")
_PLACE_FIELDS = ("item_id", "output_index", "content_index")
_ITEM_IDENTITY_FIELDS = ("id", "type", "status", "role", "phase", "name", "namespace", "call_id", "server_label")


@dataclass
class _Span:
    """Where one part of one message lies in the answer's text."""

    place: Json
    start: int
    end: int


class ResponsesStream:
    """A `StreamProtocol`. The last event is kept back until the end, to go out with the detection in its response."""

    def __init__(self, chat: Chat) -> None:
        self._answer = chat.answer(0)
        self._withholds = chat.settings.may_block
        self._sequence_numbers = count()
        self._response: Json = {}
        self._items: dict[int, Json] = {}
        """The output items that have been announced, by their index, and with nothing in them."""
        self._spans: list[_Span] = []
        self._extras: list[Json] = []
        """The events that wait for the verdict, while text is withheld."""
        self._ending: Json | None = None
        self._upstream_error: Json | None = None

    @property
    def is_finished(self) -> bool:
        return self._ending is not None and not self._upstream_error

    def read(self, data: Json, raw: bytes) -> Iterator[bytes]:
        kind = data.get("type")
        if kind in _FAILURES or data.get("error"):
            self._upstream_error = data
            raise UpstreamFailed("The upstream server reported an error in its stream.")
        if kind in _OPENINGS or kind in _ENDINGS:
            self._response = as_object(data.get("response"))
        if kind in _ENDINGS:
            self._read_ending(data)
            return
        if kind == _TEXT_DELTA and isinstance(data.get("delta"), str):
            self._read_text(only(data, *_PLACE_FIELDS), data["delta"])
        elif kind == "response.output_item.added" and isinstance(data.get("output_index"), int):
            self._items[data["output_index"]] = _emptied(as_object(data.get("item")))
        if not self._withholds:
            yield self._event(data)
        elif outline := self._outline_of(data):
            yield self._event(outline)
        elif kind != _TEXT_DELTA:
            self._extras.append(data)

    def _read_text(self, place: Json, text: str) -> None:
        if not text:
            return
        last = self._spans[-1] if self._spans else None
        if last is None or last.place != place:
            start = last.end if last else 0
            if last and last.place.get("output_index") != place.get("output_index"):
                start += self._answer.add(responses.MESSAGE_BREAK)
            self._spans.append(_Span(place, start, start))
        self._spans[-1].end += self._answer.add(text)

    def _read_ending(self, data: Json) -> None:
        self._ending = data
        responses.gather_ending(self._answer, self._response)
        streamed, whole = self._answer.text, responses.text_of(self._response)
        if whole.startswith(streamed):
            self._answer.add(whole[len(streamed) :])
        elif "".join(whole.split()) not in "".join(streamed.split()):
            self._answer.fault = UpstreamFailed("The upstream's last event has other text than its stream had.")

    def _outline_of(self, data: Json) -> Json | None:
        """An event that opens the response, an item or a text part, with nothing in it. None for any other."""
        kind = data.get("type")
        heading = only(data, "type", *_PLACE_FIELDS)
        if kind in _OPENINGS:
            return heading | {"response": responses.without_output(self._response)}
        if kind == "response.output_item.added":
            return heading | {"item": _emptied(as_object(data.get("item")))}
        if kind == "response.content_part.added" and as_object(data.get("part")).get("type") == "output_text":
            return heading | {"part": responses.text_part("")}
        return None

    def write_text(self, index: int, text: str) -> Iterator[bytes]:
        released = self._answer.released
        start = len(released) - len(text)
        for span in self._spans:
            if piece := released[max(start, span.start) : span.end]:
                yield self._delta(span.place, piece)

    def write_sentence(self, index: int, sentence: SentenceScore) -> Iterator[bytes]:
        """An empty piece of text carries it, since clients fail on events of a type that they do not know."""
        if places := [span.place for span in self._spans if span.start <= sentence.start]:
            yield self._delta(places[-1], "", sentence=sentence.model_dump())

    def write_ending(self, rulings: dict[int, Ruling]) -> Iterator[bytes]:
        ruling, answer = rulings[0], self._answer
        if ruling.blocks:
            items = self._released_items()
            output = list(items.values())
            for index, item in items.items():
                yield from self._close_message(item, index)
        else:
            output = as_list(self._response.get("output"))
            yield from map(self._event, self._extras)
        if text := ruling.message_after(answer.released if ruling.blocks else answer.text):
            message = responses.new_message(text)
            next_index = max(len(output), max(self._items, default=-1) + 1)
            yield from self._write_message(message, next_index)
            output = [*output, message]
        if ruling.blocks:
            ending: Json = {"type": "response.incomplete"}
            response = responses.blocked(self._response, output)
        else:
            ending = self._ending or {"type": "response.completed"}
            response = self._response | ({"output": output} if text else {})
        yield self._event(ending | {"response": response | {"detection": ruling.public_detection(answer.released)}})

    def write_error(self, error: PinoseError) -> Iterator[bytes]:
        if self._upstream_error and not self._withholds:  # A failed response has the output so far in it.
            yield self._event(self._upstream_error)
        else:  # The API has the details at the top, and openai's client raises only if they are under `error`.
            yield self._event({"type": "error", **detail_of(error).model_dump(), "param": None, **openai_error(error)})

    def _released_items(self) -> dict[int, Json]:
        """The messages of a blocked response, with only the text that has gone out. Tool calls must not be run."""
        items = {}
        for index, item in sorted(self._items.items()):
            spans = [span for span in self._spans if span.place.get("output_index") == index]
            text = "".join(self._answer.released[span.start : span.end] for span in spans)
            if item.get("type") == "message":
                items[index] = item | {"status": "incomplete", "content": [responses.text_part(text)]}
        return items

    def _write_message(self, message: Json, index: int) -> Iterator[bytes]:
        place = _place_of(message, index)
        opened = message | {"status": "in_progress", "content": []}
        yield self._event({"type": "response.output_item.added", "output_index": index, "item": opened})
        yield self._event({"type": "response.content_part.added", **place, "part": responses.text_part("")})
        yield self._delta(place, message["content"][0]["text"])
        yield from self._close_message(message, index)

    def _close_message(self, message: Json, index: int) -> Iterator[bytes]:
        place = _place_of(message, index)
        (part,) = message["content"]
        if part["text"]:
            yield self._event({"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []})
            yield self._event({"type": "response.content_part.done", **place, "part": part})
        yield self._event({"type": "response.output_item.done", "output_index": index, "item": message})

    def _delta(self, place: Json, text: str, **fields: object) -> bytes:
        return self._event({"type": _TEXT_DELTA, **place, "delta": text, "logprobs": [], **fields})

    def _event(self, data: Json) -> bytes:
        """Events are added, held and dropped here, so they are numbered afresh."""
        name = data.get("type")
        numbered = data | {"sequence_number": next(self._sequence_numbers)}
        return encode_event(numbered, name if isinstance(name, str) and name.isprintable() else None)


def _place_of(message: Json, index: int) -> Json:
    return {"item_id": message.get("id"), "output_index": index, "content_index": 0}


def _emptied(item: Json) -> Json:
    """An output item with its identity, and with every other string, list and object in it empty."""
    emptied = {name: type(value)() for name, value in item.items() if isinstance(value, str | list | dict)}
    return item | emptied | only(item, *_ITEM_IDENTITY_FIELDS)
