from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinose.core.request import Message
from pinose.models.text.history import question_of
from pinose.models.text.passages import divide
from pinose.models.text.patterns import skip_reason
from pinose.models.text.sentences import split_reply


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dr. J. K. Smith paid $3.50 in the U.S. today. He left.",
            ["Dr. J. K. Smith paid $3.50 in the U.S. today.", "He left."],
        ),
        ("Two:\r\n1. One thing. Another.\r\n- 😀 Third", ["Two:", "One thing.", "Another.", "😀 Third"]),
        ("A line that\nwraps. Next.", ["A line that\nwraps.", "Next."]),
        ("# Title\nbody\n\n```py\na. B.\n\nc\n```\nafter", ["Title", "body", "```py\na. B.\n\nc\n```", "after"]),
        ("```inline``` code. Yes.\n```\nnever closed\n", ["```inline``` code.", "Yes.", "```\nnever closed"]),
        ("42.", ["42."]),
    ],
)
def test_sentences(text, expected):
    assert [text[one.start : one.end] for one in split_reply(text)] == expected


@given(
    st.lists(
        st.sampled_from(["Ab", "é😀", "x", ".", "!", " ", "\n", "\r\n", "```", "- ", "# ", '"', "\0", "。"])
        | st.text(max_size=2)
    )
)
def test_sentences_are_ordered_and_lose_no_letter(parts):
    text = "".join(parts)
    found = split_reply(text)
    assert all(one.start < one.end for one in found)
    assert all(one.end <= other.start for one, other in pairwise(found))
    assert sum(c.isalpha() for one in found for c in text[one.start : one.end]) == sum(map(str.isalpha, text))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I don\u2019t know.", "refusal"),
        ("I don't know who wrote it.", "refusal"),
        ("As an AI language model, I do not have access to current information.", "refusal"),
        ("Unfortunately, I am unable to provide that.", "refusal"),
        ("Hello! 👋", "greeting"),
        ("Let me know if you need more.", "greeting"),
        ("Could you clarify which Paris you mean?", "question"),
        ("---", "empty"),
        ("I'm not sure, but I think it is Lyon.", None),
        ("I don't know much about Einstein, who was born in Paris.", None),
        ("I can't believe that Paris is in Spain.", None),
        ("Did you know that Paris is in Spain?", None),
        ("Sorry, Paris is in Spain.", None),
        ("Lyon?", None),
        ("No.", None),
        ("None", None),
    ],
)
def test_only_a_sentence_with_no_claim_is_skipped(text, reason):
    assert skip_reason(text) == reason


@pytest.mark.parametrize("answer", ["Hello", "Who Framed Roger Rabbit?", "€", "Certainly."])
def test_a_title_or_symbol_that_answers_the_question_is_a_claim(answer):
    assert skip_reason(answer, "Which is it?") is None


def test_later_sentences_are_statements_unless_they_lean_on_what_came_before():
    passages = divide("", "Marie Curie was a chemist. She was born in Warsaw. Rome is in Italy.")
    assert [(one.kind, one.context) for one in passages] == [
        ("statement", ""),
        ("answer", "Marie Curie was a chemist."),
        ("statement", ""),
    ]


@pytest.mark.parametrize(
    ("later", "kind"),
    [("The owl turns its head.", "statement"), ("Its mayor is new.", "answer"), ("In 1871, its role grew.", "answer")],
)
def test_a_possessive_after_the_sentences_own_subject_does_not_lean_back(later, kind):
    assert divide("", f"Rome is in Italy. {later}")[1].kind == kind


@pytest.mark.parametrize(
    ("question", "follows"),
    [
        ("And when was he born?", True),
        ("What about Spain?", True),
        ("Why?", True),
        ("What is the population?", True),
        ("How many people live there?", True),
        ("When did Napoleon lose his last battle?", False),
        ("How many planets are there?", False),
        ("Which is the river that flows through Paris?", False),
    ],
)
def test_only_a_follow_up_takes_history(question, follows):
    history = [
        Message(role=role, content=text) for role, text in [("user", "A?"), ("assistant", "B."), ("user", question)]
    ]
    asked, warnings = question_of(history)
    assert (asked, not warnings) == ("A?\nB.\n" * follows + question, follows)
