import asyncio
import threading

import pytest

from pinose import AsyncClient, Client, ServiceError
from pinose.core.feedback import FeedbackRow
from pinose.service.errors import Forbidden
from pinose.service.http.request_ids import RequestIds
from tests.live import ANSWER, metric, serving, url_of
from tests.service.applications import as_caller, key_of, read_rows, serving_policies

TABLES = {"support": {"audit_sample": 1}, "search": {"audit_sample": 1}}


def label(server, policy, request_id, /, **fields):
    body = {"request_id": request_id, "label": False} | fields
    return server.post("/feedback", json=body, headers=as_caller(policy))


def test_the_clients_label_each_result_by_the_id_of_its_audit_row(tiny, tmp_path):
    async def from_asyncio(url):
        async with AsyncClient(url, api_key=key_of("search")) as client:
            result = await client.detect(**ANSWER)
            await client.feedback(result.request_id, False, sentence=ANSWER["response"])
            return result

    with serving_policies(tiny, tmp_path, TABLES) as server, Client(url_of(server), api_key=key_of("search")) as client:
        _, second, third = client.detect_batch(
            [{"respons": "x"}, {"response": "It is cold."}, {"response": "It is wet."}]
        )
        client.feedback(second.request_id, True)
        client.feedback(third.request_id, False, sentence=0)
        alone = asyncio.run(from_asyncio(url_of(server)))
        assert metric(server, "feedback_total", policy="search", label="wrong") == 2
        with pytest.raises(ServiceError, match="label"):
            client.feedback(alone.request_id, "no")

    answers = {(row["policy"], row["request_id"]): row["response"] for row in read_rows(tmp_path / "audit.jsonl")}
    path = tmp_path / "audit.feedback.jsonl"
    labels = map(FeedbackRow.model_validate, read_rows(path))
    assert [(answers[row.policy, row.request_id], row.label, row.sentence) for row in labels] == [
        ("It is cold.", True, None),
        ("It is wet.", False, 0),
        (ANSWER["response"], False, ANSWER["response"]),
    ]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_policy_labels_only_its_own_requests_before_and_after_a_restart(tiny, tmp_path):
    with serving_policies(tiny, tmp_path, TABLES) as server:
        made = server.post("/detect", json=ANSWER, headers=as_caller("support")).headers["x-request-id"]
        server.post("/detect", json=ANSWER, headers=as_caller("support", x_request_id="order-7"))
        assert [label(server, "search", one).status_code for one in (made, f"{made}.0", "order-7")] == [403] * 3
        assert label(server, "search", "order-8", policy="support").status_code == 422
    with serving_policies(tiny, tmp_path, TABLES) as server:
        assert label(server, "search", made).status_code == 403
        for policy, request_id in [("support", made), ("support", "order-7"), ("search", "order-7")]:
            assert label(server, policy, request_id).is_success
    # Who chose "order-7" is forgotten, but each label names its sender, and so matches no other policy's row.
    assert [row["policy"] for row in read_rows(tmp_path / "audit.feedback.jsonl")] == ["support", "support", "search"]


def test_only_a_bounded_number_of_chosen_ids_is_remembered(monkeypatch):
    monkeypatch.setattr("pinose.service.http.request_ids.REMEMBERED_IDS", 2)
    ids = RequestIds(TABLES)
    for request_id, policy in [("a", "support"), ("b", "support"), ("c", "support"), ("c", "search")]:
        assert ids.issue(request_id, policy) == request_id
    ids.refuse_foreign("a", "search")
    ids.refuse_foreign("c", "search")
    with pytest.raises(Forbidden):
        ids.refuse_foreign("b", "search")


def test_a_label_is_acknowledged_only_once_it_is_written(tiny, tmp_path, monkeypatch):
    with serving_policies(tiny, tmp_path, TABLES) as server:
        (tmp_path / "audit.feedback.jsonl").mkdir()
        assert label(server, "search", "a").status_code == 503
        is_free = threading.Event()
        monkeypatch.setattr("pinose.service.guard.line_file.append_line", lambda *_: is_free.wait(120))
        monkeypatch.setattr("pinose.service.guard.line_file.WAIT_SECONDS", 0.01)
        assert label(server, "search", "a").status_code == 503
        is_free.set()
        assert metric(server, "feedback_total") == 0


def test_bad_feedback_is_refused(tiny, tmp_path):
    bad = [{"label": None}, {"label": 0}, {"request_id": "a\n"}, {"sentence": -1}, {"sentence": "x" * 5000}]
    with serving(tiny, audit_log=tmp_path / "audit.jsonl") as server:
        for fields in bad:
            reply = server.post("/feedback", json={"request_id": "a", "label": True} | fields)
            assert (reply.status_code, next(iter(fields)) in reply.text) == (422, True)
    assert not (tmp_path / "audit.feedback.jsonl").exists()


@pytest.mark.parametrize("audit_log", [None, "/dev/null"])
def test_feedback_needs_an_audit_log_that_is_a_file(tiny, audit_log):
    with serving(tiny, audit_log=audit_log) as server:
        reply = server.post("/feedback", json={"request_id": "a", "label": True})
    assert (reply.status_code, "--audit-log" in reply.text) == (404, True)
