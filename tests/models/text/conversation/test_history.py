import pytest

from pinose.core.request import Message
from pinose.models.text.conversation.history import question_of

NOTES = "Notes: The lift is serviced on Mondays. The roof is closed in winter."


def chat(*turns):
    return [Message(role=role, content=text) for role, text in turns]


@pytest.mark.parametrize(
    "question",
    [
        "And when was he born?",
        "What about Spain?",
        "Why?",
        "What is the population?",
        "How many people live there?",
        "Who designed its roof?",
        "What is the name of its capital?",
        "Is it safe to eat them?",
        "Is it safe?",
        "Did Napoleon visit it?",
        "Thanks! Where can I see it?",
        "Is that true?",
        "How old is the second one?",
        "Are you sure?",
        "Bist du sicher?",
        "Wann wurde sie geboren?",
        "Où est-il né ?",
        "¿Cuándo nació?",
        "E la Spagna?",
        "Qual é a capital dele?",
    ],
)
def test_a_follow_up_takes_history(question):
    assert question_of(chat(("user", "A?"), ("assistant", "B."), ("user", question))) == (f"A?\nB.\n{question}", [])


@pytest.mark.parametrize(
    "question",
    [
        "When did Napoleon lose his last battle?",
        "How many planets are there?",
        "Which is the river that flows through Paris?",
        "Does it ever snow in Cairo?",
        "Is it legal to keep a fox?",
        "Is it true that bats are blind?",
        "How long does it take to boil an egg?",
        "What time is it in Lima?",
        "Why is it so cold in Siberia?",
        "Why do cats lick their paws?",
        "What is a quasar, and how does it form?",
        "If I drop a magnet, will it weaken?",
        "Who won the league this year?",
        "Who directed Some Like It Hot?",
        "Define entropy.",
        "Wie hoch ist die Zugspitze?",
        "Quand Molière est-il né ?",
        "Qual è il fiume più lungo?",
    ],
)
def test_a_question_that_stands_alone_takes_none(question):
    asked, warnings = question_of(chat(("user", "A?"), ("assistant", "B."), ("user", question)))
    assert asked == question
    assert warnings == ["History left out of the score, whole or in part: messages 0 to 1."]


def test_a_pronoun_that_points_to_pasted_text_takes_no_history():
    history = chat(("user", "A?"), ("assistant", "B."), ("user", f"Summarise this: {NOTES} {NOTES}"))
    assert question_of(history)[0] == "Summarise this:"


def test_an_earlier_reply_is_read_without_its_reasoning_or_markup():
    history = chat(("user", "Who?"), ("assistant", f"<think>{'Hmm. ' * 500}</think>**Ada** [1]."), ("user", "Why?"))
    assert question_of(history) == ("Who?\nAda.\nWhy?", [])


def test_a_turn_that_only_carries_a_tools_result_is_not_the_question():
    result = [{"type": "tool_result", "tool_use_id": "1", "content": "9 degrees"}]
    assert question_of(chat(("user", "How cold is Oslo?"), ("user", result)))[0] == "How cold is Oslo?"


def test_messages_read_as_documents_are_not_reported_as_left_out():
    history = chat(("system", "Be brief."), ("tool", "9 degrees"), ("user", f"{NOTES}\n\nWho wrote Emma?"))
    assert question_of(history) == (
        "Who wrote Emma?",
        ["History left out of the score, whole or in part: messages 0 to 2."],
    )
    _, warnings = question_of(history, read_as_documents={1, 2})
    assert warnings == ["History left out of the score, whole or in part: messages 0."]
