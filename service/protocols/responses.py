"""OpenAI's Responses API: its requests, and its whole replies."""

import json
import uuid
from collections.abc import Iterator, Mapping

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
)

PATH = "responses"
MESSAGE_BREAK = "\n\n"
"""What stands between a response's messages in the text that is scored."""

_OWN_ID = "msg_pinose"
"""How the id begins of a message that the upstream never wrote."""
_ENVELOPE_FIELDS = (
    *("id", "object", "created_at", "completed_at", "model", "service_tier"),
    # These repeat the request.
    *("instructions", "metadata", "max_output_tokens", "parallel_tool_calls", "previous_response_id", "store"),
    *("temperature", "tool_choice", "tools", "top_p", "truncation", "user"),
)
_RESULTS = {"file_search_call": "results", "web_search_call": "results", "code_interpreter_call": "outputs"}
"""The field of a hosted tool's call that has what it found, if the request's `include` asked for that."""
_INCOMPLETE = {"content_filter": "content_filter", "length": "max_output_tokens"}
"""By a chat completion's finish reason."""
_TOOL_ITEMS = ("_call", "_output", "_request", "_tools")


def read_prompt(request: Json) -> Prompt:
    messages, notes = [], notes_on(request)
    if any(only(request, "previous_response_id", "conversation", "prompt").values()):
        notes.add(Note.STORED_HISTORY)
    if request.get("instructions"):
        messages.append({"role": "system", "content": request["instructions"]})
    for item in _input_of(request):
        kind = item.get("type")
        if "role" in item:
            messages.append(item)
        elif kind in ("function_call", "custom_tool_call"):
            messages.append(_call_message(item.get("call_id"), item))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")})
        elif kind in ("item_reference", "compaction", None):
            notes.add(Note.STORED_HISTORY)
        else:
            found = read_item(item)
            messages += found.tool_turn
            notes |= found.notes & {Note.HIDDEN_RESULTS}
    wants_json = is_json_format(as_object(request.get("text")).get("format"))
    return Prompt(messages, wants_json, notes, metadata=metadata_of(request))


def _input_of(request: Json) -> list[Json]:
    given = request.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(map(as_object, as_list(given)))


def without_stand_ins(request: Json, block_message: str) -> Json | None:
    """The request with no id on the messages of a withheld turn, or None if it has none.

    The upstream refuses an id that it never gave, and a message of its own without the reasoning that led to it.
    """

    def plain(item: Json) -> Json:
        text = _text_of(item)
        was_blocked = block_message and item.get("role") == "assistant" and text.endswith(block_message)
        if (was_blocked and "id" in item) or str(item.get("id")).startswith(_OWN_ID):
            return {"role": "assistant", "content": text or block_message}
        return item

    items = _input_of(request)
    mended = list(map(plain, items))
    return None if mended == items else request | {"input": mended}


def new_call(request: Json, messages: list[Json]) -> Json:
    """A body that has the chat answered again, with these messages after its own."""
    more = {"input": [*_input_of(request), *messages]} if messages else {}
    no_tools = {"tool_choice": "none"} if request.get("prompt") else {}  # A stored prompt can bring tools of its own.
    return plain_call(request) | {"store": False} | more | no_tools


def text_parts(item: object) -> list[Json]:
    """The parts of an item that hold the answer's text."""
    fields = as_object(item)
    return [] if fields.get("type") == "reasoning" else list(filter(is_text_part, as_list(fields.get("content"))))


def _text_of(item: object) -> str:
    return "".join(part["text"] for part in text_parts(item))


def answer_of(response: Json) -> str:
    return MESSAGE_BREAK.join(filter(None, map(_text_of, as_list(response.get("output")))))


