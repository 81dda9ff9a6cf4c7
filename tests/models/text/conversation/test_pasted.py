import pytest

from pinose.models.text.conversation.pasted import split_question

FACTS = (
    "The Wrenfield ferry leaves the north pier every hour. Tickets are sold on board. "
    "Bicycles travel free outside the summer months. The last crossing is at dusk."
)
GERMAN = "Die Fähre legt jede Stunde am Nordkai ab. Karten gibt es an Bord, und Fahrräder fahren kostenlos mit."
TALK = f"Ann: Are you coming?\nBob: Yes. {FACTS}\nAnn: Can you bring a cake?"


@pytest.mark.parametrize(
    ("turn", "asked", "material"),
    [
        ("Notes: The lift is slow.\n\nWho wrote Emma?", "Who wrote Emma?", "Notes: The lift is slow."),
        (f"Context: {FACTS} Question: Who wrote Emma? Answer:", "Who wrote Emma?", f"Context: {FACTS}"),
        (f"Use the text.\n\n{FACTS}\n\nQuestion: Is it free?\nAnswer:", "Is it free?", FACTS),
        (f"Question: Is it free?\nContext: {FACTS}", "Is it free?", f"Context: {FACTS}"),
        (f"<context>{FACTS}</context>\nIs it free?", "Is it free?", f"<context>{FACTS}</context>"),
        (f"Summarise this: {FACTS}", "Summarise this:", FACTS),
        (f"Can I go? I have a bike.\r\n\r\n{FACTS}", "Can I go? I have a bike.", FACTS),
        (f"{FACTS}\n\nIs it free? Thanks!", "Is it free? Thanks!", FACTS),
        (f"Read the following.\n{FACTS}\nIs it free?", "Read the following.\nIs it free?", FACTS),
        (f"{FACTS} {FACTS} {FACTS} Who wrote Emma?", "Who wrote Emma?", f"{FACTS} {FACTS} {FACTS}"),
        (f"Summarise this: {FACTS * 200}", "Summarise this:", FACTS * 200),
        (f"Sum it up in 20 words:\n{FACTS}\n\nOutput:", "Sum it up in 20 words:\nOutput:", FACTS),
        (f"Tweet these notes\n\n{FACTS}", "Tweet these notes", FACTS),
        (f"I got a leaflet. Any use? It says: {FACTS}", "I got a leaflet. Any use? It says:", FACTS),
        (f"Who brings a cake?\n\n{TALK}", "Who brings a cake?", TALK),
        (f"Fasse das zusammen: {GERMAN}", "Fasse das zusammen:", GERMAN),
        (f"Kontext: {GERMAN}\nFrage: Was kostet es?\nAntwort:", "Was kostet es?", f"Kontext: {GERMAN}"),
        (f"Que dit ce texte ?\n{GERMAN}", "Que dit ce texte ?", GERMAN),
        (f"{FACTS}\n\n¿Es gratis?", "¿Es gratis?", FACTS),
    ],
    ids=lambda value: value[:20],
)
def test_pasted_material_is_set_apart_from_what_is_asked(turn, asked, material):
    found, spans = split_question(turn)
    assert (found, [turn[start:end] for start, end in spans]) == (asked, [material])


@pytest.mark.parametrize(
    "turn",
    [
        "",
        "Who wrote Emma?",
        "Question: Who wrote Emma?",
        "Translate this: good morning",
        "Explain the following: why the sky is blue by day, but turns orange and red when the sun sets in the evening",
        "Write about a dragon.\n\nIt should be about 300 words long, suit young children, and have a happy ending.",
        "Ich wohne seit einem Jahr in Lima. Meine Wohnung ist feucht, und ich huste seit Mai. Ich habe es mit einer "
        "Heizung versucht, aber ich merke keinen Unterschied.\n\nWoher kommt Schimmel?",
        "A train covers 60 miles in an hour. It runs for three hours. How far does it go?",
        "I moved to Lima last year. My flat is damp, and I have had a cough since May. I tried a heater, but it made "
        "no difference to my cough or to the walls.\n\nWhat causes mould?",
        "Which of the following is a metal?\nA) Neon, in signs\nB) Tin, which lines cans\nC) Argon, in bulbs",
        f"What does this do?\n\n```python\ndef fare(age):\n    return 0 if age < 5 else 4  # {FACTS}\n```",
    ],
)
def test_an_ordinary_question_stays_whole(turn):
    assert split_question(turn) == (turn, [])


@pytest.mark.parametrize(
    "asked", ["How do I clean the filter, going by the handbook?", "Any complaints? What our guests wrote last week:"]
)
def test_steps_and_first_person_text_are_material_when_the_request_names_or_introduces_them(asked):
    pasted = "Airo 3: Rinse the filter monthly. I found that it dries in about four hours. It lasts for two years."
    text = f"{asked}\n\n{pasted}"
    question, spans = split_question(text)
    assert (question, [text[start:end] for start, end in spans]) == (asked, [pasted])


def test_a_manuals_own_commands_stay_in_the_material():
    pasted = "Unplug the fan first. Lift off the grille and rinse the filter. Do not use bleach. Let it dry overnight."
    text = f"What does the guide say about cleaning?\n\n{pasted}"
    assert [text[start:end] for start, end in split_question(text)[1]] == [pasted]
