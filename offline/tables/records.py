"""A row of a user's file, read by its columns' roles."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pinose.core.context import read_document
from pinose.core.errors import InputError
from pinose.offline.tables.cells import as_text, clean_text, parsed, unquoted
from pinose.offline.tables.chats import Chat, chat_in

_LABELS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "correct", "right", "up", "👍"], True)
_LABELS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "incorrect", "wrong", "down", "👎"], False)


@dataclass(frozen=True)
class Record:
    """One row. Its methods raise `InputError` where a cell cannot be used."""

    line: int
    cells: Mapping[str, Any]
    """Everything in the row, under the file's own names."""
    roles: Mapping[str, str]
    problem: str | None = None
    """Why the row cannot be used, if it cannot."""
    unit: str = "line"
    """What `line` counts: the lines of a file, or the items of a JSON document."""

    @property
    def place(self) -> str:
        """Where the row is, for a message."""
        return f"{self.unit} {self.line}"

    def value(self, role: str) -> Any:
        """The role's cell as the file has it; None if there is none."""
        if self.problem:
            raise InputError(self.problem)
        return self.cells.get(self.roles[role]) if role in self.roles else None

    def text(self, role: str) -> str:
        """The role's cell as text; empty if there is none."""
        value = self.value(role)
        if isinstance(value, dict) and len(value) == 1:  # A chain's trace, as in {"query": "Who?"}.
            (value,) = value.values()
        if isinstance(value, list | dict):
            raise InputError(f"the {role} is a list or an object, not text")
        return clean_text(value, role)

    @property
    def has_label(self) -> bool:
        """False if the label is missing, null or blank."""
        return bool(self.text("label"))

    def label(self) -> bool:
        """Whether the response is marked as right."""
        label = _LABELS.get(self.text("label").casefold())
        if label is None:
            raise InputError("the label is not true/false, yes/no, up/down or 1/0")
        return label

    def answers(self) -> list[str]:
        """The gold answers: a list, or text with | between them."""
        value = self.value("answers")
        if not isinstance(listed := parsed(value), list):
            if as_text(value).lstrip().startswith("["):
                raise InputError("the gold answers start like a list but are not one")
            listed = as_text(value).split("|")
        answers = [answer.strip() for answer in map(as_text, listed) if answer.strip()]
        if not answers:
            raise InputError("there is no gold answer")
        return answers

    def context(self) -> list[Any] | None:
        """The documents as a request takes them. Empty if retrieval found nothing, and None if the row does not say."""
        first, spare = _documents(self.value("context")), _documents(self.value("spare_context"))
        return first or spare or (spare if first is None else first)

    def documents(self) -> list[str]:
        """The text of each document; empty if there are none."""
        return [_text_of(document) for document in self.context() or ()]

    @property
    def asks_in_a_chat(self) -> bool:
        """Whether the question's column holds a chat, as Ragas and tracing tools have it."""
        return bool(chat_in(self.value("question")))

    def request(self) -> dict[str, Any]:
        """The row as a body for POST /detect. It always holds an answer, so the model never generates one."""
        if chat := self.chat():
            body: dict[str, Any] = {"messages": self._ending_in_the_answer(chat)}
        elif "response" not in self.roles:
            raise InputError("the row has no response")
        elif reply := self._reply():
            question = unquoted(self.text("question"))
            body = {"messages": [{"role": "user", "content": question}, *reply] if question else reply}
        else:
            body = {"question": self.text("question"), "response": self.text("response")}
            is_encoded = all(unquoted(text) != text for text in body.values())  # One alone may be a quotation.
            if is_encoded and self.roles["response"] != "response":
                body = {role: unquoted(text) for role, text in body.items()}
        context = self.context()
        return body if context is None else body | {"context": context}

    def chat(self) -> Chat:
        """The row's messages; empty where it is to be read as a question and a response."""
        question, messages = self.value("question"), self.value("messages")
        if (chat := chat_in(question)) or ("response" in self.roles and as_text(question).strip()):
            return chat
        chat, text = chat_in(messages), as_text(messages).strip()
        # Beside a response, a column of this name may hold something else, such as a count.
        if text and not chat and ("response" not in self.roles or re.match(r"\[\s*\{", text)):
            raise InputError("the messages are not a list in JSON, of objects with a role and content")
        return chat

    def _reply(self) -> Chat:
        """The messages in the response's cell. Text under `response` is what a model wrote, even if it spells some."""
        cell = self.value("response")
        is_own_text = isinstance(cell, str) and self.roles["response"] == "response" and not self.asks_in_a_chat
        reply = [] if is_own_text else chat_in(cell)
        return reply if reply and isinstance(reply[-1], dict) and reply[-1].get("role") == "assistant" else []

    def _ending_in_the_answer(self, chat: Chat) -> Chat:
        reply = self._reply()
        if not all(isinstance(turn, dict) for turn in chat + reply):
            raise InputError("a message is not an object with a role and content")
        if reply:  # An agent's trace repeats the whole chat in its output.
            return reply if any(turn.get("role") == "user" for turn in reply) else [*chat, *reply]
        response = unquoted(self.text("response")) if self.asks_in_a_chat else self.text("response")
        if chat[-1].get("role") == "assistant" and response in ("", as_text(chat[-1].get("content")).strip()):
            return chat
        if "response" not in self.roles:
            raise InputError("the messages do not end with the assistant's answer, and the row has no response")
        return [*chat, {"role": "assistant", "content": response}]


def _documents(cell: object) -> list[Any] | None:
    listed = parsed(clean_text(cell, "context") if isinstance(cell, str) else cell)
    if isinstance(listed, str) and re.match(r"""\s*\[\s*(?:['"]|\{\s*['"])""", as_text(cell)):
        raise InputError("the context starts like a list but is not one")
    if listed == []:
        return []
    if not isinstance(listed, list) or any(isinstance(item, int | float) for item in listed):  # Text such as "[1]".
        listed = [cell]
    return [document for document in map(_document, listed) if _text_of(document)] or None


def _document(item: object) -> object:
    """An object that a request takes is passed on whole. Any other is read as text."""
    if isinstance(item, dict):
        with suppress(ValueError):
            read_document(item)
            return item
        item = item.get("content", item.get("document.content", item))  # Haystack and Phoenix.
    return clean_text(item, "context")


def _text_of(document: object) -> str:
    return clean_text(read_document(document).text if isinstance(document, dict) else document, "context")
