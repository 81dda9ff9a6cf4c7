"""Each key's policy holds on every route, and its callers cannot loosen it."""

import json
import logging
from dataclasses import replace
from types import SimpleNamespace

import pytest
from starlette.requests import Request

from pinose import InputError
from pinose.models.probe.file import save_probe
from pinose.models.probe.probe import KNOWLEDGE_HEADS
from pinose.service.errors import Unauthorized
from pinose.service.http.access import admit
from pinose.service.logs import JsonFormatter
from pinose.service.policy import BLOCK_MESSAGE
from pinose.service.policy_probes import load_for_policies
from pinose.service.routes import litellm
from pinose.service.settings import Settings
from tests.live import ANSWER, faulty_server, metric, serving
from tests.service.applications import as_caller, key_of, read_rows, serving_policies, written_policies
from tests.service.upstreams import CHAT, QUESTION, chatting, data_of, message_item, replying, responding

CHATS, RESPONSES = "/v1/chat/completions", "/v1/responses"
TEXT = "Oslo lies on a fjord."
DOCUMENT = "The ferry to Oslo leaves at 9:30 on weekdays, and a ticket costs 40 euros. It sails up a long fjord."
SYSTEM = {"role": "system", "content": DOCUMENT}
PASTED = {"role": "user", "content": f'Summarise this text:\n\n"""\n{DOCUMENT} {DOCUMENT}\n"""'}
REPLY = {"role": "assistant", "content": TEXT}
TABLES = {
    "support": {"threshold": 1, "on_flag": "block", "grounding": "strict", "trusted_roles": ["system", "tool"]},
    "search": {"threshold": 0, "audit_sample": 1, "allow_overrides": True},
    "mending": {"threshold": 1, "on_flag": "repair", "repair_attempts": 2},
    "plain": {},
    "unread": {"grounding": "off"},
}


@pytest.fixture(scope="module")
def _shared(tiny, tmp_path_factory):
    folder, requests = tmp_path_factory.mktemp("policies"), []

    def respond(handler, body):
        requests.append(SimpleNamespace(body=body, headers=handler.headers))
        by_path = {CHATS: chatting(TEXT), RESPONSES: responding(message_item(TEXT))}
        by_path.get(handler.path.partition("?")[0], replying({}))(handler, body)

    with faulty_server(respond) as url:
        settings = {"upstream": url, "api_key": key_of("default"), "relay_route": ["/v1/completions"]}
        with serving_policies(tiny, folder, TABLES, max_json_values=1000, max_documents=4, **settings) as http:
            http.relayed, http.audit_log = requests, folder / "audit.jsonl"
            yield http


@pytest.fixture
def server(_shared):
    _shared.relayed.clear()
    _shared.audit_log.write_text("")
    return _shared


def chat(server, policy, **fields):
    return server.post(CHATS, json=CHAT | fields, headers=as_caller(policy))


def detection_of(reply):
    return reply.json()["choices"][0]["detection"]


def through_litellm(server, policy, input_type, /, **fields):
    body = {"input_type": input_type, "litellm_call_id": "call", "texts": [TEXT]} | fields
    return server.post(litellm.PATH, json=body, headers={"x-api-key": key_of(policy)}).json()


@pytest.mark.parametrize("route", ["/detect", "/detect/batch", "/feedback", CHATS, RESPONSES, litellm.PATH])
@pytest.mark.parametrize("headers", [{}, {"x-api-key": ""}, {"x-api-key": "support"}, as_caller("nobody")])
def test_a_request_with_no_known_key_is_refused(server, route, headers):
    assert (server.post(route, json=ANSWER, headers=headers).status_code, server.relayed) == (401, [])


