"""Upstream servers that say what a test tells them to, in both of OpenAI's protocols, and readers of the replies."""

import contextlib
import json
import re

import openai

from tests.live import url_of

QUESTION = [{"role": "user", "content": "Tell me about Norway."}]
CHAT = {"model": "m", "messages": QUESTION}
ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
DONE = b"data: [DONE]\n\n"


def client_of(http):
    return openai.OpenAI(base_url=f"{url_of(http)}/v1", api_key="callers", max_retries=0)


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def event(data):
    return f"data: {json.dumps(data)}\r\n\r\n".encode()


def chunk(content=None, finish_reason=None, index=0, top=None, logprobs=None, **delta):
    """`top` holds more fields for the chunk itself."""
    delta |= {} if content is None else {"content": content}
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason, "logprobs": logprobs}
    return event(ENVELOPE | {"object": "chat.completion.chunk", "choices": [choice]} | (top or {}))


def chat_stream(pieces):
    return [chunk("", role="assistant"), *map(chunk, pieces), chunk(finish_reason="stop"), DONE]


def completion(*texts, **message):
    choices = [
        {"index": index, "message": {"role": "assistant", "content": text, **message}, "finish_reason": "stop"}
        for index, text in enumerate(texts)
    ]
    return ENVELOPE | {"object": "chat.completion", "choices": choices, "usage": USAGE}


def message_item(text, name="msg_1"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"id": name, "type": "message", "role": "assistant", "status": "completed", "content": content}


def reasoning_item(text):
    return {"id": "rs_1", "type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}


def call_item(name="pay"):
    call = {"call_id": "call_1", "name": name, "arguments": '{"euros": 9}'}
    return {"id": "fc_1", "type": "function_call", "status": "completed", **call}


def response(*items):
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    heading = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    return heading | {"output": list(items), "usage": usage}


def response_stream(*items):
    events = [{"type": "response.created", "response": response() | {"status": "in_progress"}}]
    for index, item in enumerate(items):
        place = {"item_id": item["id"], "output_index": index}
        opened = item | {name: type(item[name])() for name in ("content", "summary", "arguments") if name in item}
        events.append({"type": "response.output_item.added", "output_index": index, "item": opened})
        if "arguments" in item:
            events.append({"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]})
        for part in item.get("summary", []):
            place["summary_index"] = 0
            events.append({"type": "response.reasoning_summary_text.delta", **place, "delta": part["text"]})
        for part in item.get("content", []):
            place["content_index"] = 0
            events.append({"type": "response.content_part.added", **place, "part": part | {"text": ""}})
            events += [{"type": "response.output_text.delta", **place, "delta": word} for word in words(part["text"])]
            events.append({"type": "response.output_text.done", **place, "text": part["text"]})
            events.append({"type": "response.content_part.done", **place, "part": part})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": response(*items)})
    return [event(data | {"sequence_number": number}) for number, data in enumerate(events)]


def replying(body, status=200, **headers):
    """A `respond` for `faulty_server` that sends a whole body: bytes, or else a value as JSON."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda handler, _: handler.reply(status, content, **{"content_type": "application/json"} | headers)


def streaming(steps, **headers):
    """A `respond` that takes each step in turn: it sends bytes, and waits for a `threading.Event`."""

    def respond(handler, _):
        handler.send_response(200)
        for name, value in ({"content_type": "text/event-stream"} | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        with contextlib.suppress(ConnectionError):  # The proxy may hang up.
            for step in steps:
                if isinstance(step, bytes):
                    handler.wfile.write(step)
                else:
                    step.wait(120)

    return respond


def responding(*items):
    """A `respond` that gives these items of a response, streamed if that is asked for."""

    def respond(handler, body):
        streams = json.loads(body).get("stream")
        (streaming(response_stream(*items)) if streams else replying(response(*items)))(handler, body)

    return respond


def chatting(text):
    """A `respond` that gives this chat completion, streamed if that is asked for."""

    def respond(handler, body):
        streams = json.loads(body).get("stream")
        (streaming(chat_stream(words(text))) if streams else replying(completion(text)))(handler, body)

    return respond


def data_of(reply):
    """The JSON of each event of a streamed reply."""
    lines = [line.removeprefix("data: ") for line in reply.text.split("\n") if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line.strip() != "[DONE]"]


def choices_of(reply):
    return [choice for data in data_of(reply) for choice in data.get("choices", [])]


def text_of(choices):
    return "".join(choice["delta"].get("content") or "" for choice in choices)
