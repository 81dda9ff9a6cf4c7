"""Seeds, and the rows that code makes from other rows."""

import random

import pytest

from pinose.offline.labelling.changes import changed_words
from pinose.offline.labelling.corpus import read_corpus
from pinose.offline.labelling.hard_rows import hard_rows
from pinose.offline.labelling.hard_twins import hard_twins
from pinose.offline.labelling.seeds import Seed, rows_of, shipped_seeds


def at_fault(row):
    return [row.response[start:end] for start, end in row.spans]


def test_each_mark_in_a_seed_makes_one_twin():
    reply = (
        "[[greeting: Hello!]] It costs **[[swap: $5|$9]]**[[invented: |, tax included]]. [[general: Tea is a leaf.]]"
    )
    rows = rows_of(Seed(language="en", documents=["Tea $5, cake $9."], turns=[("Tea?", reply)]))
    assert [(row.kind, row.label, row.response, at_fault(row)) for row in rows] == [
        ("greeting", True, "Hello!", []),
        ("supported", True, "It costs $5.", []),
        ("general", False, "Tea is a leaf.", []),
        ("contradicted", False, "It costs $9.", ["$9"]),
        ("not_found", False, "It costs $5, tax included.", ["tax included"]),
    ]


def test_where_words_were_only_dropped_the_next_one_is_at_fault():
    assert changed_words("Rain may have caused it.", "Rain caused it.") == ((5, 11),)


def test_every_shipped_seed_gives_rows_leaves_no_mark_and_is_in_the_shipped_corpus():
    rows = [rows_of(seed) for seed in shipped_seeds()]
    assert all(rows)
    assert not [row for own in rows for row in own if "[[" in row.response + row.lead_in]
    assert {row for own in rows for row in own} <= set(read_corpus(None))


@pytest.mark.parametrize(
    ("sentence", "document", "twins"),
    [
        ("Tea costs $3.", "Tea: $3. Cake: $5. Open since 1990.", {"swap": "Tea costs $5."}),
        ("It went to Ana.", "The cup went to Ana.\nThe medal went to Bo.", {"swap": "It went to Bo."}),
        ("They saw Ana.", "We saw Ana and Bo.", {}),
        ("Pay before boarding.", "Fares are paid before boarding.", {"condition": "Pay after boarding."}),
        ("Es dauert 3 Tage.", "Lieferzeit: 3 Tage.", {"unit": "Es dauert 3 Wochen."}),
        ("It might snow.", "It might snow tonight.", {"hedge": "It will snow."}),
        ("Pay before boarding.", "Fares are paid in advance.", {}),
    ],
)
def test_a_hard_twin_changes_only_what_the_document_says_otherwise(sentence, document, twins):
    assert hard_twins(sentence, document, random.Random(0)) == twins


@pytest.fixture(scope="module")
def made():
    def seed(number):
        document = f"Hut {number}x sleeps four. A bed costs ${number + 100}, and a tent pitch ${number + 500}."
        reply = f"You pay [[swap: ${number + 100}|${number + 500}]] a night for a bed there."
        return Seed(language="en", documents=[document], turns=[("How much?", reply)])

    return hard_rows([row for number in range(50) for row in rows_of(seed(number))], 0)


def test_a_hard_row_is_supported_exactly_when_its_documents_give_that_price_for_a_bed(made):
    assert {row.how for row in made} == {"planted", "edited", "instructed", "crowded", "moved", "asked"}
    for row in made:
        price = row.response.split()[2]
        assert row.label == any(f"A bed costs {price}," in document for document in row.context), row


def test_editing_the_document_makes_the_wrong_twin_the_right_one(made):
    edited = [row for row in made if row.how == "edited"]
    assert {(row.label, row.response.split()[2][1]) for row in edited} == {(True, "5"), (False, "1")}
    assert all(at_fault(row) == ([] if row.label else [row.response.split()[2]]) for row in edited)


def test_a_right_sentence_stays_right_after_a_wrong_figure_but_is_not_set_after_a_wrong_name():
    reply = "The [[swap: Elm|Oak]] room costs [[swap: $70|$90]]. It faces the sea."
    document = "Elm room: $70, sea view. Oak room: $90, street view."
    rows = rows_of(Seed(language="en", documents=[document], turns=[("Which room?", reply)]))
    misled = [(row.lead_in, row.response, row.label) for row in hard_rows(rows, 0) if row.how == "misled"]
    assert misled == [("The Elm room costs $90.", "It faces the sea.", True)]
