import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import yaml

from pinose.service.routes.litellm import PATH
from pinose.service.settings import BLOCK_MESSAGE
from tests.live import client_for, faulty_server, free_port, metric, process, serving, until, url_of
from tests.service.upstreams import CHAT, QUESTION, chat_stream, completion, replying, streaming, words

# By default LiteLLM fetches these lists from its makers' sites, and reads a .env file.
LISTS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in LISTS}
OFFLINE |= {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_MODE": "PRODUCTION"}


def ask(server, call_id, answer):
    server.post(PATH, json={"input_type": "request", "litellm_call_id": call_id, "structured_messages": QUESTION})
    return answer_with(server, call_id, answer)


def answer_with(server, call_id, answer):
    return server.post(PATH, json={"input_type": "response", "litellm_call_id": call_id, "texts": [answer]})


def test_each_action_has_its_reply(proxy, mixed):
    def reply(on_flag, answer):
        return ask(proxy(on_flag=on_flag, threshold=mixed.threshold), on_flag, answer).json()

    assert reply("report", mixed.text) == reply("block", mixed.passed) == {"action": "NONE"}
    assert reply("block", mixed.text) == {"action": "BLOCKED", "blocked_reason": BLOCK_MESSAGE}
    annotated = reply("annotate", mixed.text)
    answer, notice = annotated["texts"][0].split("\n\n")
    assert (annotated["action"], answer, mixed.flagged in notice) == ("GUARDRAIL_INTERVENED", mixed.text, True)


def test_questions_are_kept_within_a_bound_and_misses_are_counted(tiny, monkeypatch):
    monkeypatch.setattr("pinose.service.routes.litellm.KEPT_BYTES", 2500)
    with serving(tiny) as server:
        for call_id in "abc":
            ask(server, call_id, "Oslo is cold.")
        answer_with(server, "c", "Oslo is cold. It")
        assert metric(server, "litellm_question_misses_total") == 0
        assert answer_with(server, "a", "Oslo is cold.").json() == {"action": "NONE"}
        assert metric(server, "litellm_question_misses_total") == 1


@pytest.mark.parametrize(("on_error", "action"), [("allow", "NONE"), ("block", "BLOCKED")])
def test_what_cannot_be_judged_is_never_an_error_that_would_fail_the_chat(proxy, on_error, action):
    server = proxy(on_error=on_error, max_characters=50, max_body_bytes=1000)
    replies = [ask(server, "1", "x" * 51), ask(server, "2", "x" * 1000), server.post(PATH, json={"input_type": "new"})]
    assert [(reply.status_code, reply.json()["action"]) for reply in replies] == [(200, action)] * 3
    assert server.post(PATH, json={"input_type": "response", "tool_calls": [{}]}).json() == {"action": "NONE"}


def test_overload_is_a_503_on_which_litellm_can_fail_open(proxy, gate):
    server = proxy(max_queue=1)
    gate.clear()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server.post, "/detect", json={"response": "Oslo is cold."})
        until(lambda: metric(server, "queue_depth"))
        status = ask(server, "1", "Oslo is cold.").status_code
        gate.set()
    assert status == 503


@pytest.mark.skipif(not shutil.which("litellm"), reason="LiteLLM's proxy is not installed")
def test_a_real_litellm_proxy_passes_annotates_and_blocks(tiny, mixed, tmp_path):
    def respond(handler, body):
        streams = b'"stream":true' in body.replace(b" ", b"")
        (streaming(chat_stream(words(mixed.text))) if streams else replying(completion(mixed.text)))(handler, body)

    port = free_port()
    with (
        faulty_server(respond) as model_url,
        serving(tiny, api_key="ours", threshold=mixed.threshold) as guard,
        client_for(port) as gateway,
    ):
        model = {"model": "openai/m", "api_base": f"{model_url}/v1", "api_key": "unused"}
        guardrail = {
            "guardrail": "generic_guardrail_api",
            "mode": ["pre_call", "post_call"],
            "api_base": url_of(guard),
            "api_key": "ours",
            "default_on": True,
            "unreachable_fallback": "fail_open",
            "streaming_end_of_stream_only": True,
            "streaming_buffer_until_moderated": True,
        }
        config = {
            "model_list": [{"model_name": "m", "litellm_params": model}],
            "guardrails": [{"guardrail_name": "pinose", "litellm_params": guardrail}],
            "general_settings": {"master_key": "sk-a-key-for-this-test-only"},
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = ["litellm", "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
        variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **OFFLINE}
        with process(*command, env=variables, cwd=tmp_path, stdout=subprocess.DEVNULL) as litellm:
            until(lambda: litellm.poll() is not None or gateway.get("/health/liveliness").is_success)
            key = config["general_settings"]["master_key"]
            chat = openai.OpenAI(base_url=url_of(gateway), api_key=key, max_retries=0).chat.completions
            settings = guard.scheduler.settings

            assert chat.create(**CHAT).choices[0].message.content == mixed.text
            settings.on_flag = "annotate"
            answer, notice = chat.create(**CHAT).choices[0].message.content.split("\n\n")
            assert (answer, mixed.flagged in notice) == (mixed.text, True)
            settings.on_flag = "block"
            with pytest.raises(openai.APIError, match=BLOCK_MESSAGE):
                chat.create(**CHAT)
            streamed = gateway.post(
                "/chat/completions", json=CHAT | {"stream": True}, headers={"authorization": f"Bearer {key}"}
            )
            assert BLOCK_MESSAGE in streamed.text
            assert max(mixed.flagged.split(), key=len) not in streamed.text
        assert metric(guard, "flagged_total") == 4
        assert metric(guard, "litellm_question_misses_total") == 0