@pytest.mark.parametrize(("policy", "threshold", "blocks"), [("support", 1, True), ("search", 0, False)])
def test_the_key_picks_the_policy_on_every_route(server, policy, threshold, blocks):
    def post(route, body):
        return server.post(route, json=body, headers=as_caller(policy))

    item = {"messages": [SYSTEM, *QUESTION, REPLY]}
    assert post("/detect", item).json()["threshold"] == threshold
    assert post("/detect/batch", {"items": [item]}).json()["results"][0]["threshold"] == threshold
    info = server.get("/info", headers=as_caller(policy)).json()
    assert (info["policy"], info["threshold"], info["on_flag"] == "block") == (policy, threshold, blocks)
    for stream in (False, True):
        for route, body in [(CHATS, {"messages": [SYSTEM, *QUESTION]}), (RESPONSES, {"input": [SYSTEM, *QUESTION]})]:
            text = post(route, body | {"stream": stream}).text
            assert (BLOCK_MESSAGE in text, TEXT in text) == (blocks, not blocks)
    reply = through_litellm(server, policy, "response", structured_messages=[SYSTEM, *QUESTION])
    assert reply["action"] == ("BLOCKED" if blocks else "NONE")
    assert post("/v1/completions", {}).status_code == (403 if blocks else 200)
    assert [row["policy"] for row in read_rows(server.audit_log)] == [policy] * 7


def test_metrics_and_the_log_name_the_policy_and_no_key_leaves(server, caplog):
    caplog.set_level(logging.DEBUG, "pinose")
    series = [("actions_total", {"action": "block"}), ("verdicts_total", {}), ("flagged_total", {})]

    def counts(policy):
        return [metric(server, name, policy=policy, **labels) for name, labels in series]

    before = {policy: counts(policy) for policy in ("support", "default")}
    chat(server, "support")
    assert (counts("support"), counts("default")) == ([count + 1 for count in before["support"]], before["default"])
    log = "\n".join(map(JsonFormatter().format, caplog.records))
    assert '"policy": "support"' in log
    seen = [log, server.get("/metrics").text, server.audit_log.read_text(), str(server.relayed[0].headers)]
    assert "secret" not in "".join([*seen, server.get("/info", headers=as_caller("support")).text])


def test_beyond_loopback_only_the_operator_reads_the_metrics_that_name_policies(server):
    def status(**headers):
        return server.get("/metrics", headers={"host": "pinose.example"} | headers).status_code

    assert [status(), status(**as_caller("search")), status(**as_caller("default"))] == [401, 401, 200]
    assert status(host="localhost:8000") == 200
    scope = {"type": "http", "method": "GET", "server": ("192.0.2.7", 8000), "headers": [(b"host", b"localhost")]}
    with pytest.raises(Unauthorized, match="--api-key"):
        admit(Request(scope), "/metrics", server.scheduler.settings, is_open=True)
    assert admit(Request(scope), "/metrics", Settings(api_key="key"), is_open=True) is None


def test_a_policy_repairs_as_often_as_it_says(server):
    assert (chat(server, "mending").headers["x-action"], len(server.relayed)) == ("block", 3)
    assert [row["attempt"] for row in read_rows(server.audit_log)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("policy", "asked"),
    [
        ("support", {"threshold": 0.99}),
        ("support", {"grounding": "auto"}),
        ("support", {"grounding": "off"}),
        ("support", {"trusted_roles": ["system", "tool", "user"]}),
        ("support", {"trusted_roles": ["assistant"]}),
        ("support", {"context": TEXT}),
        ("plain", {"threshold": 0.49}),  # The probe's own is 0.5.
        ("plain", {"grounding": "off"}),
        ("plain", {"trusted_roles": []}),  # No document could contradict the answer.
        ("plain", {"trusted_roles": ["user"], "grounding": "strict"}),
        ("unread", {"grounding": "strict"}),
        ("default", {"context": [TEXT]}),
    ],
)
def test_no_route_lets_a_caller_loosen_a_policy(server, policy, asked):
    item, headers = {"messages": [SYSTEM, *QUESTION, REPLY]}, as_caller(policy)
    for route, body in [(CHATS, CHAT | {"pinose": asked}), (RESPONSES, {"pinose": asked}), ("/detect", item | asked)]:
        reply = server.post(route, json=body, headers=headers)
        assert (reply.status_code, "allow_overrides" in reply.json()["error"]["message"]) == (403, True)
    results = server.post("/detect/batch", json={"items": [item | asked, item]}, headers=headers).json()["results"]
    assert (results[0]["error"]["code"], results[1]["status"], server.relayed) == ("forbidden", "scored", [])


