"""From a chat's messages to the question that its last answer is read against."""

from collections.abc import Collection, Sequence

from pinose.core.request import Message
from pinose.models.text.conversation.follow_ups import is_follow_up
from pinose.models.text.conversation.pasted import split_question
from pinose.models.text.reply.reasoning import find_reasoning, without_reasoning
from pinose.models.text.reply.sentences import split_reply

MOST_EXCHANGES = 4
EARLIER_CHARACTERS = 400
"""How much of one earlier turn a follow-up is given."""


def question_of(history: Sequence[Message], read_as_documents: Collection[int] = ()) -> tuple[str, list[str]]:
    """The last user turn, after the turns that it follows up on; and warnings about what was left out.

    What users pasted is no part of it. `read_as_documents` numbers the messages that were read in another way.
    """
    lines: dict[int, str] = {}
    read_whole = set(read_as_documents)
    turns = _turns_to_read(history)
    for index in turns:
        message = history[index]
        text = message.text.strip()
        asked = split_question(text)[0] if message.is_users_turn else text
        if index == turns[-1]:
            lines[index], is_whole = asked, True
        else:
            lines[index], is_whole = _start_of_reply(text) if message.role == "assistant" else _start_of(asked)
        if is_whole and asked == text:
            read_whole.add(index)
    warnings = []
    if unread := [index for index, message in enumerate(history) if index not in read_whole and message.text.strip()]:
        warnings.append(f"History left out of the score, whole or in part: messages {_ranges(unread)}.")
    if any(message.has_other_media for message in history):
        warnings.append("Message parts that are not text were not read.")
    return "\n".join(filter(None, lines.values())), warnings


def _turns_to_read(history: Sequence[Message]) -> list[int]:
    """The last user turn's number, after those of the user and assistant turns that it follows up on."""
    asked = [index for index, message in enumerate(history) if message.is_users_turn][-MOST_EXCHANGES:]
    if not asked:
        return []
    first = len(asked) - 1
    while first > 0 and _follows_up(history[asked[first]].text):
        first -= 1
    numbers = range(asked[first], asked[-1] + 1)
    return [index for index in numbers if history[index].is_users_turn or history[index].role == "assistant"]


def _follows_up(turn: str) -> bool:
    asked, material = split_question(turn)
    return not material and is_follow_up(asked)  # In "Summarise this: ...", the pronoun means the material.


def _start_of(text: str) -> tuple[str, bool]:
    """The first sentences, as written, and whether they are the whole text."""
    if len(text) <= EARLIER_CHARACTERS:
        return text, True
    sentences = split_reply(text[: 2 * EARLIER_CHARACTERS])
    ends = [sentence.end for sentence in sentences if sentence.end <= EARLIER_CHARACTERS]
    return text[: max(ends, default=EARLIER_CHARACTERS)], False


def _start_of_reply(reply: str) -> tuple[str, bool]:
    """The same for an assistant's turn, without its reasoning or markup."""
    visible = without_reasoning(reply, find_reasoning(reply)).text.strip()
    sentences = split_reply(visible[: 4 * EARLIER_CHARACTERS])
    lines = (sentence.text + (" " if sentence.text.endswith(".") else "\n") for sentence in sentences if sentence.text)
    start, is_whole = _start_of("".join(lines).strip())
    return start, is_whole and len(visible) <= 4 * EARLIER_CHARACTERS


def _ranges(numbers: Sequence[int]) -> str:
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    return ", ".join(
        f"{start} to {end}" if start < end else str(start) for start, end in zip(starts, ends, strict=True)
    )
