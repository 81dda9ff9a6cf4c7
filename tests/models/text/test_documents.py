import pytest

from pinose.core.request import DetectRequest, parse
from pinose.models.text.documents.document import Document
from pinose.models.text.documents.finding import documents_in

FACTS = (
    "The Wrenfield ferry leaves the north pier every hour. Tickets are sold on board. "
    "Bicycles travel free outside the summer months. The last crossing is at dusk."
)


def find_documents(*turns, **options):
    messages = [{"role": role, "content": text} for role, text in (*turns, ("assistant", "Yes."))]
    return documents_in(parse(DetectRequest, {"messages": messages, **options}))


def texts_in(role, text):
    return [document.text for document in find_documents((role, text))]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_prompt_is_a_document_only_if_it_has_facts(role):
    assert texts_in(role, f" You are Pip. {FACTS}\n") == [f"You are Pip. {FACTS}"]
    assert texts_in(role, "You are Pip.") == []


def test_documents_come_from_every_role_but_the_assistants_with_their_places():
    turns = [
        ("user", f"Here is the timetable: {FACTS}"),
        ("assistant", FACTS),
        ("tool", " 9°C\n"),
        ("function", "[]"),
        ("user", "When is the last one?"),
    ]
    assert find_documents(*turns) == [
        Document("messages", 0, len("Here is the timetable: "), FACTS, is_pasted=True),
        Document("messages", 2, 1, "9°C", call=""),
        Document("messages", 3, 0, "[]", call=""),
    ]


@pytest.mark.parametrize(
    ("trusted", "indexes"),
    [
        (None, [0, 1, 2, 4, 5]),
        (["system", "tool"], [0, 1, 4, 5]),
        (["developer"], [1]),
        (["user"], [2]),
        (["assistant"], [3]),
        ([], []),
    ],
)
def test_only_trusted_roles_give_documents(trusted, indexes):
    carried = [{"type": "tool_result", "tool_use_id": "1", "content": FACTS}]
    turns = [("system", FACTS), ("developer", FACTS), ("user", f"Summarise this: {FACTS}"), ("assistant", FACTS)]
    documents = find_documents(*turns, ("tool", FACTS), ("user", carried), trusted_roles=trusted)
    assert [document.index for document in documents] == indexes
    assert [document.index for document in documents if document.is_pasted] == [2] * (2 in indexes)


def test_a_question_is_a_users_text():
    asked = {"question": f"Summarise this: {FACTS}", "response": "It is a ferry."}
    assert documents_in(parse(DetectRequest, asked)) == [Document("question", 0, 16, FACTS, is_pasted=True)]
    assert documents_in(parse(DetectRequest, asked | {"trusted_roles": ["system", "tool"]})) == []
    assert documents_in(parse(DetectRequest, asked | {"grounding": "off"})) == []


def test_context_takes_the_place_of_the_messages_documents_even_if_it_is_empty():
    context = [" ", {"text": "Dogs pay half.", "id": "fares"}]
    found = find_documents(("system", FACTS), context=context, trusted_roles=[])
    assert found == [Document("context", 1, 0, "Dogs pay half.", "fares")]
    assert find_documents(("system", FACTS), context=[]) == []
