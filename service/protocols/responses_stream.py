"""A stream of the events of OpenAI's Responses API."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pinose.core.errors import PinoseError
from pinose.service.errors import UpstreamFailed, detail_of, openai_error
from pinose.service.guard.events import AnswerEvent, Json, Place
from pinose.service.guard.gate import Output
from pinose.service.guard.ruling import Ruling
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols import responses
from pinose.service.protocols.openai import only, without
from pinose.service.protocols.responses_writer import (
    ITEM_DONE,
    PART_DONE,
    TEXT_DELTA,
    TEXT_DONE,
    EventWriter,
    holders_of_text,
    place_of,
)

_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete")
_FAILURES = ("response.failed", "error")


class ResponsesStream:
    """A `StreamProtocol`. The last event is kept back until the end, to go out with the detection in its response."""

    ends_with_done = False

    def __init__(self, request: Json) -> None:
        self._items: dict[int, Json] = {}
        """The identity of each output item that has begun, by its index."""
        self._pieces: list[str] = []
        self._text_place: Place | None = None
        """Where the latest text was read."""
        self._repeated: list[str] = []
        """The texts that the stream has repeated whole."""
        self._ending: Json | None = None
        self._writer = EventWriter(self._items)

    @property
    def is_finished(self) -> bool:
        return self._ending is not None and self._ending.get("type") in _ENDINGS

    @property
    def expects_more(self) -> bool:
        return not self.is_finished

    def read(self, data: Json) -> Iterator[AnswerEvent]:
        kind, place = data.get("type"), place_of(data)
        if kind in _FAILURES or data.get("error"):
            self._ending = data
            raise UpstreamFailed("The upstream server reported an error in its stream.")
        if "output_index" in data:
            identity = only(as_object(data.get("item")), "id", "type", "phase")
            self._items.setdefault(place[0], identity or {"id": data.get("item_id"), "type": "message"})
        if kind in _ENDINGS:
            self._ending = data
            yield from self._read_ending(as_object(data.get("response")))
        elif kind in _OPENINGS and not self._items:
            empty: Json = without(as_object(data.get("response")), "output_text") | {"output": []}
            yield AnswerEvent(extra=only(data, "type") | {"response": empty}, opens=True)
        elif kind == TEXT_DELTA and isinstance(data.get("delta"), str):
            yield from self._read_text(data, place)
        else:
            self._repeated += [holder["text"] for holder in holders_of_text(data)]
            event = responses.read_item(as_object(data.get("item"))) if kind == ITEM_DONE else AnswerEvent()
            closes = kind in (TEXT_DONE, PART_DONE, ITEM_DONE) and place == self._text_place
            yield replace(event, place=place, extra=data, closes=closes)

    def _read_text(self, data: Json, place: Place) -> Iterator[AnswerEvent]:
        if data["delta"]:
            if self._text_place and self._text_place[0] != place[0]:
                self._pieces.append(responses.MESSAGE_BREAK)
                yield AnswerEvent(text=responses.MESSAGE_BREAK)
            self._text_place = place
            self._pieces.append(data["delta"])
        extra = data | {"delta": ""} if data.get("logprobs") else None
        yield AnswerEvent(text=data["delta"], place=place, extra=extra, original=data)

    def _read_ending(self, response: Json) -> Iterator[AnswerEvent]:
        yield from responses.read_ending(response)
        streamed, whole = "".join(self._pieces), responses.answer_of(response)
        if whole.startswith(streamed):
            yield AnswerEvent(text=whole[len(streamed) :])
            streamed = whole
        read = "".join(streamed.split())
        if any("".join(text.split()) not in read for text in [*self._repeated, whole]):
            yield AnswerEvent(fault=UpstreamFailed("The upstream's stream ends with other text than it had sent."))

    def write(self, index: int, output: Output) -> Iterator[bytes]:
        if isinstance(output, Ruling) and output.withholds:
            items = as_list(self._response.get("output")) or list(self._items.values())
            yield from self._writer.begin_stand_in(output, responses.identity_for(items, output))
        else:
            yield from self._writer.write(output)

    def write_ending(self, rulings: Mapping[int, Ruling]) -> Iterator[bytes]:
        ending, identity = as_object(self._ending), None
        if rulings[0].withholds:
            # A blocked response is incomplete, but openai's client gives a response out only after this event.
            ending, identity = {"type": "response.completed"}, self._writer.open_identity
            yield from self._writer.end_stand_in(rulings[0])
        response = responses.write_reply(self._response, rulings, identity)
        yield self._writer.encode(ending | {"response": response})

    def write_error(self, error: PinoseError, ruling: Ruling) -> Iterator[bytes]:
        detection = {"detection": ruling.public_detection}
        if ruling.withholds or self._ending is None:  # A failed response has the output so far in it.
            # The API has the details at the top, and openai's client raises only if they are under `error`.
            data = {"type": "error", **detail_of(error).model_dump(), "param": None, **openai_error(error), **detection}
        else:
            data = self._ending | ({"response": self._response | detection} if self._response else detection)
        yield self._writer.encode(data)

    @property
    def _response(self) -> Json:
        return as_object(as_object(self._ending).get("response"))
