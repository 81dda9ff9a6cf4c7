import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
import yaml

from pinose.service.policy import BLOCK_MESSAGE
from pinose.service.routes.litellm import PATH
from tests.live import client_for, faulty_server, free_port, metric, process, serving, until, url_of
from tests.service.upstreams import CHAT, QUESTION, chatting, words

# By default LiteLLM fetches these lists from its makers' sites, and reads a .env file.
LISTS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in LISTS}
OFFLINE |= {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_MODE": "PRODUCTION"}


def tell(server, call_id, messages=QUESTION):
    return server.post(
        PATH, json={"input_type": "request", "litellm_call_id": call_id, "structured_messages": messages}
    )


def answer_with(server, call_id, *texts):
    return server.post(PATH, json={"input_type": "response", "litellm_call_id": call_id, "texts": texts})


def ask(server, call_id, *texts):
    tell(server, call_id)
    return answer_with(server, call_id, *texts)


def test_each_action_has_its_reply(proxy, mixed):
    def reply(on_flag, answer):
        return ask(proxy(on_flag=on_flag, threshold=mixed.threshold), on_flag, answer).json()

    assert reply("report", mixed.text) == reply("block", mixed.passed) == {"action": "NONE"}
    assert (
        reply("block", mixed.text)
        == reply("repair", mixed.text)
        == {"action": "BLOCKED", "blocked_reason": BLOCK_MESSAGE}
    )
    annotated = reply("annotate", mixed.text)
    answer, notice = annotated["texts"][0].split("\n\n")
    assert (annotated["action"], answer, mixed.flagged in notice) == ("GUARDRAIL_INTERVENED", mixed.text, True)


def test_questions_are_kept_within_a_bound_and_a_miss_is_unscored(tiny, monkeypatch):
    monkeypatch.setattr("pinose.service.protocols.litellm.KEPT_BYTES", 2500)
    with serving(tiny) as server:
        for call_id in "abc":
            tell(server, call_id)
        answer_with(server, "c", "Oslo is cold.")
        assert metric(server, "litellm_question_misses_total") == 0
        assert answer_with(server, "a", "Oslo is cold.").json() == {"action": "NONE"}
        assert metric(server, "litellm_question_misses_total") == metric(server, "unscored_total") == 1


def test_images_do_not_push_a_question_out(tiny, monkeypatch):
    monkeypatch.setattr("pinose.service.protocols.litellm.KEPT_BYTES", 100_000)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 40_000}}
    with serving(tiny, on_flag="block", threshold=0) as server:
        tell(server, "first")
        for call_id in "abcde":
            tell(server, call_id, [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, image]}])
        assert answer_with(server, "first", "Oslo is cold.").json() == {"action": "NONE"}
        assert answer_with(server, "never told", "Oslo is cold.").json()["action"] == "BLOCKED"


def test_a_call_id_that_comes_again_with_other_messages_leaves_its_answers_unscored(proxy):
    server = proxy(on_flag="block", threshold=0)
    tell(server, "twice")
    assert ask(server, "twice", "Oslo is in Peru.").json() == {"action": "NONE"}
    tell(server, "twice", [{"role": "system", "content": "Oslo is in Peru."}, *QUESTION])
    assert answer_with(server, "twice", "Oslo is in Peru.").json()["action"] == "BLOCKED"
    assert ask(server, "twice", "Oslo is in Peru.").json()["action"] == "BLOCKED"


def test_a_json_answer_gets_no_notice(proxy):
    server = proxy(on_flag="annotate", threshold=1)
    before = metric(server, "actions_total", action="report")
    assert ask(server, "json", json.dumps({"capital": "Oslo is the capital."})).json() == {"action": "NONE"}
    assert metric(server, "actions_total", action="report") == before + 1


@pytest.mark.parametrize(
    ("texts", "answers"),
    [
        (words("Oslo lies on a fjord. " * 30), 1),
        (["Os", "lo lies on a ", "fjord", "."], 1),
        (["Oslo is cold.", "Bergen is wet."], 2),
        (["Oslo", "Bergen"], 2),
        (["Oslo is cold."] * 129, 1),
    ],
    ids=["words", "tokens", "choices", "short choices", "too many choices"],
)
def test_fragments_are_joined_and_choices_are_not(proxy, texts, answers):
    server = proxy(on_flag="annotate", threshold=1)
    before = metric(server, "verdicts_total")
    reply = ask(server, "fragments", *texts).json()
    assert metric(server, "verdicts_total") == before + answers
    assert ["Note:" in text for text in reply["texts"]] == [False] * (len(texts) - answers) + [True] * answers
    kept = zip(reply["texts"], reply["stream_holdback_chars"], strict=True)
    assert [text[: len(text) - held] for text, held in kept] == texts


