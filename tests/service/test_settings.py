import pytest

from pinose import InputError
from pinose.service.settings import read_settings
from tests.live import ANSWER


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"on_flag": "drop"}, "--on-flag"),
        ({"threshold": 2}, "--threshold"),
        ({"second_opinion": 2}, "needs --upstream"),
        ({"api_key": " "}, "PINOSE_API_KEY"),
        ({"relay_route": "files"}, "such as /v1/files"),
        ({"allowed_host": "https://pinose.example"}, "not a URL"),
        ({"port": "eighty"}, "--port"),
    ],
)
def test_a_bad_setting_is_named(flags, named):
    with pytest.raises(InputError, match=named):
        read_settings(**flags)


def test_a_server_that_blocks_fails_closed_unless_told_otherwise(monkeypatch):
    assert [read_settings(on_flag=action).on_error for action in ("report", "annotate")] == ["allow", "allow"]
    assert read_settings(on_flag="block").on_error == "block"
    assert read_settings(on_flag="block", on_error="allow").on_error == "allow"
    monkeypatch.setenv("PINOSE_ON_ERROR", "allow")
    assert read_settings(on_flag="block").on_error == "allow"


def test_a_long_answer_gets_more_time_unless_the_operator_chose_the_time_out():
    assert [read_settings().seconds_to_score(characters) for characters in (10, 40_000)] == [120, 1200]
    assert read_settings(request_timeout=120).seconds_to_score(40_000) == 120


def test_an_answer_of_16384_tokens_is_scored_under_the_default_limits(tiny, proxy):
    answer = " ".join(f"Locker {number} holds the boots of the second team." for number in range(370))
    assert len(tiny.model.tokenizer.encode(answer)) >= 16_384
    body = {"question": "What is where? " * 70, "response": answer, "sentences": True}
    detection = proxy().post("/detect", json=body).json()
    assert [sentence["status"] for sentence in detection["sentences"]] == ["scored"] * 370


def test_kubernetes_service_link_is_not_taken_for_the_port(monkeypatch):
    monkeypatch.setenv("PINOSE_PORT", "tcp://10.0.0.7:80")
    assert (read_settings().port, read_settings(port=9).port) == (8000, 9)


def test_the_threshold_is_every_routes_default_and_a_requests_own_wins(proxy):
    server = proxy(threshold=0.875)
    assert server.get("/info").json()["threshold"] == server.post("/detect", json=ANSWER).json()["threshold"] == 0.875
    results = server.post("/detect/batch", json={"items": [ANSWER, ANSWER | {"threshold": 0}]}).json()["results"]
    assert [result["threshold"] for result in results] == [0.875, 0]
