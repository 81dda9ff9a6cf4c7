"""What OpenAI's two ways to chat have in common."""

import re
from collections.abc import Collection

from pinose.core.request import METADATA_KEY_LENGTH, METADATA_KEYS, METADATA_VALUE_LENGTH, CheckFields
from pinose.service.errors import UpstreamFailed, openai_error
from pinose.service.guard.events import Json, Note
from pinose.service.guard.ruling import Ruling
from pinose.service.http.admission import as_object

_LEFT_OUT_OF_A_NEW_CALL = {
    # Nothing may run a tool.
    *("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "functions", "function_call"),
    "web_search_options",
    # Its answer must be a fresh one, or it would agree with any mistake.
    *("seed", "top_p", "top_k", "prediction"),
    # One plain answer is wanted, and it is not to be kept.
    *("n", "stream", "stream_options", "logprobs", "top_logprobs", "include", "store", "metadata", "background"),
}
_USAGE_FIELDS = (("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens"))
_PARTS_WITH_NO_CLAIM = ("thinking", "reasoning", "reference", "refusal")
_BEFORE_ANY_ANSWER = (401, 402, 403, 404, 405, 413, 429)
_IDENTIFIER = re.compile(r"[\w.\[\]-]{1,64}")


def only(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name in names}


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def is_text_part(part: object) -> bool:
    fields = as_object(part)
    return isinstance(fields.get("text"), str) and fields.get("type") not in _PARTS_WITH_NO_CLAIM


def is_json_format(answer_format: object) -> bool:
    return as_object(answer_format).get("type") in ("json_object", "json_schema")


def notes_on(request: Json) -> set[Note]:
    return {Note.MISPLACED_OPTION} if only(request, *CheckFields.model_fields) else set()


def metadata_of(request: Json) -> dict[str, str]:
    """As much of it as OpenAI would take. Other upstreams take more, so the rest is no reason to refuse a chat."""
    strings = [(name, value) for name, value in as_object(request.get("metadata")).items() if isinstance(value, str)]
    return {name[:METADATA_KEY_LENGTH]: value[:METADATA_VALUE_LENGTH] for name, value in strings[:METADATA_KEYS]}


def plain_call(request: Json) -> Json:
    """The caller's request, changed to draw one whole answer and have no other effect."""
    return without(request, *_LEFT_OUT_OF_A_NEW_CALL)


def tokens_used(reply: Json) -> tuple[int, int]:
    """Of the prompt, and of the answer."""
    counts = {name: count for name, count in as_object(reply.get("usage")).items() if isinstance(count, int)}
    prompt, answer = (max(0, *(counts.get(name, 0) for name in names)) for names in _USAGE_FIELDS)
    return prompt, answer


def usage_of(reply: Json, rulings: Collection[Ruling]) -> Json:
    """The reply's `usage` field, if it has one, with the tokens of any repairs added."""
    if not (usage := as_object(reply.get("usage"))):
        return {}
    spent = [sum(counts) for counts in zip(*(ruling.spent for ruling in rulings), strict=True)]
    added = {name: count for names, count in zip(_USAGE_FIELDS, spent, strict=True) for name in names}
    added["total_tokens"] = sum(spent)
    return {"usage": usage | {name: usage[name] + added[name] for name in added if isinstance(usage.get(name), int)}}


def without_generated_text(reply: Json, status: int) -> Json:
    """An upstream's error. Servers quote the output that they could not use, in the message or in a field beside it."""
    error = as_object(reply.get("error")) or reply
    names = only(error, "type", "code", "param")
    kept = {name: value for name, value in names.items() if value and _IDENTIFIER.fullmatch(str(value))}
    blames_request = status in _BEFORE_ANY_ANSWER or "param" in kept or kept.get("code") == "context_length_exceeded"
    if blames_request and isinstance(error.get("message"), str):
        kept["message"] = error["message"]
    ours = UpstreamFailed(f"The upstream answered {status}. Its words are withheld, as they could quote an answer.")
    return {"error": as_object(openai_error(ours)["error"]) | kept}
