"""Model-written replies to documents, as a large assistant words them: reworded, in markdown, with lead-ins.

A small model's own claims stay close to their evidence, so a head that learns from those alone flags free rewording.
In a seed's reply, `[[right|wrong]]` marks a detail and its contradiction, and `[[+words]]` an addition that the
document does not hold. Each mark makes one twin of the faithful reply, so the labels hold by construction.
"""

import json
import re
from collections.abc import Iterator

from pinose.models.text.reply.sentences import Sentence, split_reply
from pinose.offline.labelling.corpus import Kind, Row, seed_lines
from pinose.offline.llm.completions import stable_seed

_MARK = re.compile(r"\[\[(?:\+(?P<addition>.+?)|(?P<right>.+?)\|(?P<wrong>.+?))\]\]")


def _faithful(marked: str) -> str:
    return _MARK.sub(lambda mark: mark["right"] or "", marked)


def _claims(reply: str) -> list[Sentence]:
    """Without the questions and the cheer that a reply opens or ends with."""
    sentences = (sentence for sentence in split_reply(reply) if not sentence.skip_reason)
    return [sentence for sentence in sentences if not sentence.text.endswith(("?", "!"))]


def labelled_sentences(marked: str) -> Iterator[tuple[Kind, Sentence]]:
    """The faithful reply's claims, then the one that each mark changes or adds."""
    faithful = _claims(_faithful(marked))
    for sentence in faithful:
        yield "supported", sentence
    unchanged = {sentence.text for sentence in faithful}
    for mark in _MARK.finditer(marked):
        before, after = _faithful(marked[: mark.start()]), _faithful(marked[mark.end() :])
        for sentence in _claims(before + (mark["wrong"] or mark["addition"]) + after):
            if sentence.text not in unchanged:
                yield "contradicted" if mark["wrong"] else "not_found", sentence


def _rows_of(document: str, question: str, reply: str) -> Iterator[Row]:
    group = f"seed {stable_seed(document):08x}"
    for kind, sentence in labelled_sentences(reply):
        label = kind == "supported"
        yield Row(question, sentence.text, label, float(label), kind, sentence.lead_in, (document,), group)


def seed_rows() -> list[Row]:
    return [row for line in seed_lines("grounded-seeds.jsonl") for row in _rows_of(**json.loads(line))]
