import json
import random

import pytest

from pinose.models.text.documents.document import Document
from pinose.models.text.documents.evidence import Pointer
from pinose.models.text.documents.retrieval import Index

NEEDLE = "Lost umbrellas are kept at the depot for 45 days."
QUESTION = "How long does the depot keep things?"


def filler(sentences):
    draw = random.Random(0)
    things = ["depot", "ferry", "kitchen", "garden", "office", "library", "workshop", "gate"]
    return [
        f"The {draw.choice(things)} is checked every {draw.randint(2, 40)} days by the {draw.choice(things)} staff."
        for _ in range(sentences)
    ]


def index_of(*texts):
    return Index([Document("context", number, 0, text) for number, text in enumerate(texts)])


@pytest.mark.parametrize("place", [0, 1250, 2500])
def test_a_sentence_that_bears_on_the_claim_is_found_anywhere_in_a_long_document(place):
    sentences = filler(2500)
    sentences.insert(place, NEEDLE)
    index = index_of(" ".join(sentences))
    for claim in ("We keep a lost umbrella for 45 days.", "Umbrellas that get lost are kept for 30 days."):
        chosen = index.select(claim, QUESTION, 1500)
        assert any(NEEDLE in excerpt.text for excerpt in chosen)
        assert sum(len(excerpt.text) for excerpt in chosen) <= 1500
        assert chosen == sorted(chosen, key=lambda excerpt: excerpt.start)
        assert Pointer(chosen).evidence(claim).text == NEEDLE


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (" ".join(filler(60)), "staff."),
        ("\r\n".join(sentence[:-1] for sentence in filler(60)), "staff"),
        (json.dumps([{"id": number, "note": note} for number, note in enumerate(filler(60))]), ("},", "}]")),
        (json.dumps([{"id": number, "note": note} for number, note in enumerate(filler(60))], indent=2), ("},", "]")),
        ("x" * 3000, "x"),
    ],
    ids=["prose", "lines", "json", "indented json", "unbroken"],
)
def test_passages_end_at_boundaries_and_lose_nothing(text, ending):
    passages = [passage.text for passage in index_of(text).passages]
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(passage.endswith(ending) and len(passage) <= 500 for passage in passages)
    assert all(len(passage) >= 300 for passage in passages[:-1])


def test_the_claim_counts_for_more_than_the_question():
    index = index_of("Otters hunt crabs.", "Herons hunt frogs.")
    assert [excerpt.text for excerpt in index.select("Herons.", "Otters?", 20)] == ["Herons hunt frogs."]
    assert [excerpt.text for excerpt in index.select("Yes.", "Herons?", 20)] == ["Herons hunt frogs."]


@pytest.mark.parametrize("text", ["?!", "the of", "\ud800"])
def test_documents_without_content_words_still_give_an_excerpt(text):
    index = index_of(text, " ", text)
    assert [excerpt.text for excerpt in index.select("Otters.", "", len(text))] == [text]


def test_coverage_is_the_share_of_content_words_found():
    index = index_of('{"guestRating": 8.7, "room_price": "1,200"}', "长江是最长的河流")
    claims = ["The guest rating is 8.7.", "Rooms cost 1200 euros.", "Otters.", "It is.", "最长的河流"]
    assert list(map(index.coverage, claims)) == [1, 0.5, 0, 0, 1]


def test_unread_passages_are_named_by_place_in_a_bounded_warning():
    index = Index([Document("messages", 2, 10, "x" * 1500), Document("context", 0, 0, "y" * 20000)])
    assert index.unread(index.passages) is None
    assert index.unread([index.passages[0], *index.passages[3:]]) == (
        "Passages left unread, 2 of 43: messages[2] characters 510 to 1510."
    )
    warning = index.unread(index.passages[::2])
    assert warning.endswith("; and 16 more.")
    assert len(warning) < 300


@pytest.mark.parametrize("place", [0, 20, 40])
def test_a_paragraph_is_chosen_with_its_heading_and_without_its_neighbours_wherever_it_stands(place):
    wanted = "Ferries\n\nThe Quenby ferry leaves the north pier at 6:40."
    others = [f"Farm {number} lies north of the river, and " + "keeps sheep and hens " * 5 for number in range(40)]
    text = "\n\n".join([*others[:place], wanted, *others[place:]])
    chosen = Index([Document("context", 0, 0, text)]).select("The ferry leaves the north pier at 7.", "", 1000)
    assert [excerpt.text for excerpt in chosen] == [wanted]