@pytest.mark.parametrize(
    ("policy", "asked"),
    [
        ("support", {"threshold": 1, "grounding": "strict", "trusted_roles": ["function", "system"], "context": None}),
        ("support", {"trusted_roles": ["system"]}),
        ("plain", {"threshold": 0.9}),
        ("plain", {"grounding": "strict"}),
        ("plain", {"trusted_roles": ["system", "tool"]}),
    ],
)
def test_a_caller_may_tighten_any_policy(server, policy, asked):
    detection = detection_of(chat(server, policy, messages=[SYSTEM, *QUESTION], pinose={"threshold": 1} | asked))
    assert (detection["flagged"], detection["threshold"]) == (True, asked.get("threshold", 1))
    (row,) = read_rows(server.audit_log)
    assert all(row[name] == value for name, value in asked.items() if name != "threshold")


def test_options_in_other_places_loosen_nothing(server):
    loose = {"threshold": 0, "grounding": "off", "context": TEXT, "policy": "search", "allow_overrides": True}
    headers = as_caller("support", x_policy="search", x_threshold="0", x_api_key=key_of("search"))
    reply = server.post(f"{CHATS}?threshold=0", json=CHAT | loose | {"metadata": loose}, headers=headers)
    assert reply.headers["x-action"] == "block"
    assert server.post(CHATS, json=CHAT | {"pinose": loose}, headers=headers).status_code == 400
    parameters = {"additional_provider_specific_params": loose, "request_data": loose, "pinose": loose}
    reply = through_litellm(server, "support", "response", structured_messages=QUESTION, **loose, **parameters)
    assert reply["action"] == "BLOCKED"


@pytest.mark.parametrize("stream", [False, True])
def test_under_a_strict_policy_what_a_user_pasted_supports_nothing(server, stream):
    strict = {"grounding": "strict", "threshold": 0.001}

    def first_sentence(asked):
        reply = chat(server, "search", messages=[PASTED], stream=stream, pinose=asked)
        return (data_of(reply)[-1] if stream else reply.json())["choices"][0]["detection"]["sentences"][0]

    assert first_sentence(strict)["evidence"]["source"] == "messages"
    untrusted = first_sentence(strict | {"trusted_roles": ["system"]})
    assert (untrusted["support"], untrusted["flagged"], untrusted["evidence"]) == ("not_found", True, None)


def test_detect_refuses_strict_with_no_documents_only_if_the_request_asked_for_it(server):
    def detect(**fields):
        return server.post("/detect", json=ANSWER | fields, headers=as_caller("support"))

    assert (detect().json()["support"], detect().json()["factuality"]) == ("not_found", 0)
    assert detect(grounding="strict").status_code == 422
    assert detect(context=DOCUMENT).json()["factuality"] > 0


@pytest.mark.parametrize("route", [CHATS, RESPONSES])
def test_documents_in_the_pinose_field_are_read_and_never_forwarded(server, route):
    body = CHAT | {"input": "Où?", "metadata": {"prompt": "v7", "depth": 3}}
    documents = [{"text": DOCUMENT, "id": "ferry.md"}]
    reply = server.post(route, json=body | {"pinose": {"context": documents}}, headers=as_caller("search")).json()
    assert reply.get("choices", [reply])[0]["detection"]["sentences"][0]["evidence"]["id"] == "ferry.md"
    assert [json.loads(request.body) for request in server.relayed] == [body]
    (row,) = read_rows(server.audit_log)
    assert (row["context"], row["metadata"]) == (documents, {"prompt": "v7"})


def test_the_field_is_not_forwarded_by_a_repair_an_unread_route_or_an_unreadable_body(server):
    chat(server, "mending", pinose={"threshold": 1})
    server.post("/v1/embeddings", json={"input": "x", "pinose": {"context": TEXT}}, headers=as_caller("search"))
    assert chat(server, "search", pinose={"context": TEXT}, logit_bias=[0] * 1000).status_code == 400
    assert [b"pinose" in request.body for request in server.relayed] == [False] * 4


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ("strict", "pinose"),
        ({"treshold": 1}, "unknown field 'treshold'"),
        ({"threshold": "0.5"}, "pinose.threshold"),
        ({"context": "x", "grounding": "off"}, "only one"),
        ({"context": ["x"] * 5}, "--max-documents"),
        ({"context": "x" * 1_000_001}, "--max-context-characters"),
    ],
)
def test_a_bad_pinose_field_is_refused_before_the_upstream_is_paid(server, asked, named):
    reply = chat(server, "search", pinose=asked)
    assert (reply.status_code, named in reply.json()["error"]["message"], server.relayed) == (400, True, [])


