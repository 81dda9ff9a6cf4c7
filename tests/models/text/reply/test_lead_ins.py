import pytest

from pinose.models.text.reply.sentences import split_reply


def lead_ins(text):
    return [sentence.lead_in for sentence in split_reply(text) if sentence.skip_reason is None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ice floats on water. Lead is a metal. The capital of Peru is Lima.", ["", "", ""]),
        ("Ice floats on water. An owl turns its head.", ["", ""]),
        ("Sure, the **noble gases** are:\n1. Neon\n2. Argon [1]", ["", "the noble gases are:", "the noble gases are:"]),
        ("Some facts:\n- Neon is a gas.\n- Tin is a metal.", ["", "", ""]),
        ("# Peru\n## Food\n- Ceviche\n## Sport\n- Football", ["", "Peru", "Peru: Food", "", "Peru: Sport"]),
        ("## Neon\n## Tin\n- Soft\n\n**Uses**\n- Cans", ["", "Neon", "Tin", "", "Tin: Uses"]),
        ("1. **Mercury**\nThe smallest planet.", ["", "Mercury"]),
        ("Yes! It is Oslo.", ["", ""]),
        ("Common myths:\n- Bats are blind.", ["", "Common myths:"]),
        ("Gases:\n- Neon\n  - Glows red\n- Argon", ["", "Gases:", "Gases: Neon", "Gases:"]),
        ("## Neon\n**Key facts**\n- Symbol: Ne\n- It glows red.", ["", "Neon", "Neon", "Neon"]),
        ("## Neon\n- Inert\n\n## Tin\n- Soft", ["", "Neon", "", "Tin"]),
        (
            "- Neon is a gas. It glows red.\n- Tin is a metal. It is soft.",
            ["", "Neon is a gas.", "", "Tin is a metal."],
        ),
        ("Repin was born in 1844. The Russian artist painted barges.", ["", "Repin was born in 1844."]),
        ("Mars is red. Its moons are:\n- Phobos", ["", "Mars is red.", "Mars is red. Its moons are:"]),
        (
            "Ada was a writer. She married William. He was an earl.",
            ["", "Ada was a writer.", "Ada was a writer. She married William."],
        ),
        ("**Capitals in 1900:**\n\n| Land | City |\n|-|-|\n| Peru | Lima |", ["", *["Capitals in 1900:"] * 2]),
        ("The capital is:\n\n## Bergen\nIt is wet.", ["", "The capital is:", "Bergen"]),
        ("Ada was a writer.\nSource: An Atlas.\nHer notes are long.", ["", *["Ada was a writer."] * 2]),
        ("Ada was a writer. I don't know more. She is famous.", ["", "", "Ada was a writer."]),
        ("Great question! Let me check that for you. It is Oslo.", ["", "", ""]),
        ("<think>Ada was a writer.</think>She was born in 1815.", [""]),
    ],
)
def test_a_sentence_gets_only_the_earlier_words_that_it_needs(text, expected):
    assert lead_ins(text) == expected


def test_a_long_antecedent_is_cut_and_keeps_its_subject():
    _, lead_in = lead_ins(f"Ada Lovelace was {'very ' * 100}clever. She wrote notes.")
    assert lead_in.startswith("Ada Lovelace was very")
    assert len(lead_in) <= 200
