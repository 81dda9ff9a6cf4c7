import pytest

from pinose.models.text.patterns import skip_reason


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


@pytest.mark.parametrize(
    ("question", "answer", "reason"),
    [
        ("Which Four Tops song reached number one in 1965?", "I Can't Help Myself", None),
        ("What does Mary Magdalene sing?", "\u201cI Don't Know How to Love Him\u201d", None),
        ("What does Mary Magdalene sing?", "I Don't Know How to Love Him.", None),
        ("Which single came next?", "Sorry", None),
        ("Which single came next?", "Sorry.", "refusal"),
        ("Which single came next?", "I don't know.", "refusal"),
        ("Which single came next?", "I DON'T KNOW", "refusal"),
        ("Who wrote it?", "I Don't Know", "refusal"),
    ],
)
def test_a_title_that_reads_like_a_refusal_is_scored(question, answer, reason):
    assert skip_reason(answer, question) == reason
