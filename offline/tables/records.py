"""A row of a user's file, read by its columns' roles."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinose.core.errors import InputError
from pinose.offline.tables.cells import as_list, as_message, as_text, clean_text, is_chat

_LABELS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "correct", "right"], True)
_LABELS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "incorrect", "wrong"], False)
_DOCUMENT_KEYS = ("page_content", "text", "content")
"""Where LangChain, LlamaIndex and Haystack each put a document's text."""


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
            raise InputError("the label is not true/false, yes/no or 1/0")
        return label

    def answers(self) -> list[str]:
        """The gold answers: a list, or text with | between them."""
        value = self.value("answers")
        listed = as_list(value)
        if listed is None and as_text(value).lstrip().startswith("["):
            raise InputError("the gold answers start like a list but are not one")
        given = as_text(value).split("|") if listed is None else map(as_text, listed)
        answers = [answer.strip() for answer in given if answer.strip()]
        if not answers:
            raise InputError("there is no gold answer")
        return answers

    def documents(self) -> list[str]:
        """The documents that the response should rest on; empty if there are none."""
        return _documents(self.value("context")) or _documents(self.value("spare_context"))

    def request(self) -> dict[str, Any]:
        """The row as a body for POST /detect. It always holds an answer, so the model never generates one."""
        chat = self._chat()
        if chat:
            body: dict[str, Any] = {"messages": self._ending_in_the_answer(chat)}
        elif "response" in self.roles:
            body = {"question": self.text("question"), "response": self.text("response")}
        else:
            raise InputError("the row has no response")
        if documents := self.documents():
            body["context"] = documents
        return body

    def _chat(self) -> list[dict[str, Any]]:
        """The row's messages; empty where it is to be read as a question and a response."""
        question = self.value("question")
        turns = as_list(question)
        if not is_chat(turns):  # Ragas keeps a chat of several turns in the question's column.
            if "response" in self.roles and as_text(question).strip():
                return []
            turns = self._turns()
        return [as_message(turn) for turn in turns or ()]

    def _turns(self) -> list[Any] | None:
        value = self.value("messages")
        text = as_text(value).strip()
        # Beside a response, a column of this name may hold something else, such as a count.
        if not text or ("response" in self.roles and not re.match(r"\[\s*\{", text)):
            return None
        turns = as_list(value)
        if turns is None:
            raise InputError("the messages are not a list in JSON")
        return turns

    def _ending_in_the_answer(self, chat: list[dict[str, Any]]) -> list[dict[str, Any]]:
        response = self.text("response")
        last = chat[-1]
        if last["role"] == "assistant" and response in ("", as_text(last.get("content")).strip()):
            return chat
        if "response" not in self.roles:
            raise InputError("the messages do not end with the assistant's answer, and the row has no response")
        return [*chat, {"role": "assistant", "content": response}]


def _documents(value: object) -> list[str]:
    if isinstance(value, str):
        value = clean_text(value, "context")
    listed = as_list(value)
    if listed is None and re.match(r"""\s*\[\s*(?:['"]|\{\s*['"])""", as_text(value)):
        raise InputError("the context starts like a list but is not one")
    if isinstance(value, str) and listed and not all(isinstance(item, str | dict | None) for item in listed):
        listed = None  # Text such as "[1]".
    texts = [clean_text(_document_text(item), "context") for item in ([value] if listed is None else listed)]
    return [text for text in texts if text]


def _document_text(document: object) -> object:
    if isinstance(document, dict):
        return next((document[key] for key in _DOCUMENT_KEYS if key in document), document)
    return document
