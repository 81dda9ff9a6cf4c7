"""Real servers on loopback."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from prometheus_client.parser import text_string_to_metric_families

from pinose.service.http.listener import listen
from pinose.service.scheduler import Scheduler
from pinose.service.server import Server
from pinose.service.settings import Settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER = {"question": "Who wrote Moby-Dick?", "response": "Herman Melville wrote Moby-Dick."}


def until(condition, seconds=120):
    """Waits for something that must happen. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except httpx.TransportError:
            pass
        time.sleep(0.02)
    raise AssertionError("It never happened.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def client_for(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, limits=httpx.Limits(max_connections=None))


def url_of(http):
    return str(http.base_url).rstrip("/")


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"pinose_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def serving(engine, wait=True, **settings):
    """uvicorn in a thread, on an engine that is already loaded, or on a function that loads one.

    With None, it loads what the settings say.

    Yields a client for it, which also has the uvicorn `server` and its `scheduler`.
    """
    scheduler = Scheduler(Settings(**settings), engine if engine is None or callable(engine) else lambda: engine)
    server = Server(scheduler)
    listener = listen("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=([listener],))
    with client_for(listener.getsockname()[1]) as http:
        http.server, http.scheduler = server, scheduler
        thread.start()
        try:
            until(lambda: http.get("/readyz" if wait else "/healthz").is_success)
            yield http
        finally:
            server.should_exit = True
            thread.join()
            scheduler.thread.join()


@contextmanager
def process(*command, **options):
    with subprocess.Popen([str(part) for part in command], text=True, **options) as running:
        try:
            yield running
        finally:
            running.kill()


def pinose_process(*arguments, **options):
    return process(sys.executable, "-m", "pinose", *arguments, **options)


@contextmanager
def faulty_server(respond, port=0):
    """Calls `respond(handler, body)` for each request, to stand in for a server that misbehaves."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            respond(self, self.rfile.read(int(self.headers.get("content-length", 0))))

        do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in {"content_length": len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.socket.listen(256)  # Its own backlog of 5 would make a burst of connections wait.
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
