"""OpenAI's chat completions: its requests, and its whole replies."""

from collections.abc import Mapping

from pinose.service.errors import UpstreamFailed
from pinose.service.guard.events import AnswerEvent, Json, Note, Prompt
from pinose.service.guard.ruling import Ruling
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols.openai import (
    is_json_format,
    is_text_part,
    metadata_of,
    notes_on,
    only,
    plain_call,
    usage_of,
    without,
)

PATH = "chat/completions"
ENVELOPE_FIELDS = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
"""The fields of a reply or a chunk that never hold what the model wrote."""

_NOTES = {
    **dict.fromkeys(("reasoning", "reasoning_content", "reasoning_details", "thinking"), Note.REASONING),
    **dict.fromkeys(("tool_calls", "function_call"), Note.TOOL_CALL),
    "refusal": Note.REFUSAL,
    "images": Note.MEDIA,
}
"""By the name of a message's field, or the type of a part of its content."""
_CHOICE_FIELDS = ("message", "delta", "finish_reason", "logprobs", "content_filter_results")


def read_prompt(request: Json) -> Prompt:
    wants_json = is_json_format(request.get("response_format"))
    return Prompt(as_list(request.get("messages")), wants_json, notes_on(request), metadata=metadata_of(request))


def new_call(request: Json, messages: list[Json]) -> Json:
    """A body that has the chat answered again, with these messages after its own."""
    return plain_call(request) | {"messages": [*as_list(request.get("messages")), *messages]}


def choices_of(reply: Json) -> list[Json]:
    return [choice for choice in as_list(reply.get("choices")) if isinstance(choice, dict)]


def read_choice(index: int, choice: Json, message: Json) -> AnswerEvent:
    """What a choice says in its message or its delta, whose content is a string or a list of parts."""
    content = message.get("content")
    parts = as_list(content)
    other_parts = {str(as_object(part).get("type")) for part in parts if not is_text_part(part)} - {"reference"}
    notes = {note for name, note in _NOTES.items() if message.get(name)}
    notes |= {_NOTES.get(kind, Note.MEDIA) for kind in other_parts}
    if choice.get("finish_reason") == "length":
        notes.add(Note.CUT)
    unknown = without(message, "role", "content", *_NOTES) | without(choice, *_CHOICE_FIELDS)
    is_text = isinstance(content, str | list | None) and not message.get("audio")
    return AnswerEvent(
        index,
        content if isinstance(content, str) else "".join(part["text"] for part in parts if is_text_part(part)),
        notes=notes,
        is_unknown=Note.MEDIA in notes or any(isinstance(one, str | list | dict) and one for one in unknown.values()),
        fault=None if is_text else UpstreamFailed("The upstream's answer is not text."),
    )


def read_reply(reply: Json) -> list[AnswerEvent]:
    """A whole reply's answers. There are none if it is no chat completion."""
    events = []
    for position, choice in enumerate(choices_of(reply)):
        message = as_object(choice.get("message"))
        events.append(read_choice(position, choice, message))
        if not only(message, "content", *_NOTES):
            events.append(AnswerEvent(position, is_unknown=True))
    return events


def write_reply(reply: Json, rulings: Mapping[int, Ruling]) -> Json:
    """The reply with each choice's ruling carried out, and its `detection` added."""
    choices = [_write_choice(choice, position, rulings[position]) for position, choice in enumerate(choices_of(reply))]
    if any(ruling.withholds for ruling in rulings.values()):
        reply = only(reply, *ENVELOPE_FIELDS) | usage_of(reply, rulings.values())
    return reply | {"choices": choices}


def _write_choice(choice: Json, position: int, ruling: Ruling) -> Json:
    if ruling.withholds:
        # Made anew, because the text may also be in log-probabilities, reasoning, tool calls or a vendor's field.
        message = {"role": "assistant", "content": ruling.addition}
        ending = {"logprobs": None, "finish_reason": ruling.finish_reason}
        choice = {"index": choice.get("index", position), "message": message, **ending}
    elif ruling.addition:
        is_string = isinstance(choice["message"]["content"], str)
        choice["message"]["content"] += ruling.addition if is_string else [{"type": "text", "text": ruling.addition}]
    return choice | {"detection": ruling.public_detection}
