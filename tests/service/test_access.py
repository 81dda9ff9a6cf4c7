"""Who may call, and what is relayed."""

import http.client
import socket

import httpx
import pytest
from playwright.sync_api import expect
from starlette.requests import Request

from pinose import InputError
from pinose.service.errors import Forbidden
from pinose.service.http.access import admit, check_exposure
from pinose.service.settings import Settings, read_settings
from tests.live import ANSWER, faulty_server, serving, url_of
from tests.service.upstreams import CHAT, completion, replying


def status_of(server, route):
    """Sends the path as it is written, where httpx would tidy it."""
    connection = http.client.HTTPConnection("127.0.0.1", server.base_url.port)
    connection.request(*route.split(), b"{}")
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize("key", [None, ""])
def test_it_refuses_to_start_beyond_loopback_with_no_key_before_it_listens(pinose, monkeypatch, key):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("pinose.cli.serve.configure_logging", lambda _: None)
    if key is not None:
        monkeypatch.setenv("PINOSE_API_KEY", key)
    code, _, error = pinose("serve", "--host", "0.0.0.0")
    (line,) = error.splitlines()
    assert code == 1
    assert "PINOSE_API_KEY" in line and "--no-api-key" in line


def test_a_key_or_the_flag_allows_any_address_and_loopback_needs_neither(monkeypatch, caplog):
    check_exposure(Settings(api_key="key"), "0.0.0.0")
    check_exposure(Settings(no_api_key=True), "::")
    check_exposure(Settings(), "::1")
    with pytest.raises(InputError):
        check_exposure(Settings(), "::")
    assert caplog.text == ""
    monkeypatch.setenv("PINOSE_API_KEY", "")
    check_exposure(read_settings(), "127.0.0.1")
    assert "PINOSE_API_KEY is empty" in caplog.text


def test_a_port_that_another_program_opened_beyond_loopback_needs_a_key_too():
    scope = {"type": "http", "method": "POST", "server": ("192.0.2.7", 8000), "headers": [(b"host", b"localhost")]}
    with pytest.raises(Forbidden, match="--no-api-key"):
        admit(Request(scope), "/detect", Settings(), is_open=False)
    assert admit(Request(scope), "/detect", Settings(no_api_key=True), is_open=False).name == "default"


@pytest.mark.parametrize(
    ("host", "settings", "status"),
    [
        ("localhost:8000", {}, 200),
        ("LocalHost.", {}, 200),
        ("app.localhost", {}, 200),
        ("[::1]:8000", {}, 200),
        ("stranger.example", {}, 403),
        ("localhost.stranger.example", {}, 403),
        ("127.0.0.1.stranger.example:8000", {}, 403),
        ("localhost:80@stranger.example", {}, 403),
        ("192.0.2.7", {}, 403),
        ("192.0.2.7:8000", {"no_api_key": True}, 200),
        ("stranger.example", {"no_api_key": True}, 403),
        ("pinose.example:8443", {"allowed_host": ["Pinose.example"]}, 200),
        ("stranger.example", {"allowed_host": ["pinose.example"]}, 403),
        ("a.pinose.example", {"allowed_host": ["*.pinose.example"]}, 200),
    ],
)
def test_with_no_key_it_answers_only_to_its_own_names(proxy, host, settings, status):
    server = proxy(**settings)
    for path in ("/info", "/", "/metrics"):
        reply = server.get(path, headers={"host": host})
        assert reply.status_code == status
        assert status == 200 or "--allowed-host" in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("headers", "settings", "status"),
    [
        ({"origin": "https://stranger.example"}, {}, 403),
        ({"origin": "null"}, {}, 403),
        ({"origin": "http://127.0.0.1:1"}, {}, 403),
        ({"sec-fetch-site": "cross-site"}, {}, 403),
        ({"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"}, {}, 403),
        ({"origin": "https://stranger.example"}, {"allowed_host": ["*"]}, 403),
        ({"origin": "https://app.example.net"}, {"cors_origin": ["https://app.example"]}, 403),
        ({"origin": "https://app.example", "sec-fetch-site": "cross-site"}, {"cors_origin": ["*"]}, 200),
        ({"origin": "http://localhost:8000", "host": "localhost:8000"}, {}, 200),
        ({"origin": "https://pinose.example", "sec-fetch-site": "same-origin"}, {}, 200),
        ({"origin": "http://pinose.example", "x-forwarded-host": "pinose.example"}, {}, 200),
        ({"origin": "http://pinose.example"}, {"allowed_host": ["pinose.example"]}, 200),
    ],
)
def test_another_sites_request_is_refused_before_it_reaches_the_upstream(proxy, headers, settings, status):
    server = proxy(replying(completion("Oslo is cold.")), **settings)
    assert server.post("/v1/chat/completions", json=CHAT, headers=headers).status_code == status
    assert len(server.upstream.requests) == (status == 200)
    assert server.get("/", headers=headers).is_success  # Any site may link to the page.


def test_with_a_key_any_host_is_answered_and_only_the_named_sites_may_call(tiny, proxy, monkeypatch):
    def preflight(http, site):
        asking = {"access-control-request-method": "POST", "access-control-request-headers": "x-api-key"}
        return http.options("/detect", headers={"origin": site, **asking}).headers.get("access-control-allow-origin")

    assert preflight(proxy(), "https://app.example") is None
    monkeypatch.setenv("PINOSE_CORS_ORIGIN", "https://app.example/, https://other.example")
    with serving(tiny, api_key="s3cret") as http:
        assert preflight(http, "https://app.example") == "https://app.example"
        assert preflight(http, "https://stranger.example") is None
        keyed = {"x-api-key": "s3cret", "host": "pinose.example"}
        assert http.post("/detect", json=ANSWER, headers=keyed | {"origin": "https://app.example"}).is_success
        assert http.post("/detect", json=ANSWER, headers=keyed | {"origin": "https://b.example"}).status_code == 403
        refused = http.post("/detect", json=ANSWER, headers={"origin": "https://other.example"})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, "https://other.example")
    assert "x-factuality" in refused.headers["access-control-expose-headers"]


