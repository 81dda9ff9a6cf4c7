"""Many chat streams that never end, from an upstream on loopback. One thread plays the upstream and its callers."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Iterator
from itertools import count

from benchmarks.harness import Server, open_request

WORDS_A_SECOND = 50
CHAT = {"messages": [{"role": "user", "content": "What is in the lockers?"}], "stream": True}


def _events(stream: int) -> Iterator[bytes]:
    """One for each word. No two sentences are the same, so that nothing comes from a cache."""
    for number in count():
        for word in f"Locker {number} holds the boots of team {stream}.".split():
            choice = {"index": 0, "delta": {"content": f"{word} "}, "finish_reason": None}
            yield f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def _write_and_read(upstreams: list[socket.socket], callers: list[socket.socket], ended: threading.Event) -> None:
    """A proxy that falls behind slows the writing, as it would a real upstream."""
    streams = [_events(number) for number in range(len(upstreams))]
    due = time.perf_counter()
    while not ended.wait(max(0.0, due - time.perf_counter())):
        due += 1 / WORDS_A_SECOND
        for upstream, events, caller in zip(upstreams, streams, callers, strict=True):
            upstream.sendall(next(events))
            with contextlib.suppress(BlockingIOError):
                caller.recv(65_536, socket.MSG_DONTWAIT)


@contextlib.contextmanager
def busy_streams(server: Server, listener: socket.socket, streams: int) -> Iterator[None]:
    """Keeps this many going through `server`, whose --upstream must be the address of `listener`."""
    with contextlib.ExitStack() as stack:
        callers = [stack.enter_context(open_request(server, "/v1/chat/completions", CHAT)) for _ in range(streams)]
        upstreams = [stack.enter_context(listener.accept()[0]) for _ in range(streams)]
        for upstream in upstreams:
            upstream.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
        ended = threading.Event()
        writer = threading.Thread(target=_write_and_read, args=(upstreams, callers, ended))
        writer.start()
        stack.callback(writer.join)
        stack.callback(ended.set)
        yield
