"""OpenAI's Responses API: reading its requests and replies, and writing a ruling into a whole reply."""

import uuid
from typing import Any

from pinose.service.guard.actions import Ruling
from pinose.service.guard.guard import Chat, Prompt
from pinose.service.guard.samples import Resampling, sampling_body
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols.answer import Answer
from pinose.service.protocols.completions import only

Json = dict[str, Any]

PATH = "responses"
MESSAGE_BREAK = "\n\n"
"""What stands between a response's messages in the text that is scored."""
STORED_HISTORY_WARNING = "Messages that the upstream has stored were not read, since they are not in the request."

_ENVELOPE_FIELDS = (
    *("id", "object", "created_at", "completed_at", "model", "status", "usage", "service_tier"),
    # These repeat the request.
    *("instructions", "metadata", "max_output_tokens", "parallel_tool_calls", "previous_response_id", "store"),
    *("temperature", "tool_choice", "tools", "top_p", "truncation", "user"),
)


def read_prompt(request: Json, query: str) -> Prompt:
    has_stored_history = any(request.get(name) for name in ("previous_response_id", "conversation", "prompt"))
    answer_format = as_object(as_object(request.get("text")).get("format"))
    return Prompt(
        messages=_as_messages(request),
        streams=request.get("stream") is True,
        in_background=bool(request.get("background")) and request.get("stream") is not True,
        wants_json=answer_format.get("type") in ("json_object", "json_schema"),
        warnings=(STORED_HISTORY_WARNING,) if has_stored_history else (),
        resampling=_resampling(request, query),
    )


def _resampling(request: Json, query: str) -> Resampling | None:
    if request.get("conversation"):  # Each sample would be added to the user's conversation.
        return None
    body = sampling_body(request) | {"store": False}
    body.pop("background", None)
    if request.get("prompt"):  # A stored prompt can bring tools of its own.
        body["tool_choice"] = "none"
    return Resampling(PATH, query, body, text_of)


def _as_messages(request: Json) -> list[Json]:
    """The request's instructions and input as chat messages. Reasoning and the upstream's own tools are left out."""
    messages = []
    if request.get("instructions"):
        messages.append({"role": "system", "content": request["instructions"]})
    if isinstance(request.get("input"), str):
        messages.append({"role": "user", "content": request["input"]})
    for item in map(as_object, as_list(request.get("input"))):
        if "role" in item:
            messages.append(only(item, "role", "content"))
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            messages.append({"role": "tool", "content": item.get("output")})
        elif item.get("type") in ("function_call", "custom_tool_call"):
            messages.append({"role": "assistant", "tool_calls": [item]})
    return messages


def text_parts(item: object) -> list[Json]:
    """The parts of an output item that hold the answer's text."""
    parts = map(as_object, as_list(as_object(item).get("content")))
    return [part for part in parts if part.get("type") == "output_text" and isinstance(part.get("text"), str)]


def text_of(response: Json) -> str:
    texts = ["".join(part["text"] for part in text_parts(item)) for item in as_list(response.get("output"))]
    return MESSAGE_BREAK.join(filter(None, texts))


def gather_ending(answer: Answer, response: Json) -> None:
    """Adds to the answer what a finished response says of it, other than its text."""
    for item in map(as_object, as_list(response.get("output"))):
        if item.get("type") not in ("message", "reasoning"):
            answer.calls_tool = True
        if any(as_object(part).get("type") == "refusal" for part in as_list(item.get("content"))):
            answer.is_refusal = True
    answer.is_cut = as_object(response.get("incomplete_details")).get("reason") == "max_output_tokens"


def read_reply(response: Json, chat: Chat) -> bool:
    """Gathers a whole reply's answer. Returns False if it is no finished response."""
    if not isinstance(response.get("output"), list) or response.get("status") in ("queued", "in_progress"):
        return False
    chat.answer(0).add(text_of(response))
    gather_ending(chat.answer(0), response)
    return True


def write_reply(response: Json, rulings: dict[int, Ruling]) -> Json:
    """The response with the ruling carried out, and its `detection` added."""
    ruling = rulings[0]
    if ruling.blocks:
        response = blocked(response, [new_message(ruling.message)])
    elif ruling.message:
        last_part = [part for item in response["output"] for part in text_parts(item)][-1]
        last_part["text"] += ruling.message_after(text_of(response))
    return response | {"detection": ruling.public_detection(shown="")}


def without_output(response: Json) -> Json:
    """Only the fields that never hold what the model wrote."""
    return only(response, *_ENVELOPE_FIELDS) | {"output": []}


def blocked(response: Json, output: list[Json]) -> Json:
    """The response as one that a content filter has stopped, with this output in place of its own."""
    ending = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "error": None}
    return without_output(response) | ending | {"output": output}


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def new_message(text: str) -> Json:
    identity = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    return identity | {"status": "completed", "content": [text_part(text)]}
