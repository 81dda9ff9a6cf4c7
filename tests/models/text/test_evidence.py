import json

import pytest

from pinose.models.engine.sources import Sources
from pinose.models.text.documents.document import Document

TABLE = (
    "| Parcel | Cost | Days |\n|---|---|---|\n| Standard | $4 | 5 |\n| Express | $9 | 2 |\n| Freight | $1,250.50 | 9 |"
)
KILNS = [
    {"name": "Bertha", "fuel": "gas", "note": "Door sticks. Push hard.", "litres": 420},
    {"name": "Tiny", "fuel": "electric", "note": "Fine.", "litres": 60},
]
MEETING = (
    "[09:01] Oona: The roof leaks again. Somebody has to ring the roofer.\n"
    "[09:02] Pavel: Fine. I shall order the glaze today.\n"
    "[09:04] Rhea: And I can sweep the yard."
)
PROSE = "The pier is old. Adults pay $4. Bicycles travel free. The cafe opens at 8. The museum opens at 10."


def evidence(text, sentence, lead_in="", **options):
    sources = Sources((Document("context", 0, 0, "Bring an apron."), Document("context", 3, 0, text, "notes")))
    found = sources.evidence(sentence, lead_in, sources.excerpts_for(sentence, ""), **options)
    if found is None:
        return None
    assert (found.index, found.id, found.text) == (3, "notes", text[found.start : found.end])
    return found.text


@pytest.mark.parametrize(
    ("text", "sentence", "at_fault", "passage"),
    [
        (TABLE, "An express parcel costs $4.", "$4", "| Express | $9 | 2 |"),
        (TABLE, "An express parcel costs $4 and takes 5 days.", "$4 5", "| Express | $9 | 2 |"),
        (TABLE, "An express parcel costs $9.", "", "| Express | $9 | 2 |"),
        (TABLE, "Standard is $4 and express is $9.", "", "| Standard | $4 | 5 |\n| Express | $9 | 2 |"),
        ("size,price\nsmall,3\nlarge,8", "The price of the large size is 3.", "3", "large,8"),
        (json.dumps({"kilns": KILNS}), "Bertha holds 60 litres.", "60", json.dumps(KILNS[0])),
        (json.dumps({"kilns": KILNS}), "Tiny runs on gas.", "gas", json.dumps(KILNS[1])),
        ('{"basic": {"seats": 2}, "team": {"seats": 9}}', "Team has 2 seats.", "2", '"team": {"seats": 9}'),
        ("[('Ash', 10), ('Celadon', 9), ('Shino', 11)]", "Celadon has 11.", "11", "('Celadon', 9),"),
        (MEETING, "Rhea will order the glaze.", "Rhea", "[09:02] Pavel: Fine. I shall order the glaze today."),
        (PROSE, "Adults pay $4 and bicycles are free.", "", "Adults pay $4. Bicycles travel free."),
        ("## Dogs\nWelcome on deck.\n## Cats\nIn a box.", "Cats roam.", "roam", "## Cats\nIn a box."),
        (TABLE, "Eine Spedition kostet 1.250,50 Dollar.", "", "| Freight | $1,250.50 | 9 |"),
        (PROSE, "El museo abre a las 8.", "8", "The museum opens at 10."),
        (MEETING, "C'est Pavel qui commande l'émail.", "", "[09:02] Pavel: Fine. I shall order the glaze today."),
    ],
    ids=range(15),
)
def test_evidence_is_what_a_person_would_point_to(text, sentence, at_fault, passage):
    assert evidence(text, sentence, at_fault=at_fault) == passage


def test_an_indented_record_is_given_whole():
    assert json.loads(evidence(json.dumps(KILNS, indent=2), "Tiny holds 60 litres.")) == KILNS[1]


def test_the_lead_in_only_breaks_ties():
    assert evidence(PROSE, "It takes bicycles for free.", "The old pier has a museum.") == "Bicycles travel free."
    assert evidence(PROSE, "It opens at 9.", "There is a museum.", at_fault="9") == "The museum opens at 10."
    assert evidence(TABLE, "It costs $4.", "Try express.", at_fault="$4") == "| Express | $9 | 2 |"


@pytest.mark.parametrize(
    ("sentence", "passage"),
    [
        ("The museum opens on Sundays.", "The museum opens at 10."),
        ("The pier has a free sauna.", None),
        ("Parking is $4.", None),
        ("", None),
    ],
)
def test_what_is_not_found_has_evidence_only_about_the_same_thing(sentence, passage):
    assert evidence(PROSE, sentence, must_be_close=True) == passage


def test_no_documents_give_no_evidence():
    sources = Sources(())
    assert sources.evidence("Adults pay $4.", "", sources.excerpts_for("Adults pay $4.", "")) is None
