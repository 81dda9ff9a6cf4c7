import pytest

from pinose.models.text.passages import divide, main_reason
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


def test_later_sentences_are_statements_unless_they_lean_on_what_came_before():
    passages = divide("", "Marie Curie was a chemist. She was born in Warsaw. Rome is in Italy.")
    assert [(passage.kind, passage.context) for passage in passages] == [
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


def claims(question, response):
    return [(claim.kind, claim.context, claim.text) for claim in divide(question, response) if not claim.skip_reason]


@pytest.mark.parametrize(
    "dressed",
    [
        "<think>Bergen? No.</think>\n**Oslo** is the capital [2].",
        "## Answer\n\n<p>Oslo is the capital.</p>\n\n![A map](map.png)",
        "The answer is:\n- Oslo is the\n  capital.[^a]\n\n[^a]: An atlas.",
    ],
)
def test_markup_changes_nothing_that_a_format_1_probe_reads(dressed):
    assert claims("Norway?", dressed) == [("answer", "Norway?", "Oslo is the capital.")]


def test_every_row_of_a_table_answers_the_question():
    assert claims("Capitals?", "Land | City\n-|-\nPeru | Lima\nChad | Rome") == [
        ("answer", "Capitals?", "Land: Peru; City: Lima"),
        ("answer", "Capitals?", "Land: Chad; City: Rome"),
    ]


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ("<think>Hmm.</think>Hello! I don't know.", "refusal"),
        ("<think>Still going", "reasoning"),
        ("![A cat](cat.png)", "markup"),
        ("## Summary", "empty"),
        ("", "empty"),
    ],
)
def test_a_skipped_response_gets_its_most_telling_reason(response, reason):
    assert main_reason(divide("", response)) == reason
