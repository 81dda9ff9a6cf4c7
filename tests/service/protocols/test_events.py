from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinose.service.protocols.events import EventParser
from tests.fuzz.event_checks import check_parser, parse


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"data: a\n\ndata: b\r\n\r\ndata: c\r\r", ["a", "b", "c"]),
        (b"data: a\r\ndata:b\r\n\r\n", ["a\nb"]),
        (b"\xef\xbb\xbfdata: a\n\n\xef\xbb\xbfdata: b\n\n", ["a"]),
        (b"data: a\ndata\ndata: b\n\n", ["a\n\nb"]),
        (b": comment\n\nevent: name\nid: 1\ndata: a\n\n", ["a"]),
        ("data: a\u2028b\x85c\n\n".encode(), ["a\u2028b\x85c"]),
        (b"data: \xff\n\ndata: unfinished", ["\ufffd", "unfinished"]),
    ],
)
def test_events_are_found_wherever_the_stream_is_cut(stream, expected):
    for place in range(len(stream) + 1):
        assert [data for data in parse([stream[:place], stream[place:]]) if data] == expected


@given(st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b"data:", b"data: x", b":", b" ", b"\xe2"])), st.data())
def test_any_stream_is_read_as_by_a_plain_reader_of_lines(marks, data):
    stream = b"".join(marks)
    places = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    check_parser([stream[start:end] for start, end in pairwise([0, *places, len(stream)])])


def test_no_byte_of_a_long_event_is_searched_again_and_again(monkeypatch):
    searched = []

    class Counting:
        def finditer(self, pending, start):
            searched.append(len(pending) - start)
            return iter(())

    monkeypatch.setattr("pinose.service.protocols.events._BLANK_LINE", Counting())
    parser = EventParser()
    for _ in range(1000):
        parser.feed(b"x" * 100)
    assert sum(searched) < 1.1 * 1000 * 100
