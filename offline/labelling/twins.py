"""Twins: a sentence with one detail changed, so that two rows differ in little but their truth."""

import re
from collections.abc import Sequence
from typing import TypedDict

from pinose.models.executors.writing import Sampling
from pinose.models.text.reply.sentences import split_reply
from pinose.offline.labelling.replies import Reply
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

SENTENCES_A_REPLY = 3

_OPENING = """Make each sentence false by swapping one detail for a wrong one of the same kind.

Sentence: The Danube rises in Germany and flows into the Black Sea.
Swap: Black Sea => Baltic Sea

Sentence: Members get 20 days of leave, which a manager must approve.
Swap: 20 => 35

Sentence: Insulin lowers blood sugar by helping cells absorb glucose.
Swap: lowers => raises

Sentence: Verdi wrote it for an opera house in Cairo.
Swap: Verdi => Wagner

Sentence: Parking is free on Sundays.
Swap: is free => is not free

Sentence: Hummus is a dip made from chickpeas, tahini and lemon.
Swap: chickpeas => potatoes

Sentence:"""


class TwinnedSentence(TypedDict):
    text: str
    lead_in: str
    twin: str | None


class TwinnedReply(TypedDict):
    request: str
    sentences: list[TwinnedSentence]


def apply_swap(sentence: str, swap: str) -> str | None:
    """Carry out "old => new" on the sentence. None if the model's swap does not fit it, or changes nothing."""
    old, _, new = (part.strip() for part in swap.partition("=>"))
    if not old or not new or "=>" in new or old.casefold() == new.casefold():
        return None
    place = re.search(rf"(?<!\w){re.escape(old)}(?!\w)", sentence)
    return sentence[: place.start()] + new + sentence[place.end() :] if place else None


def _write_twins(sentences: Sequence[str], completer: Completer, seed: int) -> list[str | None]:
    """The model names only the swap, which costs a few tokens and cannot disturb the rest of the sentence."""
    asks = [
        (Prompt(_OPENING, f" {sentence}\nSwap:"), Sampling(16, 0.6, seed=stable_seed(seed, sentence), stop=("\n",)))
        for sentence in sentences
    ]
    return [
        apply_swap(sentence, swap.text) if swap.finished else None
        for sentence, swap in zip(sentences, completer.complete(asks), strict=True)
    ]


def _sentences_of(reply: Reply) -> list[TwinnedSentence]:
    """A reply's first few whole sentences, as the engine would read them."""
    sentences = split_reply(reply["text"])
    if not reply["finished"] and not reply["text"].endswith("."):
        sentences = sentences[:-1]
    readable = [sentence for sentence in sentences if not sentence.skip_reason][:SENTENCES_A_REPLY]
    return [TwinnedSentence(text=sentence.text, lead_in=sentence.lead_in, twin=None) for sentence in readable]


def twin_replies(replies: Sequence[Reply], completer: Completer, seed: int) -> list[TwinnedReply]:
    """Cut replies into sentences, and give each its twin where the model finds one."""
    twinned = [TwinnedReply(request=reply["request"], sentences=_sentences_of(reply)) for reply in replies]
    sentences = [sentence for reply in twinned for sentence in reply["sentences"]]
    twins = _write_twins([sentence["text"] for sentence in sentences], completer, seed)
    for sentence, twin in zip(sentences, twins, strict=True):
        sentence["twin"] = twin
    return twinned