def test_one_policy_cannot_use_or_spoil_anothers_litellm_call(server):
    through_litellm(server, "search", "request", structured_messages=[SYSTEM, *QUESTION])
    through_litellm(server, "plain", "request", structured_messages=QUESTION)
    for policy in ("search", "unread"):
        through_litellm(server, policy, "response")
    own, other = read_rows(server.audit_log)
    assert (own["detection"]["status"], own["messages"][0]) == ("scored", SYSTEM)
    assert (other["detection"]["status"], other["messages"]) == ("unscored", [])
    assert own["metadata"] == {"litellm_call_id": "call"}


def test_with_no_policies_overrides_are_allowed_unless_the_server_withholds(proxy):
    body = CHAT | {"pinose": {"threshold": 0, "context": DOCUMENT}}
    detection = detection_of(proxy(chatting(TEXT), threshold=1, grounding="off").post(CHATS, json=body))
    assert (detection["threshold"], detection["basis"]) == (0, "context")
    server = proxy(chatting(TEXT), on_flag="block")
    assert server.post(CHATS, json=body).status_code == 403
    assert server.post("/detect", json={"messages": [REPLY]} | body["pinose"]).json()["threshold"] == 0


def test_the_local_model_answers_under_the_same_policies(engine, tmp_path):
    with serving_policies(engine, tmp_path, TABLES) as server:
        asked = {"messages": [{"role": "user", "content": "When does the ferry leave?"}], "max_tokens": 16}
        assert chat(server, "support", **asked).headers["x-action"] == "block"
        assert chat(server, "support", **asked, pinose={"context": DOCUMENT}).status_code == 403
        detection = detection_of(chat(server, "search", **asked, pinose={"context": DOCUMENT}))
    assert (detection["basis"], detection["threshold"]) == ("context", 0)


def test_the_flags_are_every_routes_defaults(tiny):
    with serving(tiny, trusted_roles=["system"], threshold=0) as server:
        item = {"messages": [PASTED, REPLY], "grounding": "strict"}
        assert server.post("/detect", json=item).status_code == 422
        assert server.post("/detect", json=item | {"trusted_roles": ["user"]}).json()["basis"] == "context"


def test_a_policys_own_probe_scores_its_answers_on_every_route(tiny, tmp_path):
    save_probe(tiny.probe.with_bands(threshold=0.99, likely_true_from=1), tmp_path / "wary.safetensors")
    tables = {"wary": {"probe": "wary.safetensors", "audit_sample": 1}, "plain": {"audit_sample": 1}}
    with faulty_server(chatting(TEXT)) as url, serving_policies(tiny, tmp_path, tables, upstream=url) as server:
        for policy in tables:
            server.post("/detect", json=ANSWER, headers=as_caller(policy))
            server.post("/detect/batch", json={"items": [ANSWER]}, headers=as_caller(policy))
            chat(server, policy)
            chat(server, policy, stream=True)
            through_litellm(server, policy, "response", structured_messages=QUESTION)
        assert [chat(server, policy, pinose={"threshold": 0.9}).status_code for policy in tables] == [403, 200]
        name = server.get("/info", headers=as_caller("wary")).json()["probe"]
    detections = [row["detection"] for row in read_rows(tmp_path / "audit.jsonl")[:10]]
    assert name.startswith("wary@")
    assert [(one["probe"], one["threshold"]) for one in detections] == [(name, 0.99)] * 5 + [("unsaved", 0.5)] * 5


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"probe": "missing.safetensors"}, "[shop] probe: There is no probe file"),
        ({"probe": "smollm2-135m"}, "[shop] probe: The probe smollm2-135m"),
        ({"probe": "unread.safetensors", "grounding": "strict"}, "[shop] grounding: strict needs a probe that reads"),
    ],
)
def test_a_probe_that_cannot_serve_its_policy_stops_the_start(tiny, tmp_path, table, named):
    heads = {name: tiny.probe.heads[name] for name in vars(KNOWLEDGE_HEADS).values()}
    save_probe(replace(tiny.probe, heads=heads), tmp_path / "unread.safetensors")
    with written_policies(tmp_path, {"shop": table}) as path, pytest.raises(InputError) as caught:
        load_for_policies(Settings(policies=path), lambda: tiny)
    (line,) = str(caught.value).splitlines()
    assert named in line
