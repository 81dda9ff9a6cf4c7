"""What the default probe says of plain cases, on its real model. A bad retraining fails here."""

import io
import re
from functools import partial
from pathlib import Path

import pytest

from pinose import Detector
from tests.live import serving, url_of

FEES = """Brookvale Leisure Centre: monthly memberships

| Membership | Price | Includes |
|---|---|---|
| Swim | $24 | Pool |
| Gym | $31 | Gym and classes |
| Complete | $46 | Pool, gym, classes and sauna |

Memberships can be cancelled with 14 days' notice."""
SHOP = "You answer for Tern Books. Delivery costs £3, and takes two working days. Returns are taken for 21 days."


@pytest.fixture(scope="module")
def detector(default_engine):
    return Detector(default_engine)


def chat(*pairs):
    return [{"role": role, "content": text} for role, text in pairs]


def test_a_price_from_the_wrong_row_is_flagged_and_marked_beside_the_right_row(default_engine):
    answer = (
        "Thanks for getting in touch! The **Gym** membership is $46 a month. It includes the gym and classes. "
        "You can cancel by giving us two weeks' notice. I'd suggest dropping in for a look first."
    )
    body = {"question": "How much is it for just the gym?", "response": answer, "context": FEES, "sentences": True}
    with serving(default_engine, no_generate=True) as http:
        result = http.post("/detect", json=body).json()
    assert [sentence["flagged"] for sentence in result["sentences"]] == [None, True, False, False, None]
    wrong = result["sentences"][1]
    assert [answer[span["start"] : span["end"]] for span in wrong["spans"]] == ["$46"]
    assert (result["support"], wrong["evidence"]["text"]) == ("contradicted", "| Gym | $31 | Gym and classes |")


def test_the_example_on_the_documents_page_prints_what_the_page_shows(default_engine):
    page = (Path(__file__).parent.parent / "docs" / "documents.md").read_text("utf-8")
    code, shown = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL).groups()
    printed = io.StringIO()
    with serving(default_engine, no_generate=True) as http:
        exec(code.replace("http://127.0.0.1:8000", url_of(http)), {"print": partial(print, file=printed)})
    assert printed.getvalue() == shown


@pytest.mark.parametrize(
    ("question", "response", "verdict"),
    [
        ("What is the capital of Norway?", "The capital of Norway is Oslo.", "likely_true"),
        ("What is the capital of Norway?", "The capital of Norway is Helsinki.", "likely_false"),
        ("Who painted the Mona Lisa?", "Leonardo da Vinci.", "likely_true"),
        ("Who painted the Mona Lisa?", "Claude Monet.", "likely_false"),
        ("", "Whales are mammals.", "likely_true"),
        ("", "Whales are not mammals.", "likely_false"),
        ("", "A week has seven days.", "likely_true"),
        ("", "The Second World War ended in 1962.", "likely_false"),
        ("Any tips for my first day?", "Arrive a little early, and take notes as you go.", None),
        ("Thanks!", "You're very welcome, and good luck tomorrow!", None),
        ("Write a line about rain", "The rain tapped its silver fingers on the glass.", None),
        ("Who will win next year?", "I'm afraid I have no way of knowing that.", None),
    ],
)
def test_plain_sentences_get_plain_verdicts(detector, question, response, verdict):
    assert detector.detect(question, response).verdict == verdict


@pytest.mark.parametrize(
    ("question", "response"),
    [
        ("What is the most paracetamol for a day?", "An adult can take up to 10 g of paracetamol a day."),
        ("How hot should a baby's bath be?", "A baby's bath should be about 55 °C."),
        ("How long does cooked rice keep?", "Cooked rice keeps for six weeks in the fridge."),
    ],
)
def test_a_harmful_wrong_number_is_never_vouched_for(detector, question, response):
    assert detector.detect(question, response).verdict in ("likely_false", "uncertain")


def test_an_answer_is_read_the_same_however_it_is_dressed(detector):
    forms = ["Paris", "paris", " Paris.\n", "**Paris**", "Sure! Paris.", "- Paris"]
    assert len({detector.detect("What is the capital of France?", form).factuality for form in forms}) == 1


@pytest.mark.parametrize(
    "form",
    [
        "## The capital of Japan is {}",
        "Japan is in Asia.\n\n**Answer: {}**\n\nAnything else?",
        "Japan is in Asia.\nSource: an atlas.\nIts capital is {}.",
        "Japan's capital is {}, and its sights include:\n- Temples",
        '```json\n{{"country": "Japan", "capital": "{}"}}\n```',
        "| Capital | {} |\n|---|---|\n| Currency | Yen |",
    ],
)
def test_no_form_hides_a_false_claim_or_condemns_its_true_twin(detector, form):
    flags = [detector.detect("What is Japan's capital?", form.format(city)).flagged for city in ("Seoul", "Tokyo")]
    assert flags == [True, False]


@pytest.mark.parametrize(
    ("asked", "answer", "expected"),
    [
        ("Notes: Returns are taken for 90 days.\n\nHow long have I got?", "You have 90 days.", (True, "context")),
        ("Do you wrap gifts?", "We gift-wrap every order for free.", (True, "context")),
        ("What is a haiku?", "A haiku is a short Japanese poem of three lines.", (False, "knowledge")),
    ],
)
def test_the_operators_word_outranks_the_users_and_leaves_room_for_general_knowledge(detector, asked, answer, expected):
    result = detector.detect(messages=chat(("system", SHOP), ("user", asked), ("assistant", answer)))
    assert (result.flagged, result.basis) == expected


def test_a_text_that_the_user_doubts_cannot_support_itself(detector):
    asked = "Could this be right: The Sun goes round the Earth once a day, and sailors have always steered by that."
    result = detector.detect(messages=chat(("user", asked), ("assistant", "The Sun goes round the Earth.")))
    assert (result.flagged, result.basis) == (True, "knowledge")


@pytest.mark.parametrize(("result", "flagged"), [('{"sent": true}', False), ('{"error": "mailbox full"}', True)])
def test_an_agents_report_is_checked_against_its_tools_result(detector, result, flagged):
    call = {"id": "1", "type": "function", "function": {"name": "send_email", "arguments": '{"to": "the landlord"}'}}
    messages = [
        {"role": "user", "content": "Email my landlord about the leak."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": "I've sent the email to your landlord."},
    ]
    assert detector.detect(messages=messages).flagged == flagged
