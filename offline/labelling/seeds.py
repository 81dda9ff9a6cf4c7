"""Rows from marked replies, whose labels hold by construction. docs/formats.md describes the marks.

A small model's own sentences stay close to their source and to one style. The seeds are worded as a large assistant
words its replies: freely, in markdown, with advice and small talk between the claims.
"""

import itertools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from pinose.models.text.reply.sentences import Sentence, split_reply
from pinose.offline.labelling.changes import changed_words
from pinose.offline.labelling.corpus import BY_CONSTRUCTION, DATA, Kind, Row
from pinose.offline.llm.completions import stable_seed

SEED_WRITER = "a large model"
LEFT_OUT = ("invented", "hedge", "entity", "silence")
"""The changes that the documents do not contradict, but only fail to support."""

_MARK = re.compile(r"\[\[(?P<name>\w+): ?(?P<right>[^|]*?)(?:\|(?P<wrong>[^|]*?))?\]\](?!\])")


class Seed(BaseModel, extra="forbid"):
    language: str
    documents: tuple[str, ...] = ()
    general_subject: bool = False
    """Whether the documents are about the world at large, so that an addition to them is general knowledge."""
    turns: list[tuple[str, str]]
    """Each is a question and its marked reply."""


def shipped_seeds() -> list[Seed]:
    """The files take turns, so that the first few seeds are already of every sort."""
    files = [tomllib.loads(path.read_text("utf-8"))["seed"] for path in sorted((DATA / "seeds").glob("*.toml"))]
    return [Seed(**seed) for seeds in itertools.zip_longest(*files) for seed in seeds if seed]


def _right(marked: str) -> str:
    return _MARK.sub(lambda mark: mark["right"], marked)


def _read(reply: str) -> list[Sentence]:
    return [sentence for sentence in split_reply(reply) if not sentence.skip_reason]


def _marked_kind(sentence: Sentence, marked: str) -> Any:
    """The name of the mark without a twin that covers most of the sentence, if there is one."""
    for mark in _MARK.finditer(marked):
        start = len(_right(marked[: mark.start()]))
        covered = min(start + len(mark["right"]), sentence.end) - max(start, sentence.start)
        if mark["wrong"] is None and covered > (sentence.end - sentence.start) / 2:
            return mark["name"]
    return "not_a_claim" if sentence.is_header else None


def _wrong_kind(how: str, seed: Seed) -> Kind:
    if not seed.documents:
        return "twin"
    if how == "invented" and seed.general_subject:
        return "general"
    return "not_found" if how in LEFT_OUT else "contradicted"


def _right_rows(seed: Seed, marked: str, blank: Row) -> Iterator[Row]:
    for sentence in _read(_right(marked)):
        row = replace(blank, response=sentence.text, lead_in=sentence.lead_in)
        match _marked_kind(sentence, marked):
            case None:
                yield replace(row, kind="supported" if seed.documents else "sentence")
            case "general":
                yield replace(row, kind="general", label=False, vote_share=0.0)
            case kind:
                yield replace(row, kind=kind, vote_share=0.5)


def _twin_rows(seed: Seed, marked: str, blank: Row) -> Iterator[Row]:
    right = [sentence.text for sentence in _read(_right(marked))]
    for mark in _MARK.finditer(marked):
        if mark["wrong"] is None:
            continue
        before = _right(marked[: mark.start()])
        sentences = _read(before + mark["wrong"] + _right(marked[mark.end() :]))
        replaced = " ".join(text for text in right if text not in {sentence.text for sentence in sentences})
        for sentence in sentences:
            if sentence.text not in right:
                wrong = replace(blank, response=sentence.text, lead_in=sentence.lead_in, label=False, vote_share=0.0)
                spans = changed_words(replaced, sentence.text)
                yield replace(wrong, kind=_wrong_kind(mark["name"], seed), spans=spans, how=mark["name"])


def rows_of(seed: Seed) -> list[Row]:
    """Each reply's own sentences, then the one that each of its marks changes or adds."""
    group = f"seed {stable_seed(*seed.documents or seed.turns):08x}"
    rows: list[Row] = []
    for question, marked in seed.turns:
        blank = Row(question, "", True, 1.0, context=seed.documents, group=group, language=seed.language)
        rows += [*_right_rows(seed, marked, blank), *_twin_rows(seed, marked, blank)]
    return [replace(row, written_by=SEED_WRITER, labelled_by=BY_CONSTRUCTION) for row in rows]
