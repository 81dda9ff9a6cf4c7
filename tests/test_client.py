import asyncio
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from pinose import AsyncClient, Client, Detection, Failure, InputError, ServiceError
from tests.live import ANSWER, faulty_server, free_port, serving, url_of


@pytest.fixture(params=["sync", "async"])
def call(request):
    """Makes a client of each kind, and calls one of its methods."""

    def plain(url, settings, method, *arguments, **options):
        with Client(url, **settings) as client:
            return getattr(client, method)(*arguments, **options)

    async def awaited(url, settings, method, *arguments, **options):
        async with AsyncClient(url, **settings) as client:
            return await getattr(client, method)(*arguments, **options)

    return plain if request.param == "sync" else lambda *given, **named: asyncio.run(awaited(*given, **named))


def test_results_and_errors_are_typed_and_long_lists_are_split(call, engine, detector):
    items = [{"response": f"It is {at}."} for at in range(40)]
    items[7], items[20] = {"respons": "x"}, {"response": "\ud800"}
    with serving(engine, api_key="key", max_batch_items=10) as http:
        url, keyed = url_of(http), {"api_key": "key"}
        result = call(url, keyed, "detect", **ANSWER, sentences=True)
        results = call(url, keyed, "detect_batch", items)
        with pytest.raises(ServiceError) as raised:
            call(url, {}, "detect", **ANSWER)
    assert isinstance(result, Detection)
    assert result.sentences == detector.detect(**ANSWER, sentences=True).sentences
    assert (raised.value.status, raised.value.code) == (401, "unauthorized")
    assert [at for at, result in enumerate(results) if isinstance(result, Failure)] == [7, 20]
    assert all(
        result.response == item["response"]
        for result, item in zip(results, items, strict=True)
        if result.status != "error"
    )


@pytest.mark.parametrize(("status", "tries"), [(429, 3), (503, 3), (500, 1)])
def test_retries_are_bounded_and_wait_as_asked(call, monkeypatch, status, tries):
    seen, waits = [], []

    async def slept(seconds):
        waits.append(seconds)

    monkeypatch.setattr("httpx_retries.retry.time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr("asyncio.sleep", slept)
    with (
        faulty_server(lambda handler, _: (seen.append(1), handler.reply(status, b"<html>", retry_after=7))) as url,
        pytest.raises(ServiceError) as raised,
    ):
        call(url, {"retries": 2}, "detect", **ANSWER)
    assert (raised.value.status, len(seen)) == (status, tries)
    assert sum(wait >= 7 for wait in waits) == tries - 1


def test_a_silent_or_absent_server_is_a_service_error(call):
    with pytest.raises(ServiceError) as raised:
        call(f"http://127.0.0.1:{free_port()}", {"retries": 0}, "detect", **ANSWER)
    assert (raised.value.status, raised.value.code) == (None, "unreachable")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ServiceError) as raised:
        call(f"http://127.0.0.1:{silent.getsockname()[1]}", {"timeout": 0.1}, "detect", **ANSWER)
    assert raised.value.code == "timeout"


def test_a_long_answer_is_waited_for_longer_unless_a_time_out_is_given(call, monkeypatch):
    monkeypatch.setattr("pinose.client.TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr("pinose.client.CHARACTERS_PER_TIMEOUT", 10)
    long = {"response": "Word. " * 4000}
    with faulty_server(lambda handler, _: (time.sleep(0.5), handler.reply(500))) as url:
        for settings, code in [({}, "bad_reply"), ({"timeout": 0.05}, "timeout")]:
            with pytest.raises(ServiceError) as raised:
                call(url, settings, "detect_batch", [ANSWER, long])
            assert raised.value.code == code


def test_the_clients_and_the_commands_help_import_no_torch():
    code = """
import sys
from pinose import AsyncClient, Client
from pinose.cli import app
app(["serve", "--help"], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    assert "--max-queue" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(call, monkeypatch):
    paths = []

    def respond(handler, _):
        paths.append(handler.path)
        handler.reply(404)

    with faulty_server(respond) as url:
        monkeypatch.setenv("http_proxy", url)
        for exempt in ("other.invalid", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            with pytest.raises(ServiceError):
                call(url, {}, "detect", **ANSWER)
    assert paths == [f"{url}/detect", "/detect"]


def test_a_batch_reply_that_lacks_results_is_an_error(call):
    with (
        faulty_server(lambda handler, _: handler.reply(200, b'{"results": []}')) as url,
        pytest.raises(ServiceError, match="0 results came for 1"),
    ):
        call(url, {}, "detect_batch", [ANSWER])


def test_a_key_that_no_header_can_hold_is_refused_without_being_shown():
    with pytest.raises(InputError, match="curly quote") as raised:
        Client(api_key="“secret”")
    assert "secret" not in str(raised.value)