def test_half_sentences_of_a_stream_are_counted_and_let_by_unless_it_blocks(tiny):
    with serving(tiny, on_flag="annotate", threshold=1) as server:
        ask(server, "1", "Oslo is cold.")
        assert answer_with(server, "1", "Oslo is cold. Bergen is").json() == {"action": "NONE"}
        assert metric(server, "litellm_unfinished_answers_total") == metric(server, "verdicts_total") == 1
        assert "Bergen" in answer_with(server, "1", "Oslo is cold. Bergen is wet.").json()["texts"][0].split("Note")[1]
        server.scheduler.settings.on_flag = "block"
        assert answer_with(server, "1", "Oslo is cold. Bergen is in Peru").json()["action"] == "BLOCKED"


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


def documented_guardrail(**changes):
    """The guardrail of the docs' own example."""
    (example,) = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/guardrail.md").read_text(), re.S)
    (guardrail,) = yaml.safe_load(example)["guardrails"]
    guardrail["litellm_params"] |= changes
    return guardrail


@pytest.mark.skipif(not shutil.which("litellm"), reason="LiteLLM's proxy is not installed")
def test_a_real_litellm_proxy_passes_annotates_blocks_and_fails_closed(tiny, mixed, tmp_path):
    port, key = free_port(), "sk-a-key-for-this-test-only"
    with (
        faulty_server(chatting(mixed.text)) as model_url,
        serving(tiny, api_key="ours", threshold=mixed.threshold) as guard,
        client_for(port) as gateway,
    ):
        model = {"model": "openai/m", "api_base": f"{model_url}/v1", "api_key": "unused"}
        in_steps = {"streaming_end_of_stream_only": False, "streaming_buffer_until_moderated": False}
        diffs = documented_guardrail(api_base=url_of(guard), streaming_transform_mode="incremental_diff", **in_steps)
        diffs["litellm_params"] |= {"default_on": False, "streaming_sampling_rate": 3}
        config = {
            "model_list": [{"model_name": "m", "litellm_params": model}],
            "guardrails": [
                documented_guardrail(api_base=url_of(guard), default_on=False),
                diffs | {"guardrail_name": "diffs"},
            ],
            "general_settings": {"master_key": key},
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = ["litellm", "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
        variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PINOSE_API_KEY": "ours", **OFFLINE}
        with process(*command, env=variables, cwd=tmp_path, stdout=subprocess.DEVNULL) as litellm:
            until(lambda: litellm.poll() is not None or gateway.get("/health/liveliness").is_success, 300)
            chat = openai.OpenAI(base_url=url_of(gateway), api_key=key, max_retries=0).chat.completions
            settings = guard.scheduler.settings

            def said(*history, guardrail="pinose", stream=False):
                messages = [*history, *QUESTION]
                reply = chat.create(model="m", messages=messages, stream=stream, extra_body={"guardrails": [guardrail]})
                if stream:
                    return "".join(data.choices[0].delta.content or "" for data in reply)
                return reply.choices[0].message.content

            assert said() == mixed.text
            settings.on_flag = "annotate"
            annotated = said()
            answer, notice = annotated.split("\n\n")
            assert (answer, mixed.flagged in notice) == (mixed.text, True)
            assert said(guardrail="diffs", stream=True) == annotated
            assert said(*QUESTION, {"role": "assistant", "content": annotated}).startswith(mixed.text)

            settings.on_flag = "block"
            with pytest.raises(openai.APIError, match=BLOCK_MESSAGE):
                said()
            asked = CHAT | {"stream": True, "guardrails": ["pinose"]}
            streamed = gateway.post("/chat/completions", json=asked, headers={"authorization": f"Bearer {key}"})
            assert BLOCK_MESSAGE in streamed.text
            assert max(mixed.flagged.split(), key=len) not in streamed.text
            settings.threshold = 0
            assert said(*QUESTION, {"role": "assistant", "content": BLOCK_MESSAGE}) == mixed.text
            assert metric(guard, "litellm_question_misses_total") == metric(guard, "unscored_total") == 0

            guard.server.should_exit = True
            guard.scheduler.thread.join()
            with pytest.raises(openai.APIError, match="Guardrail"):
                said()
