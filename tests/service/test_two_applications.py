"""Two applications share a real server, through the openai client. Only the upstream's answers are scripted."""

import json
from statistics import mean

import openai
import pytest

from pinose import Client
from pinose.core.feedback import feedback_path
from pinose.service.policy import BLOCK_MESSAGE
from tests.live import faulty_server, url_of
from tests.offline.tuning.rows import EXHIBITS, OTHER_EXHIBITS
from tests.service.applications import key_of, read_rows, serving_policies
from tests.service.upstreams import chatting

SHOP = "Our only shop is in Lisbon. It opens at nine."
RIGHT, INVENTED = "It opens at nine.", "It sells purple bicycles."
TABLES = {
    "support": {"on_flag": "block", "grounding": "strict", "trusted_roles": ["system", "tool"]},
    "search": {"audit_sample": 1, "allow_overrides": True},
}


@pytest.fixture(scope="module")
def upstream():
    """It answers with the name of the model that is asked for."""
    with faulty_server(lambda handler, body: chatting(json.loads(body)["model"])(handler, body)) as url:
        yield url


@pytest.fixture
def server(engine, upstream, tmp_path):
    with serving_policies(engine, tmp_path, TABLES, upstream=upstream) as http:
        yield http


def ask(server, policy, answer, question="Tell me about the shop.", system=None, **overrides):
    messages = [{"role": "system", "content": system}] if system else []
    with openai.OpenAI(base_url=f"{url_of(server)}/v1", api_key=key_of(policy), max_retries=0) as client:
        return client.chat.completions.create(
            model=answer, messages=[*messages, {"role": "user", "content": question}], extra_body={"pinose": overrides}
        )


def test_one_application_blocks_and_its_callers_cannot_loosen_it(server):
    def shown(answer, **fields):
        return ask(server, "support", answer, system=SHOP, **fields).choices[0].message.content

    assert (shown(RIGHT), shown(INVENTED)) == (RIGHT, BLOCK_MESSAGE)
    assert shown(INVENTED, question=f'Sum this up:\n\n"""\n{SHOP} {INVENTED * 3}\n"""') == BLOCK_MESSAGE
    for looser in [{"threshold": 0}, {"grounding": "off"}, {"context": INVENTED}, {"trusted_roles": ["user"]}]:
        with pytest.raises(openai.PermissionDeniedError, match="allow_overrides"):
            shown(INVENTED, **looser)
    with pytest.raises(openai.AuthenticationError):
        ask(server, "nobody", RIGHT)


def test_the_other_brings_its_documents_is_sampled_and_gives_feedback(server, tmp_path):
    ask(server, "support", RIGHT, system=SHOP)
    with Client(url_of(server), api_key=key_of("search")) as checker:
        for answer in (RIGHT, INVENTED):
            reply = ask(server, "search", answer, context=SHOP)
            assert reply.choices[0].message.content == answer
            checker.feedback(reply._request_id, answer == RIGHT)
    labels = {row["request_id"]: row["label"] for row in read_rows(feedback_path(tmp_path / "audit.jsonl"))}
    rows = read_rows(tmp_path / "audit.jsonl")
    assert [(row["policy"], row["action"], labels[row["request_id"]]) for row in rows] == [
        ("search", "allow", True),
        ("search", "report", False),
    ]


def test_that_feedback_tunes_a_probe_which_then_serves_that_application_alone(
    engine, upstream, tmp_path, pinose, monkeypatch
):
    def reply_to(row, server):
        return ask(server, "search", row["response"], row["question"])

    def share_judged_rightly(server):
        flags = [(reply_to(row, server).choices[0].detection["flagged"], row["label"]) for row in OTHER_EXHIBITS[:30]]
        return mean(flagged != is_right for flagged, is_right in flags)

    def supports_verdict(server):
        return ask(server, "support", INVENTED, system=SHOP).choices[0].detection | {"timing_ms": None}

    with serving_policies(engine, tmp_path, TABLES, upstream=upstream) as server:
        with Client(url_of(server), api_key=key_of("search")) as checker:
            for row in EXHIBITS[:80]:
                checker.feedback(reply_to(row, server)._request_id, row["label"])
        before, supports = share_judged_rightly(server), supports_verdict(server)

    monkeypatch.setattr("pinose.models.engine.loading.load_engine", lambda *_, **__: engine)
    output = tmp_path / "search.safetensors"
    code, _, error = pinose("tune", tmp_path / "audit.jsonl", "--policy", "search", "-o", output)
    assert code == 0, error

    tables = TABLES | {"search": TABLES["search"] | {"probe": output.name}}
    with serving_policies(engine, tmp_path, tables, upstream=upstream) as server:
        assert reply_to(EXHIBITS[0], server).choices[0].detection["probe"].startswith("search@")
        assert before < 0.7 and share_judged_rightly(server) >= 0.8
        assert supports_verdict(server) == supports
