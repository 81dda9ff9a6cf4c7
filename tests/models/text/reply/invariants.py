"""What must hold of the sentences of any text. The property tests and the fuzzer share it."""

from itertools import pairwise

from pinose.models.text.reply.growing import GrowingReply
from pinose.models.text.reply.lead_ins import LEAD_IN_CHARACTERS
from pinose.models.text.reply.sentences import split_reply


def extend(reply, text):
    reply.add(text)
    return reply.read()


def closed_sentences(text):
    """What a stream has closed if this much of it comes at once."""
    reply = GrowingReply()
    extend(reply, text)
    return reply.closed


def check_reply(text):
    sentences = split_reply(text)
    assert all(0 <= sentence.start < sentence.end <= len(text) for sentence in sentences)
    assert all(sentence.end <= following.start for sentence, following in pairwise(sentences))
    for sentence in sentences:
        assert sentence.text == " ".join(sentence.text.split())
        assert sentence.text or sentence.skip_reason
        start, end = sentence.locate(0, len(sentence.text))
        assert sentence.start <= start < end <= sentence.end
        assert len(sentence.lead_in) <= LEAD_IN_CHARACTERS
    assert len(closed_sentences(text)) <= len(sentences)
