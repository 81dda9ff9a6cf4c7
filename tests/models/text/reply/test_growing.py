import random

import pytest

from pinose.models.text.reply import growing
from pinose.models.text.reply.growing import GrowingReply
from pinose.models.text.reply.sentences import split_reply
from pinose.models.text.reply.streaming import closed_pieces
from tests.models.text.reply.invariants import closed_sentences, extend
from tests.models.text.reply.test_streaming import BLOCKS

LEANING = ["Ada was a writer.", "She wrote notes.", "Her works are:", "- Notes\n- Letters"]


@pytest.mark.parametrize("seed", range(12))
def test_it_closes_the_whole_replys_sentences_as_soon_as_a_fresh_reading_does(seed):
    draw = random.Random(seed)
    blocks = draw.sample(BLOCKS, 5) + draw.sample(LEANING, 4)
    text = "\n\n".join(draw.sample(blocks, len(blocks))).replace("\n", draw.choice(["\n", "\r\n"]))
    whole, reply, cut = split_reply(text), GrowingReply(), 0
    while cut < len(text):
        before, added = len(reply.closed), text[cut : cut + draw.randint(1, 12)]
        cut += len(added)
        assert extend(reply, added) == before
        assert reply.closed == whole[: len(reply.closed)]
        if added[-1].isspace():
            assert len(reply.closed) >= len(closed_sentences(text[:cut]))


def test_reading_is_due_only_once_a_sentence_may_have_ended_and_a_word_has_come_since():
    reply, due = GrowingReply(), []
    for text in ("Tin is ", "soft", ". ", "Le", "ad ", "is ", "heavy 😊 ", "Zinc "):
        reply.add(text)
        due.append(reply.is_due)
        reply.read()
    assert due == [False, False, True, False, True, False, True, True]
    assert [sentence.text for sentence in reply.closed] == ["Tin is soft.", "Lead is heavy"]


def test_a_late_closing_tag_takes_back_what_was_closed():
    reply, thought = GrowingReply(), "Tin is soft.\n\nLead is heavy.\n\nZinc is pale.\n\n"
    extend(reply, thought)
    assert len(reply.closed) == 3
    assert extend(reply, "</think>Ice floats. Lead sinks.\n\n") == 0
    assert reply.closed == split_reply(f"{thought}</think>Ice floats. Lead sinks.")


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "Tin is soft. It melts.\n\n"),
        ("", "- Tin is soft\n"),
        ("", "Tin is soft. "),
        ("A|B\n-|-\n", "Tin | soft\n"),
        ("```\n", "Tin is soft.\n\n"),
        ("", "<think>Hmm.</think>Tin is soft.\n\n"),
    ],
)
def test_twice_the_text_is_about_twice_the_reading(opening, unit, monkeypatch):
    read = []
    monkeypatch.setattr(growing, "SHORT_TAIL", 50)
    monkeypatch.setattr(growing, "closed_pieces", lambda tail: read.append(tail.text) or closed_pieces(tail))
    reply, totals = GrowingReply(), []
    extend(reply, opening)
    for _ in range(2):
        for _ in range(60):
            extend(reply, unit)
        totals.append(sum(map(len, read)))
    assert totals[1] < 2.6 * totals[0]  # Reading it all each time gives 4.
