"""Fuzzes the event-stream parser: `python -m tests.fuzz.fuzz_events -max_total_time=600`. It needs atheris."""

import sys

import atheris

with atheris.instrument_imports(include=["pinose.service.protocols.events", "tests.fuzz"]):
    from pinose.service.protocols.events import json_object
    from tests.fuzz.event_checks import check_parser, parse

# Coverage cannot see into a regular expression, so low bytes stand for the format's own marks.
MARKS = [b"\r", b"\n", b"\r\n", b"data", b"data:", b"data: ", b":", b"\xef\xbb\xbf", b'{"a":', b"}"]
CUT = len(MARKS)


def check(data):
    pieces = [b""]
    for byte in data:
        if byte == CUT:
            pieces.append(b"")
        else:
            pieces[-1] += MARKS[byte] if byte < CUT else bytes([byte])
    check_parser(pieces)
    for found in parse(pieces):
        json_object(found)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