SPEND_THE_KEY = """async ([url, chat]) => {
    await fetch(`${url}/v1/chat/completions`, {method: "POST", mode: "no-cors", body: JSON.stringify(chat)});
}"""


@pytest.mark.parametrize("name", ["127.0.0.1", "pinose.test"])  # To the second, Chromium sends no Sec-Fetch-Site.
def test_in_a_browser_another_sites_page_cannot_spend_the_upstreams_key(browser, proxy, name):
    server = proxy(replying(completion("Oslo is cold.")), allowed_host=["pinose.test"])
    url = f"http://{name}:{server.base_url.port}"
    with faulty_server(replying(b"<p>Hello", content_type="text/html")) as site, browser.new_page() as page:
        page.goto(site)
        page.evaluate(SPEND_THE_KEY, [url, CHAT])
        assert server.upstream.requests == []
        proxy(replying(completion("Oslo is cold.")), cors_origin=[site])
        page.evaluate(SPEND_THE_KEY, [url, CHAT])
        assert len(server.upstream.requests) == 1


def test_in_a_browser_a_name_that_leads_to_loopback_gets_nothing(browser, proxy):
    with browser.new_page() as page:
        assert page.goto(f"http://rebound.test:{proxy().base_url.port}/info").status == 403


@pytest.mark.parametrize("name", ["127.0.0.1", "front.test"])
def test_in_a_browser_our_page_works_behind_a_reverse_proxy_that_changes_the_host(browser, proxy, name):
    def forward(handler, body):
        headers = {name: value for name, value in handler.headers.items() if name.lower() != "host"}
        url = url_of(proxy()) + handler.path.removeprefix("/pinose")
        reply = httpx.request(handler.command, url, content=body, headers=headers, timeout=120)
        handler.reply(reply.status_code, reply.content, content_type=reply.headers["content-type"])

    with faulty_server(forward) as front, browser.new_page() as page:
        page.goto(f"{front.replace('127.0.0.1', name)}/pinose/")
        page.locator("#answer").fill("Oslo is cold.")
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator("#summary")).to_contain_text("%")


RELAYED = """GET models, GET models/org%2Fname:v1.5, POST embeddings, POST moderations, POST rerank, POST tokenize,
POST responses/input_tokens, POST images/generations, POST audio/transcriptions"""
CLOSED = """GET files, POST files, GET files/f1/content, DELETE files/f1, POST fine_tuning/jobs, POST batches,
GET vector_stores/v1/files/f1/content, POST uploads, GET chat/completions, GET chat/completions/c1, GET responses/r1,
DELETE responses/r1, DELETE models/ft:mine, POST models/load, GET audio/voice_consents, DELETE audio/voices/v1,
POST completions, GET embeddings, POST Embeddings, POST embeddings/x, GET models_admin, GET realtime, GET files%2Ff1"""


def routes_in(text):
    return [route.strip().replace(" ", " /v1/") for route in text.split(",")]


@pytest.mark.parametrize("on_flag", ["report", "block"])
def test_only_routes_that_touch_nothing_stored_are_relayed(proxy, on_flag):
    server = proxy(replying({}), on_flag=on_flag)
    assert {route for route in routes_in(CLOSED) if status_of(server, route) != 403} == set()
    assert "--relay-route" in server.get("/v1/files").json()["error"]["message"]
    assert server.upstream.requests == []
    assert {status_of(server, route) for route in routes_in(RELAYED)} == {200}
    assert [sent.path for sent in server.upstream.requests] == [route.split()[1] for route in routes_in(RELAYED)]


def test_a_named_route_is_relayed_with_those_below_it(proxy):
    server = proxy(replying({}), relay_route=read_settings(relay_route="/v1/files/, /v1/responses").relay_route)
    routes = "POST files, DELETE files/f1, GET responses/r1, GET files_admin, POST fine_tuning/jobs"
    assert [status_of(server, route) for route in routes_in(routes)] == [200, 200, 200, 403, 403]


def test_no_named_route_gives_back_an_answer_that_was_blocked(proxy):
    server = proxy(replying({}), on_flag="block", relay_route=["/v1"])
    routes = "GET responses/r1, GET Chat/Completions/c1, POST completions, POST engines/e/completions, POST batches"
    assert {status_of(server, route) for route in routes_in(routes)} == {403}
    assert {status_of(server, route) for route in routes_in("DELETE responses/r1, GET fine_tuning/jobs")} == {200}


def test_a_path_that_the_upstream_might_read_as_another_is_never_relayed(proxy):
    server = proxy(replying({}), relay_route=["/v1"])
    routes = r"""GET models/../files, GET models/%2e%2e/files, GET models/..%2Ffiles, GET models/%252e%252e/files,
    GET models/..\files, GET models/..;/files, GET models/..%20/files, GET /files, GET ../admin, POST embeddings%0A,
    POST Chat/Completions, POST chat/./completions, POST chat/completions;x, POST chat/completions%3F, POST RESPONSES"""
    assert {route for route in routes_in(routes) if status_of(server, route) != 404} == set()
    assert server.upstream.requests == []


def test_a_websocket_is_not_opened(proxy):
    server = proxy(replying({}))
    upgrade = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    reply = httpx.get(f"{url_of(server)}/v1/realtime", headers=upgrade | {"sec-websocket-key": "a" * 22 + "=="})
    assert (reply.status_code, server.upstream.requests) == (403, [])
