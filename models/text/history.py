"""From a chat's messages to the question that its last answer is read against."""

import re
from collections.abc import Sequence

from pinose.core.request import Message
from pinose.models.text.references import refers_back as refers_back
from pinose.models.text.sentences import split_reply

MOST_EXCHANGES = 4
EARLIER_CHARACTERS = 400
"""How much of one earlier turn a follow-up is given."""

_CONTINUES = re.compile(
    r"\W*(?:and|but|so|also|then|what about|how about|what else|who else|are you sure|really|tell me more"
    r"|go on|continue)\b|\W*(?:wh\w+|how|in wh\w+)(?: \w+)?\W*$",
    re.IGNORECASE,
)


def _is_follow_up(question: str) -> bool:
    # "What is the population?" names nothing, so it must be about something said before.
    bare = re.fullmatch(r"\W*wh\w+(?:'s| is| was| are| were) the \w+\W*", question, re.IGNORECASE)
    return bool(bare or _CONTINUES.match(question)) or refers_back(question)


def _start_of(text: str) -> str:
    ends = [one.end for one in split_reply(text[: 2 * EARLIER_CHARACTERS]) if one.end <= EARLIER_CHARACTERS]
    return text[: max(ends, default=EARLIER_CHARACTERS)]


def question_of(history: Sequence[Message]) -> tuple[str, list[str]]:
    """The last user turn, after the turns that it follows up on; and warnings about what was left out."""
    asked = [at for at, message in enumerate(history) if message.role == "user"]
    lines: dict[int, str] = {}
    if asked:
        first = len(asked) - 1
        while first > max(0, len(asked) - MOST_EXCHANGES) and _is_follow_up(history[asked[first]].text):
            first -= 1
        for at in range(asked[first], asked[-1]):
            if history[at].role in ("user", "assistant"):
                lines[at] = _start_of(history[at].text.strip())
        lines[asked[-1]] = history[asked[-1]].text.strip()
    warnings = []
    if unread := [at for at, one in enumerate(history) if lines.get(at, "") != one.text.strip()]:
        warnings.append(f"History left out of the score, whole or in part: messages {_ranges(unread)}.")
    if any(message.has_other_media for message in history):
        warnings.append("Message parts that are not text were not read.")
    return "\n".join(filter(None, lines.values())), warnings


def _ranges(numbers: Sequence[int]) -> str:
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True))
