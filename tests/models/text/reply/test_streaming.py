import random

import pytest

from pinose.models.text.reply.sentences import split_reply
from tests.models.text.reply.invariants import closed_sentences

BLOCKS = [
    "Sure! Dr. J. Smith paid $3.50 in the U.S. today. He left at 5 p.m. on Monday.",
    "Ice floats. [1] Lead sinks.[^a] **Tin melts. It is soft.** *Zinc too. Truly.* Done 🎉",
    'She said "Stop. Wait." Then (later. Much later) she left. Kahn et al. [1962] agreed.',
    "See [the guide. Part 2](https://example.org/a). Use `a. B` here. <b class='x. Y'>Fine.</b> Yes.",
    "The bridge was designed by Joseph\nStrauss in 1917. It stands in\nCalifornia.",
    "## Early life",
    "**Heavy metals**",
    "Trivia\n---",
    "The gases are:\n1. Neon\n2. **Argon:** It is inert. It is cheap.\n   - Used in\n     bulbs\n10. Xenon",
    "Name: Ada\nBorn: 1815",
    "```\nIce floats. Lead sinks.\n\nTin melts. It is soft.\n```",
    "~~~\nIce floats. Lead sinks\n\nx = f(1);\ny = g(2);\n~~~",
    "- ```markdown\n  # Tin\n\n  It melts. It is soft.\n  ```\n- Lead sinks.",
    "<pre>Ice floats. Lead sinks\n\nx = f(1);\ny = g(2);</pre>",
    "See. <table>\n<tr><th>Metal</th></tr>\n<tr><td>Tin. Soft</td>\n<td>Pale. Cheap</td></tr></table>",
    "Tin is soft 😊 Lead is heavy 🚚 30 tons came (a.pdf, p. 3). The sign is:\n€",
    "Er kam am 12. Juni. Die 3. Etage ist leer\n3. Mai 2020\n24. Juni",
    "| Name | Ada |\n|-|-|\n| Born | 1815 |\n| Field | Maths |",
    "• Oak\n• Elm",
    "| Metal | Note |\n|---|---|\n| Tin | Soft. Pale. |\n| Lead | Heavy |",
    "```python\nx = 1. \n\nprint('A. B')\n```",
    '```json\n{"metal": "Tin. Soft."}\n```',
    '{"metal": "Tin. Soft.",\n "mass": 118}',
    "<think>\nHmm. Maybe not.\n\nYes.\n</think>",
    "> Ice floats. Lead\n> sinks.",
    "![A flag. Red.](flag.png)",
    "Sources:\n[1] An Atlas. London. https://example.org",
    "[^a]: An atlas. Old.",
]


def reply(seed):
    draw = random.Random(seed)
    blocks = [BLOCKS[seed % len(BLOCKS)], *draw.sample(BLOCKS, 2)]
    draw.shuffle(blocks)
    return "\n\n".join(blocks).replace("\n", draw.choice(["\n", "\n", "\r\n"]))


@pytest.mark.parametrize("seed", range(2 * len(BLOCKS)))
def test_closed_sentences_are_the_whole_replys_at_every_cut(seed):
    text = reply(seed)
    whole = split_reply(text)
    for cut in range(len(text) + 1):
        closed = closed_sentences(text[:cut])
        assert closed == whole[: len(closed)], text[:cut]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ice floats.", []),
        ("Ice floats. Lead ", ["Ice floats."]),
        ("Ice floats.\n\n", []),  # It may be the whole reply.
        ("Lead sinks. Ice floats.\n\n", ["Lead sinks.", "Ice floats."]),
        ("Lead sinks.\n\n## Ice\n\n", ["Lead sinks.", "Ice"]),
        ("It's James' book. It's new. So ", ["It's James' book.", "It's new."]),
        ("1) Neon\n2) Argon is ", ["Neon"]),
        ("| A | B |\n|-|-|\n| x | y |\n", ["A; B", "A: x; B: y"]),
        ("<think>Hmm.</think>Ice floats [1]. Lead ", ["", "Ice floats."]),
    ],
)
def test_a_sentence_closes_as_soon_as_the_next_has_a_word(text, expected):
    assert [sentence.text for sentence in closed_sentences(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "1```json\n-n\n|-|-|\n\\  ```  0",
        "~~~~~~```|é\n|-|-|\no```~~\n|-|-|\nIt is \n|-|-|\nR```",
        '- It is 5" long.\n- She said "Stop. Wait here." and left.',
        'She said "Stop. Wait\nhere" and then left.',
        "Ice floats (on water. On oil)(too) for now.",
        "[1]\n\nIce floats.",
        "- Press ` first.\n- Then type `a. B c` here.",
    ],
)
def test_no_sentence_closes_between_marks_that_pair_across_or_within_lines(text):
    whole = split_reply(text)
    for cut in range(len(text) + 1):
        closed = closed_sentences(text[:cut])
        assert closed == whole[: len(closed)], text[:cut]


def test_no_sentence_closes_in_a_tables_header_whose_bar_follows_an_open_mark():
    text = "It rains. It pours. It stops. *Place|Day\n-|-\n"
    closed = closed_sentences(text)
    assert closed == split_reply(text)[: len(closed)]
