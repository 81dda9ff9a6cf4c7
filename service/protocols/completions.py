"""OpenAI's chat completions: reading its requests and replies, and writing rulings into a whole reply."""

from typing import Any

from pinose.service.errors import UpstreamFailed
from pinose.service.guard.actions import Ruling
from pinose.service.guard.guard import Chat, Prompt
from pinose.service.guard.samples import Resampling, sampling_body
from pinose.service.http.admission import as_list, as_object
from pinose.service.protocols.answer import Answer

PATH = "chat/completions"
ENVELOPE_FIELDS = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
"""The fields of a reply or a chunk that never hold what the model wrote."""

_PARTS_WITH_NO_CLAIM = ("thinking", "reasoning", "reference", "refusal")


def read_prompt(request: dict[str, Any], query: str) -> Prompt:
    answer_count = request.get("n")
    return Prompt(
        messages=as_list(request.get("messages")),
        streams=request.get("stream") is True,
        answer_count=answer_count if isinstance(answer_count, int) else 1,
        wants_json=as_object(request.get("response_format")).get("type") in ("json_object", "json_schema"),
        resampling=Resampling(PATH, query, sampling_body(request), _first_text),
    )


def choices_of(reply: dict[str, Any]) -> list[dict[str, Any]]:
    return [choice for choice in as_list(reply.get("choices")) if isinstance(choice, dict)]


def only(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in names}


def is_text_part(part: object) -> bool:
    fields = as_object(part)
    return isinstance(fields.get("text"), str) and fields.get("type") not in _PARTS_WITH_NO_CLAIM


def text_of(message: dict[str, Any]) -> str:
    """The text of a message or a delta, whose content is a string or a list of parts."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in as_list(content) if is_text_part(part))


def _first_text(reply: dict[str, Any]) -> str:
    choices = choices_of(reply)
    return text_of(as_object(choices[0].get("message"))) if choices else ""


def gather(answer: Answer, message: dict[str, Any], finish_reason: object) -> None:
    """Adds what a message or a delta says to the answer."""
    answer.add(text_of(message))
    content = message.get("content")
    other_parts = [as_object(part).get("type") for part in as_list(content) if not is_text_part(part)]
    if message.get("tool_calls") or message.get("function_call"):
        answer.calls_tool = True
    if message.get("refusal") or "refusal" in other_parts:
        answer.is_refusal = True
    if any(kind not in _PARTS_WITH_NO_CLAIM for kind in other_parts):
        answer.has_unread_parts = True
    if finish_reason == "length":
        answer.is_cut = True
    if message.get("audio") or not isinstance(content, str | list | None):
        answer.fault = UpstreamFailed("The upstream's answer is not text.")


def read_reply(reply: dict[str, Any], chat: Chat) -> bool:
    """Gathers a whole reply's answers. Returns False if it is no chat completion."""
    choices = choices_of(reply)
    if not choices or not all(isinstance(choice.get("message"), dict) for choice in choices):
        return False
    for position, choice in enumerate(choices):
        gather(chat.answer(position), choice["message"], choice.get("finish_reason"))
    return True


def write_reply(reply: dict[str, Any], rulings: dict[int, Ruling]) -> dict[str, Any]:
    """The reply with each choice's ruling carried out, and its `detection` added."""
    choices = [_write_choice(choice, position, rulings[position]) for position, choice in enumerate(choices_of(reply))]
    if any(ruling.blocks for ruling in rulings.values()):
        reply = only(reply, *ENVELOPE_FIELDS, "usage")
    return reply | {"choices": choices}


def _write_choice(choice: dict[str, Any], position: int, ruling: Ruling) -> dict[str, Any]:
    message = choice["message"]
    if ruling.blocks:
        # Made anew, because the text may also be in log-probabilities, reasoning, tool calls or a vendor's field.
        message = {"role": "assistant", "content": ruling.message}
        choice = {"index": choice.get("index", position), "logprobs": None, "finish_reason": "content_filter"}
    elif ruling.message:
        notice = ruling.message_after(text_of(message))
        addition = notice if isinstance(message["content"], str) else [{"type": "text", "text": notice}]
        message = message | {"content": message["content"] + addition}
    return choice | {"message": message, "detection": ruling.public_detection(shown="")}
