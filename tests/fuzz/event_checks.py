"""What must hold of the event-stream parser for any input. Both its fuzzer and its property test check this."""

import codecs

from pinose.service.protocols.events import EventParser


def parse(pieces):
    parser = EventParser()
    return [event for piece in pieces for event in parser.feed(piece)] + [parser.close()]


def data_by_lines(stream):
    """Each event's data, by the format's own description: a line at a time, over the whole stream."""
    found, values = [], []
    for line in [*stream.removeprefix(codecs.BOM_UTF8).splitlines(), b""]:
        name, _, value = line.partition(b":")
        if name == b"data":
            values.append(value.removeprefix(b" "))
        elif not line:
            found.append(b"\n".join(values).decode(errors="replace").strip())
            values = []
    return [data for data in found if data]


def check_parser(pieces):
    assert [data for data in parse(pieces) if data] == data_by_lines(b"".join(pieces))
