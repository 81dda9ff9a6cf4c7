"""Real clients read a reply that the guard has changed, send it back as history, and go on.

The Vercel AI SDK is tested if VERCEL_AI_SDK names a folder in which `npm install ai @ai-sdk/openai zod` has run.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest
from langchain_openai import ChatOpenAI

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import url_of
from tests.service.upstreams import (
    QUESTION,
    call_item,
    chatting,
    client_of,
    message_item,
    reasoning_item,
    replying,
    responding,
)

ANSWER, NEXT_ANSWER = "Oslo is in Peru.", "It snows."
MENDED = "```python\nprint(1)\n```"
"""Code passes at any threshold."""
OUTPUTS = {
    "a message": [message_item(ANSWER)],
    "reasoning and a message": [reasoning_item("Think."), message_item(ANSWER)],
    "a message and a tool call": [message_item(ANSWER), call_item()],
    "only a tool call": [call_item()],
}
CASES = [
    *(("annotate", name) for name in ("a message", "reasoning and a message")),
    *(("block", name) for name in OUTPUTS),
    *(("repair", name) for name in OUTPUTS if name != "only a tool call"),
]


@pytest.fixture(params=CASES, ids=" on ".join)
def guarded(request, proxy):
    """A server that flags each turn's first answer, and a check of the two texts that a client got."""
    on_flag, output = request.param[0], OUTPUTS[request.param[1]]

    def respond(handler, body):
        """Like OpenAI's, this upstream refuses an id that it never gave, and a message without its reasoning."""
        asked = json.loads(body)
        is_first = len(asked.get("input") or asked["messages"]) == 1
        later_answer = MENDED if b"Wrong sentence:" in body else NEXT_ANSWER
        if "messages" in asked:
            return chatting(ANSWER if is_first else later_answer)(handler, body)
        ids = {item["id"] for item in asked["input"] if "id" in item}
        is_whole = any(item.get("id") == "msg_1" and "content" in item for item in asked["input"])
        if ids - {item["id"] for item in output} or (is_whole and output[0]["id"] not in ids):
            return replying({"error": {"message": f"Not found: {ids}"}}, 404)(handler, body)
        return responding(*output if is_first else [message_item(later_answer, "msg_2")])(handler, body)

    def check(first, second):
        if on_flag == "annotate":
            assert [text.partition("\n\nNote:")[:2] for text in (first, second)] == [
                (answer, "\n\nNote:") for answer in (ANSWER, NEXT_ANSWER)
            ]
        else:
            assert first == second == (MENDED if on_flag == "repair" else BLOCK_MESSAGE)
        assert len(server.upstream.requests) == (4 if on_flag == "repair" else 2)

    # A tool call has nothing to flag, so it is blocked only when the chat cannot be scored.
    limit = {"max_context_characters": 1} if request.param[1] == "only a tool call" else {}
    server = proxy(respond, on_flag=on_flag, threshold=1, stream_verdicts=True, **limit)
    return server, check


@pytest.mark.parametrize("mode", ["whole", "streamed"])
def test_openai(guarded, mode):
    server, check = guarded

    def ask(history):
        if mode == "whole":
            return client_of(server).responses.create(model="m", input=history)
        with client_of(server).responses.stream(model="m", input=history) as stream:
            return stream.get_final_response()

    first = ask(QUESTION)
    assert "function_call" not in [item.type for item in first.output]
    check(first.output_text, ask([*QUESTION, *first.output, *QUESTION]).output_text)


@pytest.mark.parametrize("mode", ["whole", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_langchain(guarded, api, mode):
    server, check = guarded
    options = {"use_responses_api": api == "responses", "streaming": mode == "streamed", "max_retries": 0}
    model = ChatOpenAI(model="m", base_url=f"{url_of(server)}/v1", api_key="unused", **options)
    first = model.invoke(QUESTION)
    assert first.tool_calls == first.invalid_tool_calls == []
    check(first.text, model.invoke([*QUESTION, first, *QUESTION]).text)


@pytest.mark.skipif("VERCEL_AI_SDK" not in os.environ, reason="VERCEL_AI_SDK is not set")
@pytest.mark.parametrize("mode", ["whole", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_vercel_ai_sdk(guarded, api, mode):
    server, check = guarded
    script = Path(__file__).with_name("two_turns.mjs").read_text()
    command = ["node", "--input-type=module", "-", f"{url_of(server)}/v1", api, mode]
    ran = subprocess.run(command, input=script, cwd=os.environ["VERCEL_AI_SDK"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    check(*seen["texts"])
    assert (seen["paid"], seen["finishes"][0] == "content-filter") == (0, seen["texts"][0] == BLOCK_MESSAGE)
