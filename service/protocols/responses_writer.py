"""Writes the events of a Responses stream in the shape that clients check."""

from collections.abc import Iterator
from itertools import count

from pinose.core.result import SentenceScore
from pinose.service.guard.events import AnswerEvent, Json, Place
from pinose.service.guard.gate import Output
from pinose.service.guard.ruling import Ruling
from pinose.service.http.admission import as_object
from pinose.service.protocols import responses
from pinose.service.protocols.events import encode_event

ITEM_ADDED, ITEM_DONE = "response.output_item.added", "response.output_item.done"
PART_ADDED, PART_DONE = "response.content_part.added", "response.content_part.done"
TEXT_DELTA, TEXT_DONE = "response.output_text.delta", "response.output_text.done"


class EventWriter:
    """Text goes only into a part that has been announced once, and is still open."""

    def __init__(self, items: dict[int, Json]) -> None:
        self._items = items
        self._sequence_numbers = count()
        self._announced: set[tuple[str, Place]] = set()
        self._open: Place | None = None
        self._verdicts: list[SentenceScore] = []
        """Those that wait for an open part."""
        self._additions: dict[int, str] = {}
        """The notice in a message, which the events that close it must repeat."""

    def write(self, output: Output) -> Iterator[bytes]:
        match output:
            case AnswerEvent(original=dict(data)) | AnswerEvent(extra=dict(data)):
                yield from self._relay(data)
            case AnswerEvent(text=text, place=(item, part)) if text:
                yield from self._write_text((item, part), text)
            case Ruling(addition=text) if text and self._open:
                self._additions[self._open[0]] = text
                yield from self._write_text(self._open, text)
            case SentenceScore():
                self._verdicts.append(output)
        yield from self._write_verdicts()

    @property
    def open_identity(self) -> Json:
        assert self._open
        return self._items[self._open[0]]

    def begin_stand_in(self, ruling: Ruling, identity: Json) -> Iterator[bytes]:
        """Writes what stands for a withheld answer, in the message that has begun or else in one of this identity."""
        if self._open is None:
            self._items[0] = identity
        yield from self._write_text(self._open or (0, 0), ruling.addition)
        yield from self._write_verdicts()

    def end_stand_in(self, ruling: Ruling) -> Iterator[bytes]:
        assert self._open
        place, message = self._open, responses.stand_in(self.open_identity, ruling)
        (part,) = message["content"]
        yield self.encode({"type": TEXT_DONE, **self._fields(place), "text": part["text"], "logprobs": []})
        yield self.encode({"type": PART_DONE, **self._fields(place), "part": part})
        yield self.encode({"type": ITEM_DONE, "output_index": place[0], "item": message})

    def encode(self, data: Json) -> bytes:
        """Events are added, held and dropped here, so they are numbered afresh."""
        name = data.get("type")
        numbered = data | {"sequence_number": next(self._sequence_numbers)}
        return encode_event(numbered, name if isinstance(name, str) and name.isprintable() else None)

    def _relay(self, data: Json) -> Iterator[bytes]:
        kind, place = str(data.get("type")), place_of(data)
        if kind in (ITEM_ADDED, PART_ADDED):
            if (kind, place) in self._announced:
                return
            self._announced.add((kind, place))
        elif kind == TEXT_DELTA:
            self._open = place
        elif kind in (TEXT_DONE, PART_DONE, ITEM_DONE):
            self._open = None
            for holder in holders_of_text(data)[-1:]:
                holder["text"] += self._additions.get(place[0], "")
        yield self.encode(data)

    def _write_text(self, place: Place, text: str) -> Iterator[bytes]:
        empty = {"type": "message", "role": "assistant", "status": "in_progress", "content": []}
        message = self._items.setdefault(place[0], {}) | empty
        yield from self._relay({"type": ITEM_ADDED, "output_index": place[0], "item": message})
        yield from self._relay({"type": PART_ADDED, **self._fields(place), "part": responses.text_part("")})
        yield from self._relay({"type": TEXT_DELTA, **self._fields(place), "delta": text, "logprobs": []})

    def _write_verdicts(self) -> Iterator[bytes]:
        """An empty piece of text carries each, since clients fail on events of a type that they do not know."""
        if self._open:
            empty = {"type": TEXT_DELTA, **self._fields(self._open), "delta": "", "logprobs": []}
            yield from (self.encode(empty | {"sentence": sentence.model_dump()}) for sentence in self._verdicts)
            self._verdicts = []

    def _fields(self, place: Place) -> Json:
        item_id = self._items.get(place[0], {}).get("id")
        return {"item_id": item_id, "output_index": place[0], "content_index": place[1]}


def place_of(data: Json) -> Place:
    item, part = (data.get(name) for name in ("output_index", "content_index"))
    return item if isinstance(item, int) else 0, part if isinstance(part, int) else 0


def holders_of_text(data: Json) -> list[Json]:
    """The objects in an event that repeat the answer's text, in their `text`."""
    kind = data.get("type")
    if kind == TEXT_DONE and isinstance(data.get("text"), str):
        return [data]
    if kind in (PART_ADDED, PART_DONE) and as_object(data.get("part")).get("type") == "output_text":
        return responses.text_parts({"content": [data["part"]]})
    return responses.text_parts(data.get("item"))