def read_item(item: Json) -> AnswerEvent:
    """What a whole item says of the answer, other than its text."""
    kind = str(item.get("type"))
    if kind == "reasoning":
        return AnswerEvent(notes={Note.REASONING} if item.get("summary") or item.get("content") else set())
    if kind.endswith(_TOOL_ITEMS):
        results = item.get(_RESULTS.get(kind, "output"))
        hidden = {Note.HIDDEN_RESULTS} if kind in _RESULTS and results is None else set()
        return AnswerEvent(notes={Note.TOOL_CALL} | hidden, tool_turn=_tool_turn(item, results))
    others = [as_object(part).get("type") for part in as_list(item.get("content")) if not is_text_part(part)]
    notes = {Note.REFUSAL if other == "refusal" else Note.MEDIA for other in others}
    if not isinstance(item.get("content"), list) and only(item, "content", "text"):
        return AnswerEvent(fault=UpstreamFailed("The upstream's answer has a shape that PiNose does not know."))
    return AnswerEvent(notes=notes, is_unknown=Note.MEDIA in notes or "content" not in item)


def _tool_turn(item: Json, results: object) -> tuple[Json, ...]:
    if results is None:
        return ()
    texts = list(map(_text_of_result, results if isinstance(results, list) else [results])) or [""]
    found = [{"role": "tool", "tool_call_id": item.get("id"), "content": text} for text in texts]
    return _call_message(item.get("id"), item), *found


def _call_message(call_id: object, item: Json) -> Json:
    arguments = item.get("arguments") or json.dumps(only(item, "input", "queries", "action", "code"))
    function = {"name": item.get("name") or item["type"], "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}


def _text_of_result(result: object) -> str:
    fields = only(as_object(result), "title", "text", "snippet", "logs", "stdout")
    return result if isinstance(result, str) else "\n".join(str(value) for value in fields.values() if value)


def read_ending(response: Json) -> Iterator[AnswerEvent]:
    """What a finished response says of the answer, other than its text."""
    yield from (read_item(as_object(item)) for item in as_list(response.get("output")))
    if as_object(response.get("incomplete_details")).get("reason") == "max_output_tokens":
        yield AnswerEvent(notes={Note.CUT})
    elif not response.get("output"):
        yield AnswerEvent(is_unknown=True)
    if response.get("status") in ("failed", "cancelled") or response.get("error"):
        yield AnswerEvent(fault=UpstreamFailed("The upstream server did not finish its response."))


def read_reply(response: Json) -> list[AnswerEvent]:
    """A whole reply's answer. There is none if it is no finished response."""
    if not isinstance(response.get("output"), list) or response.get("status") in ("queued", "in_progress"):
        return []
    return [*read_ending(response), AnswerEvent(text=answer_of(response))]


def write_reply(response: Json, rulings: Mapping[int, Ruling], identity: Json | None = None) -> Json:
    """The response with the ruling carried out. If it is withheld, a message of this `identity` stands for it."""
    ruling = rulings[0]
    if ruling.withholds:
        message = stand_in(identity or identity_for(as_list(response.get("output")), ruling), ruling)
        reason = _INCOMPLETE.get(ruling.finish_reason)
        ending = {"status": message["status"], "incomplete_details": reason and {"reason": reason}, "error": None}
        response = only(response, *_ENVELOPE_FIELDS) | usage_of(response, [ruling]) | ending | {"output": [message]}
    elif parts := [part for item in as_list(response.get("output")) for part in text_parts(item)]:
        parts[-1]["text"] += ruling.addition
    return response | {"detection": ruling.public_detection}


def identity_for(items: list[Json], ruling: Ruling) -> Json:
    """That of the upstream's last message, since a client may send only the id back in its next turn."""
    ids = {str(item.get("type")): item.get("id") for item in map(as_object, items)}
    # The upstream would miss the reasoning, and only by its id can a repair be told when it comes back.
    is_usable = ids.get("message") and not (ruling.action == "repair" and "reasoning" in ids)
    return {"id": ids["message"] if is_usable else f"{_OWN_ID}{uuid.uuid4().hex}"}


def stand_in(identity: Json, ruling: Ruling) -> Json:
    status = "incomplete" if ruling.finish_reason in _INCOMPLETE else "completed"
    content = [text_part(ruling.shown + ruling.addition)]
    return identity | {"type": "message", "role": "assistant", "status": status, "content": content}


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
