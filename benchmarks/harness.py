"""Real requests, a real server process, and clients for it."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from pinose.offline.random_engine import sample_items

Item = dict[str, Any]
Figure = tuple[str, str]
"""A label, and a measurement with its unit."""


def real_items() -> list[Item]:
    return list(sample_items())


@dataclass(frozen=True)
class Reply:
    status: int
    milliseconds: float
    body: Any


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    start_seconds: float

    def __post_init__(self) -> None:
        self._local = threading.local()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def ask(self, item: Item | None, path: str = "/detect") -> Reply:
        """Over a connection kept open for each thread. The standard library's client costs the least CPU."""
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection, began = self._local.connection, time.perf_counter()
        try:
            connection.request("GET" if item is None else "POST", path, item and json.dumps(item).encode())
            reply = connection.getresponse()
        except (http.client.RemoteDisconnected, BrokenPipeError):  # The server closes idle connections.
            del self._local.connection
            return self.ask(item, path)
        text = reply.read().decode()
        body = json.loads(text) if text.startswith("{") else text
        return Reply(reply.status, (time.perf_counter() - began) * 1000, body)

    def score(self, item: Item) -> Reply:
        """As `ask`, but the time of a refusal is never taken for that of a verdict."""
        if (reply := self.ask(item)).status != 200:
            raise SystemExit(f"The server answered {reply.status}: {reply.body}")
        return reply

    def load(self, items: Sequence[Item], clients: int) -> tuple[list[Reply], float]:
        """The replies, and how many were served each second."""
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            replies = list(pool.map(self.ask, items))
        return replies, sum(reply.status == 200 for reply in replies) / (time.perf_counter() - began)

    def cpu_seconds(self) -> float:
        """Linux only."""
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def gigabytes(self, field: str = "VmRSS") -> float:
        """Resident memory, or with VmHWM its peak. Linux only."""
        found = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(found[0]) * 1024 / 1e9


@contextmanager
def running(*arguments: str, **variables: str) -> Iterator[Server]:
    """`python -m` with these arguments and environment variables, once it says that it is ready."""
    began = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    environment = os.environ | variables
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as process:
        try:
            assert process.stdout is not None
            if not (address := re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())):
                raise SystemExit(f"The server did not start. Run it to see why: {' '.join(command)}")
            yield Server(process, int(address[1]), time.perf_counter() - began)
        finally:
            process.terminate()


@contextmanager
def upstream(answer: Callable[[Item], Iterator[bytes]]) -> Iterator[str]:
    """The URL of a server on loopback that sends each piece of a chat's `answer` as it comes."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            chat = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream" if chat.get("stream") else "application/json")
            self.end_headers()
            self.wfile.writelines(answer(chat))

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def samples(server: Server, name: str) -> list[Sample]:
    families = text_string_to_metric_families(server.ask(None, "/metrics").body)
    return [sample for family in families for sample in family.samples if sample.name == f"pinose_{name}"]


def metric(server: Server, name: str) -> float:
    return sum(sample.value for sample in samples(server, name))


def open_request(server: Server, path: str, item: Item) -> socket.socket:
    """Sends a request and does not read its reply. Closing the socket abandons it."""
    body = json.dumps(item).encode()
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body
    )
    return connection
