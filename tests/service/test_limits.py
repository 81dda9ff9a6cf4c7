"""Limits on a request's size, on the memory that requests hold, and on connections that do nothing."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinose import TooLongError
from pinose.service.http.admission import read_json
from pinose.service.settings import Limits
from tests.live import ANSWER, metric, serving, until

USER = {"role": "user", "content": "Why?"}
ASSISTANT = {"role": "assistant", "content": "Because."}
BODIES = {
    "max_messages": lambda count: {"messages": [USER] * (count - 1) + [ASSISTANT]},
    "max_parts": lambda count: {"messages": [USER | {"content": [{"type": "text", "text": "a"}] * count}, ASSISTANT]},
    "max_documents": lambda count: {"response": "Because.", "context": ["A note."] * count},
    "max_context_characters": lambda count: {"response": "Because.", "context": "a" * count},
    "max_characters": lambda count: {"messages": [USER, ASSISTANT | {"content": "a" * count}]},
}


def connect(http):
    return socket.create_connection(("127.0.0.1", http.base_url.port), timeout=20)


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True


@pytest.mark.parametrize("limit", BODIES)
def test_each_limit_is_served_and_one_past_it_is_refused_by_name(proxy, limit):
    server = proxy(**{limit: 20})
    assert server.post("/detect", json=BODIES[limit](20)).status_code == 200
    reply = server.post("/detect", json=BODIES[limit](21))
    assert (reply.status_code, reply.json()["error"]["code"]) == (422, "too_long")
    assert limit.replace("_", "-") in reply.json()["error"]["message"]
    results = server.post("/detect/batch", json={"items": [BODIES[limit](21), {"response": "Yes."}]}).json()["results"]
    assert [result["status"] for result in results] == ["error", "scored"]


def test_a_context_of_30000_tokens_is_scored_by_default(proxy):
    context = "\n\n".join(f"Locker {number} holds the boots of team {number * 7}." for number in range(4500))
    assert len(context) > 180_000
    reply = proxy().post("/detect", json={"response": "Locker 12 holds the boots of team 84.", "context": context})
    assert reply.json()["basis"] == "context"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": [{}] * 900_000}, "--max-json-values"),
        ({"messages": [{}] * 30_000}, "--max-messages"),
        ({str(number): 0 for number in range(30_000)}, "fields"),
    ],
    ids=["values", "messages", "fields"],
)
def test_a_body_of_very_many_parts_is_refused_before_they_are_validated(proxy, body, cause):
    reply = proxy().post("/detect", content=json.dumps(body))
    assert reply.status_code == 422
    assert cause in reply.json()["error"]["message"]


@given(st.lists(st.text(',[{"\\a', min_size=1), min_size=1, max_size=20))
def test_only_separators_outside_strings_count_as_values(strings):
    body = json.dumps([*strings, "end"]).encode()
    assert read_json(body, Limits(max_json_values=len(strings) + 1)) == [*strings, "end"]
    with pytest.raises(TooLongError):
        read_json(body, Limits(max_json_values=len(strings)))


def test_the_queue_is_bounded_in_bytes(proxy):
    server = proxy(max_queue_bytes=1000)
    padded = json.dumps(ANSWER).ljust(600)
    with connect(server) as unfinished:
        unfinished.sendall(b"POST /detect HTTP/1.1\r\nhost: localhost\r\ncontent-length: 601\r\n\r\n" + padded.encode())
        until(lambda: metric(server, "queue_bytes") == 600)
        reply = server.post("/detect", content=padded)
        assert (reply.status_code, "--max-queue-bytes" in reply.text) == (429, True)
    until(lambda: metric(server, "queue_bytes") == 0)
    assert server.post("/detect", content=padded).is_success


def test_connections_that_never_finish_a_request_are_closed(tiny, gate, monkeypatch):
    monkeypatch.setattr("pinose.service.server.KEEP_ALIVE_SECONDS", 1)
    body = json.dumps(ANSWER).encode()
    with serving(tiny, header_timeout=0.5) as http, connect(http) as working:
        gate.clear()
        working.sendall(b"POST /detect HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
        silent, half_open, reused, blank = (connect(http) for _ in range(4))
        for connection in (reused, blank):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
            received = b""
            while not received.endswith(b"}"):
                received += connection.recv(1000)
        for connection in (half_open, reused):
            connection.sendall(b"POST /detect HTTP/1.1\r\nhost:")
        blank.sendall(b"\r\n")
        for connection in (silent, half_open, reused, blank):
            with connection:
                assert is_closed(connection)
        gate.set()
        assert b" 200 " in working.recv(100)  # It has waited for longer than the others did.


def test_endless_headers_are_cut_off(proxy):
    with connect(proxy()) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-long: " + b"a" * 50_000_000)


def test_a_client_that_never_reads_its_reply_is_dropped(tiny):
    with serving(tiny, request_timeout=0.3) as http, connect(http) as connection:
        http.close()
        connection.sendall(b"GET /static/swagger-ui-bundle.js HTTP/1.1\r\nhost: localhost\r\n\r\n" * 30)
        connection.recv(1)
        until(lambda: not http.server.server_state.connections, 20)
