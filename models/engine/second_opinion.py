"""Settles the claims that a probe is unsure of, by whether other answers to the same question agree with them.

A small probe cannot know all that a large model knows, but a model that knows a fact tends to repeat it.
"""

from collections.abc import Sequence

from pinose.core.result import Detection
from pinose.models.engine.decide import rescore
from pinose.models.probe.probe import Probe
from pinose.models.text.overlap import sample_support
from pinose.models.text.reply.sentences import split_reply


def reconsider(detection: Detection, question: str, samples: Sequence[str], probe: Probe) -> Detection:
    """The detection with what the model's knowledge left `uncertain` scored anew, where the samples speak of it."""
    plain_texts = {sentence.start: sentence.text for sentence in split_reply(detection.response)}
    factualities = {}
    for index, sentence in enumerate(detection.sentences or ()):
        if sentence.verdict != "uncertain" or sentence.basis != "knowledge":
            continue
        claim = plain_texts.get(sentence.start) or detection.response[sentence.start : sentence.end]
        support = sample_support(question, claim, samples)
        if support is not None:
            factualities[index] = support
    return rescore(detection, factualities, probe) if factualities else detection
